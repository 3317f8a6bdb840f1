#include "ops/sliding.h"

#include <set>

namespace tilework {
namespace {

// Repeats each of fewer values to make up `each` for every axis.
Shape read_list(const AttributeMap& attributes, std::string_view name, size_t axes, size_t each,
                int64_t least) {
  constexpr int64_t kLargest = 0x7fffffff;
  const Shape& given = attributes.integers(name);
  const std::array<size_t, 3> counts{1, axes, axes * each};
  if (std::ranges::count(counts, given.size()) == 0 || std::ranges::min(given) < least ||
      std::ranges::max(given) > kLargest) {
    fail(Status::kBadParam, name, " are ", given, "; expected ",
         listed(std::set(counts.begin(), counts.end()), std::identity()), " values from ", least,
         " to ", kLargest);
  }
  if (given.size() == axes * each) return given;
  Shape values;
  for (const int64_t value : given) values.insert(values.end(), axes * each / given.size(), value);
  return values;
}

}  // namespace

size_t count_spatial_axes(const Shape& x) {
  require(x.size() >= 3 && x.size() <= 5, Status::kBadShape, "x has shape ", x,
          "; expected [N, C] and 1 to 3 spatial axes");
  return x.size() - 2;
}

Shape read_per_axis(const AttributeMap& attributes, std::string_view name, size_t axes,
                    int64_t least) {
  return read_list(attributes, name, axes, 1, least);
}

Shape image_shape(int64_t batch, int64_t channels, const Shape& spatial) {
  Shape shape = spatial;
  shape.insert(shape.begin(), {batch, channels});
  return shape;
}

Window::Window(const AttributeMap& attributes, size_t axes)
    : strides(read_per_axis(attributes, "strides", axes)),
      dilations(read_per_axis(attributes, "dilations", axes)),
      pads(read_list(attributes, "pads", axes, 2, 0)),
      auto_pad(static_cast<AutoPad>(
          attributes.choice("auto_pad", {"none", "same_upper", "same_lower"}))) {
  require(auto_pad == AutoPad::kNone || std::ranges::max(pads) == 0, Status::kBadParam, "pads are ",
          pads, "; expected none, as auto_pad is set");
}

Sliding::Sliding(const AttributeMap& attributes, const Shape& x, std::span<const int64_t> taps,
                 Overhang overhang)
    : Window(attributes, taps.size()), output(taps.size(), kUnknown) {
  constexpr std::array kNames{"width ", "height ", "depth ", "size "};  // from the last axis back
  for (size_t i = 0; i < taps.size(); ++i) {
    const int64_t size = x[2 + i];
    if (size == kUnknown || taps[i] == kUnknown) continue;
    const int64_t reach = saturating_product({std::max<int64_t>(taps[i] - 1, 0), dilations[i]}) + 1;
    if (auto_pad != AutoPad::kNone) {
      const int64_t total = std::max<int64_t>(reach - ((size - 1) % strides[i] + 1), 0);
      pads[2 * i] = auto_pad == AutoPad::kSameUpper ? total / 2 : total - total / 2;
      pads[2 * i + 1] = total - pads[2 * i];
    }
    const int64_t padded = size + pads[2 * i] + pads[2 * i + 1];
    const bool is_pool = overhang != Overhang::kNever;
    const bool rounds_up = overhang == Overhang::kLastWindow || (is_pool && padded < reach);
    output[i] = (rounds_up ? ceil_div : floor_div)(padded - reach, strides[i]) + 1;
    // A last window that would begin beyond the image is dropped.
    if (rounds_up && (output[i] - 1) * strides[i] >= size + pads[2 * i]) --output[i];
    require(output[i] >= (is_pool ? 0 : 1), Status::kBadShape, "the window has ",
            kNames[std::min(taps.size() - i, kNames.size()) - 1], taps[i], " with dilation ",
            dilations[i], "; expected it to fit x's padded size of ", padded);
  }
}

}  // namespace tilework
