// How the results of operators lie in memory.
#pragma once

#include <span>

#include "core/slices.h"
#include "lower/operand.h"

namespace tilework {

enum class Prefers : uint8_t {
  kContiguous,
  kChannelsLast,
  kInputsLayout,  // channels-last if the inputs of the output's rank are
  kKeptChannels,  // for a reshape: channels-last if that keeps the input's innermost axis within a
                  // pixel
  kTokenMajor,    // [batch, heads, tokens, size], with a token's heads side by side
};

// Images turn channels-last at the first convolution, and stay so.
Tensor choose_layout(Prefers layout, std::span<const std::optional<Operand>> inputs, DataType type,
                     const Shape& shape);

Tensor channels_last(DataType type, const Shape& shape);

// A tensor without gaps whose axes lie in memory in the order of `like`'s, which has that rank.
Tensor dense_like(const Tensor& like, const Shape& shape);
Tensor dense_like(const Tensor& like, DataType type);

// The same, but contiguous unless `axes` then lie side by side and in their order.
Tensor dense_along(const Tensor& like, DataType type, Range axes);

// Of a tensor that dense_along() gave for those axes, and that is not empty.
Slices slices_of(const Tensor& dense, Range axes);

}  // namespace tilework
