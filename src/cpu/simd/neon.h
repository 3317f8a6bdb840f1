// AArch64 NEON. simd.h states the contract.
#pragma once

#include <arm_neon.h>

#include "cpu/simd/vector.h"

namespace tilework::neon {

inline constexpr int kRegisters = 32;
inline constexpr bool kHasMasks = false;
inline constexpr bool kHasPairDot = false;
Floats pair_dot(Floats a, Floats b, Floats c);      // never called
bool try_round_to_bf16(Floats v, Halves& rounded);  // likewise
bool try_round_to_bf16(Floats low, Floats high, Shorts& rounded);
template <class V>
V load_shorts(const void* from, uint32_t lanes);

TILEWORK_INLINE Floats multiply_add(Floats a, Floats b, Floats c) { return vfmaq_f32(c, a, b); }
TILEWORK_INLINE Floats accumulate(Floats a, Floats b, Floats c) { return multiply_add(a, b, c); }
using LiveLanes = portable::LiveLanes<multiply_add>;

// Not fmax and fmin, which order the two zeros and quieten NaN.
TILEWORK_INLINE Floats at_least(Floats x, Floats low) { return x < low ? low : x; }
TILEWORK_INLINE Floats at_most(Floats x, Floats high) { return x > high ? high : x; }
TILEWORK_INLINE Floats square_root(Floats x) { return vsqrtq_f32(x); }

using portable::load_bytes;
using portable::scale;
using portable::store_bytes;
using portable::store_lanes;

TILEWORK_INLINE Words extend(Halves v) { return vmovl_u16(v); }
TILEWORK_INLINE Halves truncate(Words v) { return vmovn_u32(v); }

TILEWORK_INLINE Floats from_f16(Halves v) { return vcvt_f32_f16(vreinterpret_f16_u16(v)); }
TILEWORK_INLINE Halves to_f16(Floats v) { return vreinterpret_u16_f16(vcvt_f16_f32(v)); }

using portable::load_widened;

TILEWORK_INLINE Longs multiply_halves(Longs a, Longs b) {
  return vmull_u32(vmovn_u64(a), vmovn_u64(b));
}

// Arm's cores notice runs of whole-line stores by themselves.
TILEWORK_INLINE void stream(void* to, Bytes v) { store(to, v); }

TILEWORK_INLINE bool any(Ints v) { return vmaxvq_u32(as<Words>(v)) != 0; }

TILEWORK_INLINE uint32_t lane_bits(Ints mask) {
  return vaddvq_u32(as<Words>(mask) & Words{1, 2, 4, 8});
}

TILEWORK_INLINE Floats permute(Floats v, Ints index) {
  const Ints bytes = index * 0x04040404 + 0x03020100;
  return as<Floats>(vqtbl1q_u8(as<uint8x16_t>(v), as<uint8x16_t>(bytes)));
}

inline constexpr int kNearLanes = kLanes;
TILEWORK_INLINE Floats permute_near(Floats v, Ints index) { return permute(v, index); }

TILEWORK_INLINE Quarters low_bytes(Ints v) {
  return as<Quarters>(as<Words>(vqtbl1q_u8(as<Bytes>(v), Bytes{0, 4, 8, 12}))[0]);
}

using portable::to_bytes;

TILEWORK_INLINE Bytes look_up(const uint8_t* table, Bytes v) {
  Bytes found{};
  TILEWORK_UNROLL
  for (int first = 0; first < 256; first += 64, v -= 64)
    found = vqtbx4q_u8(found, vld1q_u8_x4(table + first), v);
  return found;
}

inline constexpr bool kSignedBytes = true, kPairsSaturate = false, kHasByteDot = true;
Shorts byte_pairs(Bytes a, Bytes b);                 // never called
Shorts add_byte_pairs(Bytes a, Bytes b, Shorts c);   // likewise
Bytes negate_bytes(Bytes a, Bytes b);                // likewise
Words short_pairs(Shorts a, Shorts b);               // likewise
Words add_short_pairs(Shorts a, Shorts b, Words c);  // likewise

TILEWORK_INLINE Ints byte_products(Ints a, Ints b, Ints c) {
  const auto left = as<int8x16_t>(a), right = as<int8x16_t>(b);
  const Ints dots = vpaddq_s32(vpaddlq_s16(vmull_s8(vget_low_s8(left), vget_low_s8(right))),
                               vpaddlq_s16(vmull_high_s8(left, right)));
  return as<Ints>(as<Words>(c) + as<Words>(dots));
}

// Only for Isa::kNeonDot. Assembly, so that one build of the kernels serves both sets.
TILEWORK_INLINE Ints byte_dot(Ints a, Ints b, Ints c) {
  asm(".arch armv8.2-a+dotprod\n sdot %0.4s, %1.16b, %2.16b" : "+w"(c) : "w"(a), "w"(b));
  return c;
}

using portable::transpose;

}  // namespace tilework::neon
