// The compiler's vector extensions on the baseline of any architecture. simd.h states the contract.
#pragma once

#include <cmath>

#include "cpu/simd/vector.h"

namespace tilework::generic {

inline constexpr int kRegisters = 16;
inline constexpr bool kHasMasks = false;
inline constexpr bool kHasPairDot = false;
Floats pair_dot(Floats a, Floats b, Floats c);      // never called
bool try_round_to_bf16(Floats v, Halves& rounded);  // likewise
bool try_round_to_bf16(Floats low, Floats high, Shorts& rounded);
template <class V>
V load_shorts(const void* from, uint32_t lanes);

TILEWORK_INLINE Floats multiply_add(Floats a, Floats b, Floats c) { return a * b + c; }
TILEWORK_INLINE Floats accumulate(Floats a, Floats b, Floats c) { return multiply_add(a, b, c); }
using LiveLanes = portable::LiveLanes<multiply_add>;
TILEWORK_INLINE Floats at_least(Floats x, Floats low) { return x < low ? low : x; }
TILEWORK_INLINE Floats at_most(Floats x, Floats high) { return x > high ? high : x; }
TILEWORK_INLINE Floats square_root(Floats x) {
  return Floats{std::sqrt(x[0]), std::sqrt(x[1]), std::sqrt(x[2]), std::sqrt(x[3])};
}

using portable::scale;
using portable::store_lanes;

// Out of line, since this set is kept small and every kernel has tails.
template <class V>
[[gnu::noinline]] V load_bytes(const void* from, int64_t bytes) {
  return portable::load_bytes<V>(from, bytes);
}
template <class V>
[[gnu::noinline]] void store_bytes(void* to, V value, int64_t bytes) {
  portable::store_bytes(to, value, bytes);
}

TILEWORK_INLINE Words extend(Halves v) { return __builtin_convertvector(v, Words); }
TILEWORK_INLINE Halves truncate(Words v) { return __builtin_convertvector(v, Halves); }

inline constexpr int32_t kExponentGap = (127 - 15) << 23;  // between the biases of f32 and f16
inline constexpr int32_t kInfinity = 0x7f800000;

// Both are too long to repeat in every unrolled kernel.
[[gnu::noinline]] inline Floats from_f16(Halves v) {
  const Words bits = extend(v);
  const auto magnitude = as<Ints>(bits & 0x7fff);
  const Ints normal = (magnitude << 13) + kExponentGap;
  const auto subnormal = as<Ints>(__builtin_convertvector(magnitude, Floats) * 0x1p-24f);
  const Ints finite = magnitude < 0x400 ? subnormal : normal;
  const Ints result = magnitude >= 0x7c00 ? normal | kInfinity : finite;
  return as<Floats>(as<Words>(result) | (bits & 0x8000) << 16);
}

[[gnu::noinline]] inline Halves to_f16(Floats v) {
  const Words bits = as<Words>(v) & 0x7fffffff;
  const auto magnitude = as<Ints>(bits);
  const auto normal = as<Ints>((bits - kExponentGap + 0xfff + (bits >> 13 & 1)) >> 13);
  // Floats just above a half are 2^-24 apart, as f16 subnormals are: the addition rounds.
  const Ints subnormal = as<Ints>(as<Floats>(bits) + 0.5f) - as<int32_t>(0.5f);
  Ints result = magnitude < as<int32_t>(0x1p-14f) ? subnormal : normal;
  result = magnitude >= as<int32_t>(0x1p16f) ? broadcast<Ints>(0x7c00) : result;
  result = magnitude > kInfinity ? broadcast<Ints>(0x7e00) : result;
  return truncate(as<Words>(result) | (as<Words>(v) >> 16 & 0x8000));
}

using portable::load_widened;

TILEWORK_INLINE Longs multiply_halves(Longs a, Longs b) {
  return (a & 0xffffffff) * (b & 0xffffffff);
}

TILEWORK_INLINE void stream(void* to, Bytes v) { store(to, v); }

TILEWORK_INLINE bool any(Ints v) { return (v[0] | v[1] | v[2] | v[3]) != 0; }

TILEWORK_INLINE uint32_t lane_bits(Ints mask) {
  return (mask[0] & 1) | (mask[1] & 2) | (mask[2] & 4) | (mask[3] & 8);
}

TILEWORK_INLINE Floats permute(Floats v, Ints index) {
  return Floats{v[index[0]], v[index[1]], v[index[2]], v[index[3]]};
}

inline constexpr int kNearLanes = kLanes;
TILEWORK_INLINE Floats permute_near(Floats v, Ints index) { return permute(v, index); }

TILEWORK_INLINE Quarters low_bytes(Ints v) { return __builtin_convertvector(v, Quarters); }

using portable::to_bytes;

TILEWORK_INLINE Bytes look_up(const uint8_t* table, Bytes v) {
  for (int i = 0; i < kVectorBytes; ++i) v[i] = table[v[i]];
  return v;
}

inline constexpr bool kSignedBytes = false, kPairsSaturate = false, kHasByteDot = false;
Shorts byte_pairs(Bytes a, Bytes b);                 // never called
Shorts add_byte_pairs(Bytes a, Bytes b, Shorts c);   // likewise
Bytes negate_bytes(Bytes a, Bytes b);                // likewise
Words short_pairs(Shorts a, Shorts b);               // likewise
Words add_short_pairs(Shorts a, Shorts b, Words c);  // likewise
Ints byte_dot(Ints a, Ints b, Ints c);               // likewise

// A single product fits 16 bits.
TILEWORK_INLINE Ints byte_products(Ints a, Ints b, Ints c) {
  using Pairs = Vector<uint16_t>;
  using Shorts = Vector<int16_t>;
  const auto total = [](Shorts products) {
    return (as<Ints>(products) >> 16) + (as<Ints>(as<Words>(products) << 16) >> 16);
  };
  const Ints dots = total(as<Shorts>(as<Pairs>(a) & 0xff) * (as<Shorts>(as<Pairs>(b) << 8) >> 8)) +
                    total(as<Shorts>(as<Pairs>(a) >> 8) * (as<Shorts>(b) >> 8));
  return as<Ints>(as<Words>(c) + as<Words>(dots));
}

using portable::transpose;

}  // namespace tilework::generic
