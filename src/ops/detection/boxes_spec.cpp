#include "ops/detection/boxes_spec.h"

#include <cmath>

#include "core/error.h"

namespace tilework::boxes {
namespace {

constexpr Port kAnchor{.name = "anchor_box", .types = kFloats, .in_place = true};
constexpr std::array kEncodeInputs{
    kAnchor,
    Port{.name = "ground_truth_box", .types = kFloats, .same_type_as = 0, .in_place = true}};
// Existing graphs spell it "delats".
constexpr std::array kEncodeOutputs{
    Port{.name = "deltas", .types = kFloats, .same_type_as = 0, .alias = "delats"}};
constexpr std::array kDecodeInputs{
    kAnchor, Port{.name = "deltas", .types = kFloats, .same_type_as = 0, .in_place = true}};
constexpr std::array kDecodeOutputs{Port{.name = "boxes", .types = kFloats, .same_type_as = 0}};
constexpr std::array kIouInputs{Port{.name = "boxes1", .types = kFloats},
                                Port{.name = "boxes2", .types = kFloats, .same_type_as = 0}};
constexpr std::array kIouOutputs{Port{.name = "iou", .types = kFloats, .same_type_as = 0}};

void check_coding(const Prototype& prototype, const Tensors& inputs, const Tensors& outputs,
                  const Attributes& attributes) {
  check_inputs(prototype, inputs);
  const Shape& shape = inputs[0]->shape;
  require(!shape.empty() && shape.back() == 4, Status::kBadShape, "anchor_box has shape ", shape,
          "; expected [..., 4]");
  require_shape(prototype.inputs[1].name, *inputs[1], shape);
  for (size_t i = 0; i < 4; ++i) {
    require(std::isfinite(attributes.means[i]), Status::kBadParam, "means[", i, "] is ",
            attributes.means[i], "; expected a finite number");
    require(std::isnormal(attributes.stds[i]), Status::kBadParam, "stds[", i, "] is ",
            attributes.stds[i], "; expected a finite number that is not zero or subnormal");
  }
  check_outputs(prototype, inputs, outputs, shape);
}

}  // namespace

constinit const Prototype kEncode{"BoundingBoxEncode", kEncodeInputs, kEncodeOutputs};
constinit const Prototype kDecode{"BoundingBoxDecode", kDecodeInputs, kDecodeOutputs};
constinit const Prototype kIou{"BoxIoU", kIouInputs, kIouOutputs};

Encode check_encode(const Tensors& inputs, const Tensors& outputs, const Attributes& attributes) {
  check_coding(kEncode, inputs, outputs, attributes);
  return {*inputs[0], *inputs[1], *outputs[0], attributes};
}

Decode check_decode(const Tensors& inputs, const Tensors& outputs, const Attributes& attributes) {
  check_coding(kDecode, inputs, outputs, attributes);
  const Shape& image = attributes.max_shape;
  require(image.empty() || (image.size() == 2 && std::ranges::min(image) > 0), Status::kBadParam,
          "max_shape is ", image, "; expected a height and a width of at least 1");
  require(attributes.wh_ratio_clip >= 0, Status::kBadParam, "wh_ratio_clip is ",
          attributes.wh_ratio_clip, "; expected a ratio, or 0 for none");
  const auto along = [&](size_t axis) {
    return Decoding<float>{
        .shift_mean = attributes.means[axis],
        .shift_std = attributes.stds[axis],
        .growth_mean = attributes.means[2 + axis],
        .growth_std = attributes.stds[2 + axis],
        .most_growth = std::abs(std::log(attributes.wh_ratio_clip)),
        .lowest = image.empty() ? -INFINITY : 0,
        .highest = image.empty() ? INFINITY : static_cast<float>(image[1 - axis] - 1)};
  };
  return {*inputs[0], *inputs[1], *outputs[0], {along(0), along(1)}};
}

}  // namespace tilework::boxes
