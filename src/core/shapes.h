// Rules on shapes whose sizes may not all be known yet.
#pragma once

#include <optional>
#include <span>

#include "core/tensor.h"

namespace tilework {

inline constexpr int64_t kUnknown = -1;  // a size

inline bool is_known(const Shape& shape) { return std::ranges::count(shape, kUnknown) == 0; }

// The size that two sizes which must be equal have, or nothing if they differ.
inline std::optional<int64_t> common_size(int64_t a, int64_t b) {
  if (a != b && a != kUnknown && b != kUnknown) return std::nullopt;
  return std::max(a, b);
}

inline int64_t product_of(std::span<const int64_t> sizes) {
  int64_t result = 1;
  for (const int64_t size : sizes) {
    if (size == kUnknown) return kUnknown;
    result = saturating_product({result, size});
  }
  return result;
}

inline bool may_be_equal(const Shape& a, const Shape& b) {
  return std::ranges::equal(a, b,
                            [](int64_t x, int64_t y) { return common_size(x, y).has_value(); });
}

// By NumPy's rule; nothing if they do not broadcast.
inline std::optional<Shape> broadcast_together(Shape a, const Shape& b) {
  if (b.size() > a.size()) a.insert(a.begin(), b.size() - a.size(), 1);
  for (size_t back = 1; back <= b.size(); ++back) {
    int64_t& size = a[a.size() - back];
    const int64_t other = b[b.size() - back];
    if (other == 1) continue;
    const std::optional<int64_t> common = size == 1 ? other : common_size(size, other);
    if (!common) return std::nullopt;
    size = *common;
  }
  return a;
}

}  // namespace tilework
