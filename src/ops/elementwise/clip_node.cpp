// Clip in a graph, where its bounds are inputs.
#include "lower/registry.h"
#include "ops/elementwise/clip_plan.h"

namespace tilework::clip {
namespace {

Inferred infer(const Arguments& in) {
  for (const size_t port : {1, 2}) {
    if (in.inputs[port]) in.single(port);
  }
  return in.shape(0);
}

void lower(const Arguments& in, Lowering& out) {
  Problem problem = check_typed(in.tensors(), out.output_tensors(), nullptr, nullptr);
  problem.bounds.reset();
  out.emit(out.target.plan(problem), {&in[0], in.optional(1), in.optional(2)}, {&out.output(0)});
}

constexpr std::array kOperators{Operator{.prototype = &kPrototype,
                                         .infer_shapes = one_shape<infer>,
                                         .lower = lower,
                                         .writes_slices = true,
                                         .is_elementwise = true,
                                         .on_cuda = true}};

}  // namespace

std::span<const Operator> operators() { return kOperators; }

}  // namespace tilework::clip
