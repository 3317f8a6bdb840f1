// The reductions in a graph, where their axes are an input, and GlobalAveragePool.
#include "ops/reduce/plan.h"
#include "ops/registry.h"

namespace tilework::reduce {
namespace {

constexpr std::array kAttributes{AttributePort{"keepdims", AttributeKind::kInteger, "0"},
                                 AttributePort{"empty_means_all", AttributeKind::kInteger, "0"}};

constexpr std::array kPoolInputs{Port{.name = "x", .types = kFloats | TypeSet{DataType::kF64}}};
constexpr std::array kPoolOutputs{Port{.name = "y", .types = kNumbers, .same_type_as = 0}};
constexpr Prototype kPool{"GlobalAveragePool", kPoolInputs, kPoolOutputs};

// Nothing if no axis is reduced.
std::optional<Attributes> read(const Arguments& in) {
  Attributes attributes{.keepdims = true};
  if (&in.prototype == &kPool) {
    for (int axis = 2; axis < in.rank(0); ++axis) attributes.axes.push_back(axis);
  } else {
    attributes = {in.inputs[1] ? in[1].integers() : Shape(), in.attributes.flag("keepdims")};
    if (!in.inputs[1] || in.attributes.flag("empty_means_all")) return attributes;
  }
  return attributes.axes.empty() ? std::nullopt : std::optional(attributes);
}

template <Kind K>
Inferred infer(const Arguments& in) {
  const std::optional<Attributes> attributes = read(in);
  return attributes ? infer_shape(K, {in[0].tensor}, *attributes) : in.shape(0);
}

template <Kind K>
void lower(const Arguments& in, Lowering& out) {
  const std::optional<Attributes> attributes = read(in);
  if (!attributes) return out.copy(in[0], out.output(0));
  out.emit(out.target.plan(check(K, {in[0].tensor}, out.output_tensors(), *attributes)), {&in[0]},
           {&out.output(0)});
}

template <Kind K>
constexpr Operator operator_of() {
  return {.prototype = &prototype_of(K),
          .attributes = kAttributes,
          .infer_shapes = one_shape<infer<K>>,
          .lower = lower<K>,
          .on_cuda = true};
}

constexpr std::array kOperators{operator_of<Kind::kMax>(), operator_of<Kind::kMin>(),
                                operator_of<Kind::kMean>(), operator_of<Kind::kSum>(),
                                Operator{.prototype = &kPool,
                                         .infer_shapes = one_shape<infer<Kind::kMean>>,
                                         .lower = lower<Kind::kMean>,
                                         .on_cuda = true}};

}  // namespace

std::span<const Operator> operators() { return kOperators; }

}  // namespace tilework::reduce
