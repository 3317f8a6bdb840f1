#include "lower/layout.h"

#include <cstdlib>

#include "core/prototype.h"

namespace tilework {
namespace {

// `order` lists the axes from the innermost out.
Tensor dense_in_order(DataType type, const Shape& shape, const Shape& order) {
  Tensor dense = Tensor::make("the result", type, shape);
  int64_t stride = 1;
  for (const int64_t axis : order) {
    if (dense.strides[axis] != 0) dense.strides[axis] = stride;
    stride *= shape[axis];
  }
  return dense;
}

bool is_channels_last(const Tensor& image) {
  return image.strides[1] == 1 && image.elements() > image.shape[0] * image.shape[1];
}

bool inputs_are_channels_last(std::span<const std::optional<Operand>> inputs, const Shape& shape) {
  bool any = false, all = true;
  for (const auto& input : inputs) {
    if (!input || input->shape().size() != shape.size()) continue;
    any |= is_channels_last(input->tensor);
    all &= is_channels_last(input->tensor) || input->shape() != shape;
  }
  // Rank 3 is more often a sequence of tokens, which one transposed term should not turn round.
  return any && (all || shape.size() > 3);
}

// As after a shuffle of channels.
bool keeps_channels(const Operand& input, const Shape& shape) {
  if (shape.size() < 4 || shape.size() > 5 || input.tensor.elements() == 0) return false;
  const auto view = Operand{channels_last(input.type(), shape)}.reshaped(input.shape());
  const Shape& strides = input.tensor.strides;
  const auto* const innermost = std::ranges::find(strides, 1);
  return view && innermost != strides.end() &&
         view->tensor.strides[innermost - strides.begin()] < shape[1];
}

}  // namespace

Tensor choose_layout(Prefers layout, std::span<const std::optional<Operand>> inputs, DataType type,
                     const Shape& shape) {
  if (layout == Prefers::kTokenMajor && shape.size() == 4)
    return dense_in_order(type, shape, {3, 1, 2, 0});
  if (layout == Prefers::kKeptChannels && keeps_channels(*inputs[0], shape))
    return channels_last(type, shape);
  const bool is_image = shape.size() >= 3 && shape.size() <= 5;
  if (is_image && (layout == Prefers::kChannelsLast ||
                   (layout == Prefers::kInputsLayout && inputs_are_channels_last(inputs, shape))))
    return channels_last(type, shape);
  return Tensor::make("the result", type, shape);
}

Tensor channels_last(DataType type, const Shape& shape) {
  Shape order{1};
  for (auto axis = static_cast<int>(shape.size()) - 1; axis > 1; --axis) order.push_back(axis);
  order.push_back(0);
  return dense_in_order(type, shape, order);
}

Tensor dense_like(const Tensor& like, const Shape& shape) {
  std::vector<int> order = first_axes(like.rank());
  std::ranges::sort(order, {}, [&](int axis) {
    return std::pair(like.strides[axis] == 0 ? kSizeLimit : std::abs(like.strides[axis]), -axis);
  });
  return dense_in_order(like.type, shape, {order.begin(), order.end()});
}

Tensor dense_like(const Tensor& like, DataType type) {
  return dense_like({type, like.shape, like.strides}, like.shape);
}

Tensor dense_along(const Tensor& like, DataType type, Range axes) {
  Tensor dense = dense_like(like, type);
  int64_t expected = 0;
  for (int64_t axis = axes.end; axis-- > axes.begin;) {
    if (dense.shape[axis] == 1) continue;
    if (expected != 0 && dense.strides[axis] != expected)
      return Tensor::make("the result", type, like.shape);
    expected = dense.strides[axis] * dense.shape[axis];
  }
  return dense;
}

Slices slices_of(const Tensor& dense, Range axes) {
  Slices slices;
  for (int64_t axis = axes.begin; axis < axes.end; ++axis) {
    slices.length *= dense.shape[axis];
    if (dense.shape[axis] > 1) slices.inner = dense.strides[axis];
  }
  slices.outer = dense.elements() / (slices.length * slices.inner);
  return slices;
}

}  // namespace tilework
