#include "ops/elementwise/where_spec.h"

#include <array>

namespace tilework::where {
namespace {

constexpr std::array kInputs{
    Port{.name = "x", .types = kAllTypes, .in_place = true},
    Port{.name = "y", .types = kAllTypes, .same_type_as = 0, .in_place = true},
    Port{.name = "condition", .types = {DataType::kU8, DataType::kBool}, .in_place = true},
};
constexpr std::array kOutputs{Port{.name = "dst", .types = kAllTypes, .same_type_as = 0}};

}  // namespace

constinit const Prototype kPrototype{"Where", kInputs, kOutputs};

Problem check(const Tensors& inputs, const Tensors& outputs) {
  check_inputs(kPrototype, inputs);
  const Shape& shape = inputs[0]->shape;
  require_shape("y", *inputs[1], shape);
  require_shape("condition", *inputs[2], shape);
  check_outputs(kPrototype, inputs, outputs, shape);
  return {*inputs[0], *inputs[1], *inputs[2], *outputs[0]};
}

}  // namespace tilework::where
