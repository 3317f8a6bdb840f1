#include "ops/elementwise/ones_like_spec.h"

#include <array>

namespace tilework::ones_like {
namespace {

constexpr std::array kInputs{Port{.name = "x", .types = kAllTypes, .in_place = true}};
constexpr std::array kOutputs{Port{.name = "y", .types = kAllTypes, .same_type_as = 0}};

}  // namespace

constinit const Prototype kPrototype{"OnesLike", kInputs, kOutputs};

Problem check(const Tensors& inputs, const Tensors& outputs) {
  check_inputs(kPrototype, inputs);
  check_outputs(kPrototype, inputs, outputs, inputs[0]->shape);
  return {*outputs[0]};
}

}  // namespace tilework::ones_like
