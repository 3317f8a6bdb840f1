// Gather in a graph.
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

constexpr std::array kOperators{Operator{.prototype = &kPrototype,
                                         .attributes = kAttributes,
                                         .infer_shapes = one_shape<infer>,
                                         .lower = lower,
                                         .layout = Prefers::kContiguous,
                                         .on_cuda = true}};

}  // namespace

std::span<const Operator> operators() { return kOperators; }

}  // namespace tilework::gather
