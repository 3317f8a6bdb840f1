#include "ops/sliding.h"

namespace tilework {
namespace {

// Repeats each of fewer values to make up Count.
template <size_t Count>
std::array<int64_t, Count> read_list(const AttributeMap& attributes, std::string_view name,
                                     int64_t least) {
  constexpr int64_t kLargest = 0x7fffffff;
  const Shape& given = attributes.integers(name);
  const bool valid = !given.empty() && Count % given.size() == 0 &&
                     std::ranges::min(given) >= least && std::ranges::max(given) <= kLargest;
  require(valid, Status::kBadParam, name, " are ", given, "; expected ",
          Count == 2 ? "1 or 2" : "1, 2 or 4", " values from ", least, " to ", kLargest);
  std::array<int64_t, Count> values{};
  for (size_t i = 0; i < Count; ++i) values[i] = given[i * given.size() / Count];
  return values;
}

}  // namespace

std::array<int64_t, 2> read_pair(const AttributeMap& attributes, std::string_view name) {
  return read_list<2>(attributes, name, 1);
}

Sliding::Sliding(const AttributeMap& attributes, const Shape& x, std::array<int64_t, 2> taps,
                 bool ceil_mode)
    : strides(read_pair(attributes, "strides")),
      dilations(read_pair(attributes, "dilations")),
      pads(read_list<4>(attributes, "pads", 0)) {
  const size_t mode = attributes.choice("auto_pad", {"none", "same_upper", "same_lower"});
  require(mode == 0 || std::ranges::max(pads) == 0, Status::kBadParam, "pads are ", pads,
          "; expected none, as auto_pad is set");
  for (size_t i = 0; i < 2; ++i) {
    const int64_t size = x[2 + i];
    if (size == kUnknown || taps[i] == kUnknown) continue;
    const int64_t reach = saturating_product({std::max<int64_t>(taps[i] - 1, 0), dilations[i]}) + 1;
    if (mode != 0) {
      const int64_t total = std::max<int64_t>(reach - ((size - 1) % strides[i] + 1), 0);
      pads[2 * i] = mode == 1 ? total / 2 : total - total / 2;
      pads[2 * i + 1] = total - pads[2 * i];
    }
    const int64_t padded = size + pads[2 * i] + pads[2 * i + 1];
    output[i] = (ceil_mode ? ceil_div : floor_div)(padded - reach, strides[i]) + 1;
    // A last window that would begin beyond the image is dropped.
    if (ceil_mode && (output[i] - 1) * strides[i] >= size + pads[2 * i]) --output[i];
    require(output[i] > 0, Status::kBadShape, "the window has ", i == 0 ? "height " : "width ",
            taps[i], " with dilation ", dilations[i], "; expected it to fit x's padded size of ",
            padded);
  }
}

}  // namespace tilework
