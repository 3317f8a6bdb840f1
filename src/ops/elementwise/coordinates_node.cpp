// Coordinates1DTo2D in a graph.
#include "lower/registry.h"
#include "ops/elementwise/coordinates_plan.h"

namespace tilework::coordinates {
namespace {

Inferred infer(const Arguments& in) {
  if (in.known()) check(in.tensors(), Tensors(3, in[0].tensor));
  return in.shape(0);
}

void lower(const Arguments& in, Lowering& out) {
  out.emit(out.target.plan(check(in.tensors(), out.output_tensors())), {&in[0], &in[1]},
           {&out.output(0), &out.output(1), &out.output(2)});
}

constexpr std::array kOperators{Operator{
    .prototype = &kPrototype, .infer_shapes = one_shape<infer>, .lower = lower, .on_cuda = true}};

}  // namespace

std::span<const Operator> operators() { return kOperators; }

}  // namespace tilework::coordinates
