// BoundingBoxEncode in a graph.
#include "ops/bounding_box_encode/plan.h"
#include "ops/registry.h"

namespace tilework::bounding_box_encode {
namespace {

constexpr std::array kAttributes{AttributePort{"means", AttributeKind::kNumbers, "0 0 0 0"},
                                 AttributePort{"stds", AttributeKind::kNumbers, "1 1 1 1"}};

Attributes read(const Arguments& in) {
  return {in.attributes.floats<4>("means"), in.attributes.floats<4>("stds")};
}

Inferred infer(const Arguments& in) {
  const Attributes attributes = read(in);
  if (in.known()) check(in.tensors(), {in[0].tensor}, attributes);
  return in.shape(0);
}

void lower(const Arguments& in, Lowering& out) {
  out.emit(out.target.plan(check(in.tensors(), out.output_tensors(), read(in))), {&in[0], &in[1]},
           {&out.output(0)});
}

constexpr std::array kOperators{Operator{.prototype = &kPrototype,
                                         .attributes = kAttributes,
                                         .infer_shapes = one_shape<infer>,
                                         .lower = lower,
                                         .layout = Prefers::kContiguous,
                                         .on_cuda = true}};

}  // namespace

std::span<const Operator> operators() { return kOperators; }

}  // namespace tilework::bounding_box_encode
