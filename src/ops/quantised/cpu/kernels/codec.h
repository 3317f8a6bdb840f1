// Vectors of f32 read from and written to 8-bit integers.
#pragma once

#include "cpu/simd/simd.h"
#include "ops/quantised/cpu/quantised_kernels.h"

namespace tilework::quantised::TILEWORK_ISA {

using namespace tilework::TILEWORK_ISA;

// The forms with a count touch that many bytes, at most kLanes.
TILEWORK_INLINE Words read_bytes(const std::byte* from) {
  return load_widened<uint32_t, uint8_t>(from);
}
TILEWORK_INLINE Words read_bytes(const std::byte* from, int64_t count) {
  const auto bytes = load_bytes<Bytes>(from, count);
  return load_widened<uint32_t, uint8_t>(&bytes);
}
TILEWORK_INLINE void write_bytes(std::byte* to, Quarters bytes) { store(to, bytes); }
TILEWORK_INLINE void write_bytes(std::byte* to, Quarters bytes, int64_t count) {
  copy_short<kLanes>(to, &bytes, count);
}

// To each byte's distance from the zero point. It becomes the low bits of the float 2^23.
class Decoder {
 public:
  explicit Decoder(const Encoding& encoding)
      : bits_(broadcast<Words>(as<uint32_t>(0x1p23f) | encoding.flip)),
        zero_(broadcast(0x1p23f + static_cast<float>(encoding.zero))) {}

  TILEWORK_INLINE Floats operator()(Words bytes) const { return as<Floats>(bytes ^ bits_) - zero_; }

 private:
  Words bits_;
  Floats zero_;
};

// From such a distance, which it holds within the bounds and the type, and rounds to nearest even.
// A NaN gives the least value. Four vectors at once take fewer instructions.
class Encoder {
 public:
  explicit Encoder(const Encoding& encoding, Coefficients bounds = {-INFINITY, INFINITY})
      : zero_(static_cast<int16_t>(encoding.zero)), flip_(static_cast<uint8_t>(encoding.flip)) {
    const auto least = static_cast<float>(-encoding.zero);
    const float high = std::clamp(bounds.beta, least, least + 255);
    low_ = broadcast(std::clamp(bounds.alpha, least, high));
    high_ = broadcast(high);
    low_bytes_ =
        broadcast<Bytes>(static_cast<uint8_t>(as<Ints>(low_ + Power::kRounder)[0] + zero_));
  }

  TILEWORK_INLINE Quarters operator()(Floats v) const {
    return low_bytes(as<Ints>(at_most(at_least(low_, v), high_) + Power::kRounder) +
                     (zero_ - flip_));
  }

  // Of value(i) for i from 0 to 3.
  template <class Value>
  TILEWORK_INLINE Bytes four(const Value& value) const {
    Floats v[4];
    TILEWORK_UNROLL
    for (int64_t i = 0; i < 4; ++i) v[i] = at_most(value(i), high_);
    const Bytes bytes = to_bytes(v, zero_);
    return (bytes > low_bytes_ ? bytes : low_bytes_) ^ flip_;
  }

 private:
  Floats low_, high_;
  Bytes low_bytes_;
  int16_t zero_;
  uint8_t flip_;
};

}  // namespace tilework::quantised::TILEWORK_ISA
