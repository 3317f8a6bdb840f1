// Gather in a graph.
#include "ops/index/gather_node.h"

#include "lower/registry.h"
#include "ops/index/gather_plan.h"

namespace tilework::gather {
namespace {

constexpr std::array kAttributes{AttributePort{"axis", AttributeKind::kInteger, "0"}};

Inferred infer(const Arguments& in) {
  return gathered_shape(in.shape(0), in.shape(1), in.attributes.integer("axis"));
}

void lower(const Arguments& in, Lowering& out) {
  const Problem problem = check(in.tensors(), out.output_tensors(), in.attributes.integer("axis"));
  out.emit(out.target.plan(problem), {&in[0], &in[1]}, {&out.output(0)});
}

void lower_packed(const Arguments& in, Lowering& out) {
  if (!in[0].packable || !takes_rows(in[0].type(), in.shape(0), in.attributes.integer("axis")))
    return lower(in, out);
  const Operand transposed = in[0].permuted({1, 0});
  out.emit(out.target.plan(PackedRows{transposed.tensor, in[1].tensor, out.output(0).tensor}),
           {&transposed, &in[1]}, {&out.output(0)});
}

constexpr std::array kOperators{Operator{.prototype = &kPrototype,
                                         .attributes = kAttributes,
                                         .infer_shapes = one_shape<infer>,
                                         .lower = lower,
                                         .layout = Prefers::kContiguous,
                                         .on_cuda = true}};

}  // namespace

constinit const Operator kFromPackedTable = []() noexcept {
  Operator op = kOperators[0];
  op.lower = lower_packed;
  op.on_cuda = false;
  return op;
}();

bool takes_rows(DataType type, const Shape& data, int64_t axis) {
  return kFloats.contains(type) && data.size() == 2 && (axis == 0 || axis == -2);
}

std::span<const Operator> operators() { return kOperators; }

}  // namespace tilework::gather
