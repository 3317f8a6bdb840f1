// OnesLike in a graph.
#include "lower/registry.h"
#include "ops/elementwise/ones_like_plan.h"

namespace tilework::ones_like {
namespace {

void lower(const Arguments& in, Lowering& out) {
  out.emit(out.target.plan(check(in.tensors(), out.output_tensors())), {}, {&out.output(0)});
}

constexpr std::array kOperators{Operator{.prototype = &kPrototype,
                                         .infer_shapes = one_shape<first_shape>,
                                         .lower = lower,
                                         .on_cuda = true}};

}  // namespace

std::span<const Operator> operators() { return kOperators; }

}  // namespace tilework::ones_like
