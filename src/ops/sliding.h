// The attributes of a window that slides over an image, which Conv2D and the pools share.
#pragma once

#include "ops/operator.h"

namespace tilework {

inline constexpr AttributePort kStrides{"strides", AttributeKind::kIntegers, "1"};
inline constexpr AttributePort kPads{"pads", AttributeKind::kIntegers, "0"};
inline constexpr AttributePort kDilations{"dilations", AttributeKind::kIntegers, "1"};
inline constexpr AttributePort kAutoPad{"auto_pad", AttributeKind::kText, "none"};

// An attribute of one value or (h, w), each from 1 to 2^31 - 1.
std::array<int64_t, 2> read_pair(const AttributeMap& attributes, std::string_view name);

struct Sliding {
  // `x` has rank 4. Sizes and taps may be unknown.
  Sliding(const AttributeMap& attributes, const Shape& x, std::array<int64_t, 2> taps,
          bool ceil_mode = false);

  std::array<int64_t, 2> strides, dilations;
  std::array<int64_t, 4> pads{};  // top, bottom, left, right
  std::array<int64_t, 2> output{kUnknown, kUnknown};
};

}  // namespace tilework
