// Integer arithmetic for sizes and splits.
#pragma once

#include <algorithm>
#include <cstdint>
#include <initializer_list>
#include <type_traits>

namespace tilework {

// No tensor, workspace or packed filter may have more elements or span more bytes than this,
// which leaves sums and small multiples of sizes far from overflow.
inline constexpr int64_t kSizeLimit = int64_t{1} << 56;

// Both divisions take a numerator of either sign and a positive denominator.
constexpr int64_t floor_div(int64_t a, int64_t b) { return a / b - (a % b < 0 ? 1 : 0); }
constexpr int64_t ceil_div(int64_t a, int64_t b) { return a / b + (a % b > 0 ? 1 : 0); }
constexpr int64_t round_up(int64_t a, int64_t unit) { return ceil_div(a, unit) * unit; }

// Truncates toward zero. The lowest integer over -1 wraps.
template <class T>
constexpr T divide_or_zero(T a, T b) {
  if constexpr (std::is_signed_v<T>) {
    if (b == -1) return static_cast<T>(-static_cast<uint64_t>(a));
  }
  return b == 0 ? T{0} : static_cast<T>(a / b);
}

// The product of non-negative factors, or kSizeLimit + 1 if it is larger than that.
constexpr int64_t saturating_product(std::initializer_list<int64_t> factors) {
  int64_t product = 1;
  for (const int64_t factor : factors) {
    if (__builtin_mul_overflow(product, factor, &product) || product > kSizeLimit) {
      product = kSizeLimit + 1;
    }
  }
  return product;
}

// The piece size that cuts `total` most evenly into as few pieces as `largest` allows.
constexpr int64_t even_piece(int64_t total, int64_t largest) {
  return ceil_div(total, ceil_div(total, std::max<int64_t>(largest, 1)));
}

struct Range {
  int64_t begin = 0;
  int64_t end = 0;

  constexpr int64_t size() const { return end - begin; }
  constexpr bool empty() const { return end <= begin; }
  constexpr bool operator==(const Range&) const = default;

  // The part of this range inside [0, limit); never of negative size.
  constexpr Range clipped(int64_t limit) const {
    const int64_t first = std::clamp<int64_t>(begin, 0, limit);
    return {first, std::clamp(end, first, limit)};
  }
};

// Piece `index` of [0, total) cut into pieces of `size`; the last may be short.
constexpr Range piece(int64_t total, int64_t size, int64_t index) {
  return {index * size, std::min(total, (index + 1) * size)};
}

// Share `index` of [0, total) cut into `count` shares whose sizes differ by at most one.
constexpr Range share(int64_t total, int64_t count, int64_t index) {
  const int64_t size = total / count;
  const int64_t larger = total % count;
  const int64_t begin = index * size + std::min(index, larger);
  return {begin, begin + size + (index < larger ? 1 : 0)};
}

// The same in whole units, but for the end of the last share.
constexpr Range share_in_units(int64_t total, int64_t unit, int64_t count, int64_t index) {
  const Range units = share(ceil_div(total, unit), count, index);
  return {units.begin * unit, std::min(total, units.end * unit)};
}

}  // namespace tilework
