// Division by a number that the plan knows, as a multiplication. A GPU has no integer divider.
#pragma once

#include <algorithm>
#include <bit>
#include <cstdint>
#include <type_traits>

#include "core/portable.h"

namespace tilework::cuda {

// For int32_t or int64_t, and dividends that are not negative.
template <class T>
class Divisor {
 public:
  struct Result {
    T quotient, remainder;
  };

  Divisor() = default;

  // Zero, the size of an axis along which nothing is ever divided, counts as one.
  explicit Divisor(int64_t value)
      : value_(static_cast<T>(std::max<int64_t>(value, 1))),
        shift_(static_cast<int>(std::bit_width(static_cast<U>(value_ - 1)))),
        multiplier_(static_cast<U>((((Wide{1} << shift_) - value_) << kBits) / value_ + 1)) {}

  TILEWORK_HOST_DEVICE T value() const { return value_; }

  TILEWORK_HOST_DEVICE Result divide(T dividend) const {
    const auto n = static_cast<U>(dividend);
    const auto high = static_cast<U>(static_cast<Wide>(n) * multiplier_ >> kBits);
    const auto quotient = static_cast<T>((high + n) >> shift_);
    return {quotient, dividend - quotient * value_};
  }

 private:
  using U = std::make_unsigned_t<T>;
  using Wide = std::conditional_t<sizeof(T) == 4, uint64_t, unsigned __int128>;
  static constexpr int kBits = 8 * sizeof(T);

  T value_ = 1;
  int shift_ = 0;
  U multiplier_ = 1;
};

}  // namespace tilework::cuda
