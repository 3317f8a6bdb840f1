// Where in a graph, where its inputs broadcast.
#include "lower/registry.h"
#include "ops/elementwise/where_plan.h"

namespace tilework::where {
namespace {

void lower(const Arguments& in, Lowering& out) {
  Tensors inputs;
  for (const auto& input : in.inputs)
    inputs.emplace_back(input->broadcast_to(out.output(0).tensor.shape).tensor);
  out.emit(out.target.plan(check(inputs, out.output_tensors())), {&in[0], &in[1], &in[2]},
           {&out.output(0)});
}

constexpr std::array kOperators{Operator{.prototype = &kPrototype,
                                         .infer_shapes = one_shape<broadcast_shape>,
                                         .lower = lower,
                                         .on_cuda = true}};

}  // namespace

std::span<const Operator> operators() { return kOperators; }

}  // namespace tilework::where
