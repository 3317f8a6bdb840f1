#include "ops/bounding_box_encode/spec.h"

#include <cmath>

#include "core/error.h"

namespace tilework::bounding_box_encode {
namespace {

constexpr std::array kInputs{
    Port{.name = "anchor_box", .types = kFloats, .in_place = true},
    Port{.name = "ground_truth_box", .types = kFloats, .same_type_as = 0, .in_place = true},
};
// Existing graphs spell it "delats".
constexpr std::array kOutputs{
    Port{.name = "deltas", .types = kFloats, .same_type_as = 0, .alias = "delats"}};

}  // namespace

constinit const Prototype kPrototype{"BoundingBoxEncode", kInputs, kOutputs};

Problem check(const Tensors& inputs, const Tensors& outputs, const Attributes& attributes) {
  check_inputs(kPrototype, inputs);
  const Shape& shape = inputs[0]->shape;
  require(!shape.empty() && shape.back() == 4, Status::kBadShape, "anchor_box has shape ", shape,
          "; expected [..., 4]");
  require_shape("ground_truth_box", *inputs[1], shape);
  for (size_t i = 0; i < 4; ++i) {
    require(std::isfinite(attributes.means[i]), Status::kBadParam, "means[", i, "] is ",
            attributes.means[i], "; expected a finite number");
    require(std::isnormal(attributes.stds[i]), Status::kBadParam, "stds[", i, "] is ",
            attributes.stds[i], "; expected a finite number that is not zero or subnormal");
  }
  check_outputs(kPrototype, inputs, outputs, shape);
  return {*inputs[0], *inputs[1], *outputs[0], attributes};
}

}  // namespace tilework::bounding_box_encode
