// The attributes of a window that slides over an image, which convolutions and pools share.
#pragma once

#include "lower/operator.h"

namespace tilework {

inline constexpr AttributePort kStrides{"strides", AttributeKind::kIntegers, "1"};
inline constexpr AttributePort kPads{"pads", AttributeKind::kIntegers, "0"};
inline constexpr AttributePort kDilations{"dilations", AttributeKind::kIntegers, "1"};
inline constexpr AttributePort kAutoPad{"auto_pad", AttributeKind::kText, "none"};

enum class AutoPad : uint8_t { kNone, kSameUpper, kSameLower };

// Of x, [N, C, ...], which must have 1 to 3 of them.
size_t count_spatial_axes(const Shape& x);

// An attribute of one value, or of one for each axis, from `least` to 2^31 - 1.
Shape read_per_axis(const AttributeMap& attributes, std::string_view name, size_t axes,
                    int64_t least = 1);

struct Window {
  Window(const AttributeMap& attributes, size_t axes);

  Shape strides, dilations;
  Shape pads;  // before and after, for each axis in turn
  AutoPad auto_pad;
};

// How a window may overhang the padded image. A pool's only window along an axis may, by less than
// a stride, and under ceil_mode so may its last. One that is larger still gives an empty result.
enum class Overhang : uint8_t { kNever, kOnlyWindow, kLastWindow };

inline Overhang pool_overhang(const AttributeMap& attributes) {
  return attributes.flag("ceil_mode") ? Overhang::kLastWindow : Overhang::kOnlyWindow;
}

// A window over x, with its pads settled. Sizes and taps may be unknown.
struct Sliding : Window {
  Sliding(const AttributeMap& attributes, const Shape& x, std::span<const int64_t> taps,
          Overhang overhang = Overhang::kNever);

  Shape output;  // its spatial sizes
};

// [N, C] and then the spatial sizes.
Shape image_shape(int64_t batch, int64_t channels, const Shape& spatial);

}  // namespace tilework
