// What each reduction does to a vector. A reducer has:
//
//   kWidth, kCount    the bytes of an element, and the elements that read() takes
//   V, Total          the running vector, and the scalar that blocks of it are collected in
//   kNothing          the result over no elements, as a lane or as a Total
//   read(p)           kCount elements as a V
//   combine(a, b)     of two vectors, lanes or totals
//   finish(...)       turns totals into elements
#pragma once

#include <limits>

#include "cpu/simd/float_formats.h"
#include "ops/reduce/cpu/reduce_kernels.h"

namespace tilework::reduce::TILEWORK_ISA {

using namespace tilework::TILEWORK_ISA;

// Max and min of every type, on keys that order as signed integers with NaN above all. That is
// associative to the bit, and needs no widening of f16 and bf16.
template <class U>
class Extreme {
 public:
  using Total = std::make_signed_t<U>;
  using V = Vector<Total>;
  static constexpr int64_t kWidth = sizeof(U), kCount = kVectorBytes / kWidth;
  static constexpr Total kNothing = std::numeric_limits<Total>::min();

  explicit Extreme(const Constants& constants)
      : magnitude_(static_cast<U>(constants.magnitude)),
        flip_(static_cast<U>(constants.flip)),
        bias_(static_cast<U>(constants.bias)) {}

  TILEWORK_INLINE V read(const std::byte* from) const {
    const auto x = load<Vector<U>>(from);
    return as<V>((x ^ (as<Vector<U>>(as<V>(x) < 0) & magnitude_) ^ flip_) - bias_);
  }

  template <class T>
  TILEWORK_INLINE static T combine(T a, T b) {
    return a > b ? a : b;
  }

  void finish(const Total* totals, int64_t count, std::byte* results) const {
    const U magnitude = magnitude_, flip = flip_, bias = bias_;
    for (int64_t i = 0; i < count; ++i) {
      const auto ordered = static_cast<U>((static_cast<U>(totals[i]) + bias) ^ flip);
      store<U>(results + i * kWidth,
               static_cast<Total>(ordered) < 0 ? ordered ^ magnitude : ordered);
    }
  }

 private:
  U magnitude_, flip_, bias_;
};

struct Adding {
  static constexpr int kNothing = 0;

  template <class T>
  TILEWORK_INLINE static T combine(T a, T b) {
    return static_cast<T>(a + b);
  }
};

// Sums and means of f32, f16 and bf16: short blocks in f32, collected in f64.
template <class Format>
class FloatSum : public Adding {
 public:
  using Total = double;
  using V = Floats;
  static constexpr int64_t kWidth = Format::kBytes, kCount = kLanes;

  explicit FloatSum(const Constants& constants)
      : scale_(1 / static_cast<double>(constants.divisor)) {}

  TILEWORK_INLINE V read(const std::byte* from) const { return Format::read(from); }

  void finish(const Total* totals, int64_t count, std::byte* results) const {
    using Doubles = Vector<double, kLanes>;
    int64_t i = 0;
    for (; i + kLanes <= count; i += kLanes) {
      Doubles whole;
      std::memcpy(&whole, totals + i, sizeof whole);
      Format::write(results + i * kWidth, __builtin_convertvector(whole * scale_, Floats));
    }
    Floats rest{};
    for (int64_t lane = 0; i + lane < count; ++lane)
      rest[lane] = static_cast<float>(totals[i + lane] * scale_);
    Format::write(results + i * kWidth, rest, count - i);
  }

 private:
  double scale_;
};

// Sums in the elements' own type: f64, with its mean, and integers, which wrap.
template <class T>
class PlainSum : public Adding {
 public:
  using Total = T;
  using V = Vector<T>;
  static constexpr int64_t kWidth = sizeof(T), kCount = kVectorBytes / kWidth;

  explicit PlainSum(const Constants& constants)
      : divisor_(static_cast<double>(constants.divisor)) {}

  TILEWORK_INLINE V read(const std::byte* from) const { return load<V>(from); }

  void finish(const Total* totals, int64_t count, std::byte* results) const {
    if constexpr (std::is_integral_v<T>) {
      std::memcpy(results, totals, count * kWidth);
    } else {
      for (int64_t i = 0; i < count; ++i) store(results + i * kWidth, totals[i] / divisor_);
    }
  }

 private:
  double divisor_;
};

// Integer means: values made unsigned, blocks in lanes at least twice as wide, totals in 128 bits.
template <class U>
class IntegerMean : public Adding {
 public:
  using Total = unsigned __int128;
  using Lane = std::conditional_t<sizeof(U) == 8, Total, Unsigned<sizeof(U) == 4 ? 8 : 4>>;
  static constexpr int64_t kWidth = sizeof(U),
                           kCount = kWidth == 8 ? 1 : kVectorBytes / sizeof(Lane);
  using V = Vector<Lane, kCount>;

  explicit IntegerMean(const Constants& constants)
      : flip_(static_cast<U>(constants.flip)), divisor_(constants.divisor) {}

  TILEWORK_INLINE V read(const std::byte* from) const {
    if constexpr (kWidth == 8) {
      return V{load<U>(from) ^ flip_};
    } else {
      return load_widened<Lane, U>(from) ^ Lane { flip_ };
    }
  }

  void finish(const Total* totals, int64_t count, std::byte* results) const {
    for (int64_t i = 0; i < count; ++i) {
      const __int128 sum =
          static_cast<__int128>(totals[i]) - static_cast<__int128>(flip_) * divisor_;
      const auto narrow = static_cast<int64_t>(sum);
      store(results + i * kWidth,
            static_cast<U>(narrow == sum ? narrow / divisor_ : sum / divisor_));
    }
  }

 private:
  U flip_;
  int64_t divisor_;
};

}  // namespace tilework::reduce::TILEWORK_ISA
