// What Cast means on every device.
//
// To a float it rounds once, to nearest even. From a float to an integer it truncates and
// saturates, and NaN gives 0. Between integers it wraps. To bool, all but zero is true.
#pragma once

#include <cstring>
#include <limits>

#include "core/portable.h"
#include "core/tensor.h"

namespace tilework::cast {

struct Problem {
  Tensor y, x;  // of one shape
};

// Between C++'s own arithmetic types.
template <class To, class From>
TILEWORK_MATH To convert(From value) {
  if constexpr (std::is_same_v<To, bool>) {
    return value != 0;
  } else if constexpr (std::is_integral_v<To> && std::is_floating_point_v<From>) {
    constexpr To kLowest = std::numeric_limits<To>::lowest(),
                 kHighest = std::numeric_limits<To>::max();
    if (value >= static_cast<From>(kHighest)) return kHighest;
    if (value > static_cast<From>(kLowest)) return static_cast<To>(value);
    return value < 0 ? kLowest : To{0};
  } else {
    return static_cast<To>(value);  // NOLINT(bugprone-signed-char-misuse)
  }
}

// Rounds to odd: an inexact result has its last bit set, so that rounding it again to f16 or bf16
// gives what rounding `value` itself would.
template <class From>
TILEWORK_MATH float to_odd_float(From value) {
  if constexpr (std::is_same_v<From, float> || sizeof(From) < 4) {
    return static_cast<float>(value);
  } else {
    if constexpr (std::is_integral_v<From> && sizeof(From) == 8) {
      // The same on the way to a double, which has room for all but 11 bits.
      const auto size = static_cast<double>(value);
      if ((size > 0x1p52 || size < -0x1p52) && (value & 0x7ff) != 0)
        value = (value & ~From{0x7ff}) | 0x800;
    }
    const auto exact = static_cast<double>(value);
    auto nearest = static_cast<float>(exact);
    uint32_t bits = 0;
    memcpy(&bits, &nearest, sizeof bits);
    if (exact > 0 ? nearest > exact : nearest < exact) --bits;
    if (nearest != exact) bits |= 1;
    memcpy(&nearest, &bits, sizeof bits);
    return nearest;
  }
}

}  // namespace tilework::cast
