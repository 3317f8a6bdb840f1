#include "ops/conv/conv2d_spec.h"

#include "core/error.h"

namespace tilework::conv2d {
namespace {

constexpr int64_t kLargestAttribute = std::numeric_limits<int32_t>::max();

void check_range(std::string_view name, std::span<const int64_t> values, int64_t least) {
  for (const int64_t value : values) {
    require(value >= least && value <= kLargestAttribute, Status::kBadParam, name, " are ", values,
            "; expected each from ", least, " to ", kLargestAttribute);
  }
}

void check_attributes(const Attributes& attributes) {
  check_range("strides", attributes.strides, 1);
  check_range("pads", attributes.pads, 0);
  check_range("dilations", attributes.dilations, 1);
  require(attributes.groups >= 1, Status::kBadParam, "groups is ", attributes.groups,
          "; expected at least 1");
  check_activation(attributes.activation);
}

int64_t output_size(const Tensor& x, const Tensor& filter, const Attributes& attributes,
                    size_t axis) {
  const std::string_view name = axis == 0 ? "height" : "width";
  const int64_t taps = filter.shape[2 + axis];
  const int64_t dilation = attributes.dilations[axis];
  require(taps >= 1, Status::kBadShape, "filter has shape ", filter.shape, "; expected a ", name,
          " of at least 1");
  const int64_t padded =
      x.shape[2 + axis] + attributes.pads[2 * axis] + attributes.pads[2 * axis + 1];
  const int64_t reach = saturating_product({taps - 1, dilation}) + 1;
  require(reach <= std::min(padded, kSizeLimit), Status::kBadShape, "filter has ", name, " ", taps,
          " with dilation ", dilation, "; expected it to fit x's padded ", name, " of ", padded);
  return (padded - reach) / attributes.strides[axis] + 1;
}

}  // namespace

constinit const Prototype kPrototype{"Conv2D", kInputs, kOutputs};

void require_ranks(const Tensor& x, const Tensor& filter) {
  require(x.rank() == 4, Status::kBadShape, "x has shape ", x.shape,
          "; expected rank 4, [N, C_in, H, W]");
  require(filter.rank() == 4, Status::kBadShape, "filter has shape ", filter.shape,
          "; expected rank 4, [C_out, C_in / groups, K_h, K_w]");
}

Shape infer_shape(const Tensors& inputs, const Attributes& attributes) {
  check_inputs(kPrototype, inputs);
  check_attributes(attributes);
  const Tensor& x = *inputs[kX];
  const Tensor& filter = *inputs[kFilter];
  require_ranks(x, filter);

  const int64_t groups = attributes.groups;
  const int64_t input_channels = x.shape[1];
  const int64_t output_channels = filter.shape[0];
  require(input_channels % groups == 0 && output_channels % groups == 0, Status::kBadParam,
          "groups is ", groups, "; expected it to divide the ", input_channels, " input and ",
          output_channels, " output channels");
  require(filter.shape[1] == input_channels / groups, Status::kBadShape, "filter has shape ",
          filter.shape, "; expected size ", input_channels / groups, " on axis 1, as x has ",
          input_channels, " channels and groups is ", groups);
  if (inputs[kBias]) require_shape("bias", *inputs[kBias], {output_channels});

  const Shape shape{x.shape[0], output_channels, output_size(x, filter, attributes, 0),
                    output_size(x, filter, attributes, 1)};
  if (inputs[kResidual]) require_shape("residual", *inputs[kResidual], shape);
  return Tensor::make("y", x.type, shape).shape;
}

Problem check(const Tensors& inputs, const Tensors& outputs, const Attributes& attributes) {
  check_outputs(kPrototype, inputs, outputs, infer_shape(inputs, attributes));
  return {*inputs[kX], *inputs[kFilter], *outputs[0], inputs[kBias], inputs[kResidual], attributes};
}

}  // namespace tilework::conv2d
