// AVX2 with FMA and F16C. simd.h states the contract.
#pragma once

#include <immintrin.h>

#include "cpu/simd/vector.h"

namespace tilework::avx2 {

inline constexpr int kRegisters = 16;
inline constexpr bool kHasMasks = false;
inline constexpr bool kHasPairDot = false;
Floats pair_dot(Floats a, Floats b, Floats c);      // never called
bool try_round_to_bf16(Floats v, Halves& rounded);  // likewise
bool try_round_to_bf16(Floats low, Floats high, Shorts& rounded);
template <class V>
V load_shorts(const void* from, uint32_t lanes);

TILEWORK_INLINE Floats multiply_add(Floats a, Floats b, Floats c) {
  return _mm256_fmadd_ps(a, b, c);
}
TILEWORK_INLINE Floats accumulate(Floats a, Floats b, Floats c) {
  asm volatile("vfmadd231ps %2, %1, %0" : "+x"(c) : "x"(a), "x"(b));
  return c;
}
using LiveLanes = portable::LiveLanes<multiply_add>;
TILEWORK_INLINE Floats at_least(Floats x, Floats low) { return _mm256_max_ps(low, x); }
TILEWORK_INLINE Floats at_most(Floats x, Floats high) { return _mm256_min_ps(high, x); }
TILEWORK_INLINE Floats square_root(Floats x) { return _mm256_sqrt_ps(x); }

// Masked loads move whole words; the last one to three bytes are blended in from a scalar.
template <class V>
TILEWORK_INLINE V load_bytes(const void* from, int64_t bytes) {
  const Ints lane{0, 1, 2, 3, 4, 5, 6, 7};
  const auto words = static_cast<int32_t>(bytes >> 2);
  auto value =
      as<Words>(_mm256_maskload_epi32(static_cast<const int*>(from), as<__m256i>(lane < words)));
  if ((bytes & 3) != 0) {
    const auto* end = static_cast<const uint8_t*>(from) + bytes;
    uint32_t rest = (bytes & 1) != 0 ? end[-1] : 0;
    if ((bytes & 2) != 0) rest = rest << 16 | load<uint16_t>(end - (bytes & 3));
    value |= as<Words>(lane == words) & rest;
  }
  return load<V>(&value);
}

using portable::scale;

// Masked stores take tens of cycles before Zen 4.
using portable::store_bytes;

TILEWORK_INLINE void store_lanes(float* to, Floats value, int64_t count) {
  if (count == kLanes) [[likely]]
    return store(to, value);
  if (count < 4) [[unlikely]]
    return store_bytes(to, value, count * 4);
  const Ints last_four = lane_numbers() + static_cast<int32_t>(count - 4);
  store(to, _mm256_castps256_ps128(value));
  store(to + count - 4,
        _mm256_castps256_ps128(_mm256_permutevar8x32_ps(value, as<__m256i>(last_four))));
}

TILEWORK_INLINE Words extend(Halves v) { return as<Words>(_mm256_cvtepu16_epi32(as<__m128i>(v))); }
TILEWORK_INLINE Halves truncate(Words v) {
  const auto bits = as<__m256i>(v);
  return as<Halves>(
      _mm_packus_epi32(_mm256_castsi256_si128(bits), _mm256_extracti128_si256(bits, 1)));
}

TILEWORK_INLINE Floats from_f16(Halves v) { return _mm256_cvtph_ps(as<__m128i>(v)); }
TILEWORK_INLINE Halves to_f16(Floats v) {
  return as<Halves>(_mm256_cvtps_ph(v, _MM_FROUND_TO_NEAREST_INT));
}

template <class To, class From>
TILEWORK_INLINE Vector<To> load_widened(const void* from) {
  __m128i narrow{};
  if constexpr (sizeof(To) == 2 * sizeof(From)) {
    narrow = load<__m128i>(from);
  } else {
    narrow[0] = load<Unsigned<32 * sizeof(From) / sizeof(To)>>(from);
  }
  if constexpr (sizeof(From) == 4) return as<Vector<To>>(_mm256_cvtepu32_epi64(narrow));
  if constexpr (sizeof(From) == 2) return as<Vector<To>>(_mm256_cvtepu16_epi32(narrow));
  if constexpr (sizeof(To) == 2) return as<Vector<To>>(_mm256_cvtepu8_epi16(narrow));
  if constexpr (sizeof(To) == 4) return as<Vector<To>>(_mm256_cvtepu8_epi32(narrow));
  return as<Vector<To>>(_mm256_cvtepu8_epi64(narrow));
}

TILEWORK_INLINE Longs multiply_halves(Longs a, Longs b) {
  return as<Longs>(_mm256_mul_epu32(as<__m256i>(a), as<__m256i>(b)));
}

TILEWORK_INLINE void stream(void* to, Bytes v) {
  _mm256_stream_si256(static_cast<__m256i*>(to), as<__m256i>(v));
}

TILEWORK_INLINE bool any(Ints v) { return _mm256_testz_si256(as<__m256i>(v), as<__m256i>(v)) == 0; }

TILEWORK_INLINE uint32_t lane_bits(Ints mask) { return _mm256_movemask_ps(as<Floats>(mask)); }

TILEWORK_INLINE Floats permute(Floats v, Ints index) {
  return _mm256_permutevar8x32_ps(v, as<__m256i>(index));
}

inline constexpr int kNearLanes = 4;
TILEWORK_INLINE Floats permute_near(Floats v, Ints index) {
  return _mm256_permutevar_ps(v, as<__m256i>(index));
}

TILEWORK_INLINE Quarters low_bytes(Ints v) {
  const __m256i firsts = _mm256_shuffle_epi8(as<__m256i>(v), _mm256_set1_epi32(0x0c080400));
  const __m128i both =
      _mm_unpacklo_epi32(_mm256_castsi256_si128(firsts), _mm256_extracti128_si256(firsts, 1));
  return as<Quarters>(_mm_cvtsi128_si64(both));
}

TILEWORK_INLINE Bytes to_bytes(const Floats (&v)[4], int16_t zero) {
  const auto shorts = [&](int i) {
    return _mm256_adds_epi16(
        _mm256_packs_epi32(_mm256_cvtps_epi32(v[i]), _mm256_cvtps_epi32(v[i + 1])),
        _mm256_set1_epi16(zero));
  };
  return as<Bytes>(
      permute(as<Floats>(_mm256_packus_epi16(shorts(0), shorts(2))), Ints{0, 4, 1, 5, 2, 6, 3, 7}));
}

// Byte i becomes from[index[i]], of the 16 there.
TILEWORK_INLINE Ints pick_bytes(const void* from, Ints index) {
  return as<Ints>(
      _mm256_shuffle_epi8(_mm256_broadcastsi128_si256(load<__m128i>(from)), as<__m256i>(index)));
}

// Sixteen entries at a time. An index with its high bit set picks zero.
TILEWORK_INLINE Bytes look_up(const uint8_t* table, Bytes v) {
  Ints found{};
  TILEWORK_UNROLL
  for (int first = 0; first < 256; first += 16, v -= 16)
    found |= pick_bytes(table + first,
                        as<Ints>(_mm256_adds_epu8(as<__m256i>(v), _mm256_set1_epi8(0x70))));
  return as<Bytes>(found);
}

inline constexpr bool kSignedBytes = false, kPairsSaturate = true, kHasByteDot = false;
Ints byte_products(Ints a, Ints b, Ints c);  // never called
Ints byte_dot(Ints a, Ints b, Ints c);       // likewise

TILEWORK_INLINE Shorts byte_pairs(Bytes a, Bytes b) {
  return as<Shorts>(_mm256_maddubs_epi16(as<__m256i>(a), as<__m256i>(b)));
}
TILEWORK_INLINE Shorts add_byte_pairs(Bytes a, Bytes b, Shorts c) {
  Shorts pairs;
  asm volatile("vpmaddubsw %3, %2, %1\n vpaddw %1, %0, %0"
               : "+x"(c), "=&x"(pairs)
               : "x"(a), "x"(b));
  return c;
}
TILEWORK_INLINE Bytes negate_bytes(Bytes a, Bytes b) {
  return as<Bytes>(_mm256_sign_epi8(as<__m256i>(a), as<__m256i>(b)));
}
TILEWORK_INLINE Words short_pairs(Shorts a, Shorts b) {
  return as<Words>(_mm256_madd_epi16(as<__m256i>(a), as<__m256i>(b)));
}
TILEWORK_INLINE Words add_short_pairs(Shorts a, Shorts b, Words c) {
  Words pairs;
  asm volatile("vpmaddwd %3, %2, %1; vpaddd %1, %0, %0" : "+x"(c), "=&x"(pairs) : "x"(a), "x"(b));
  return c;
}

TILEWORK_INLINE void transpose(Floats (&rows)[kLanes]) {
  Floats quads[kLanes];
  TILEWORK_UNROLL
  for (int i = 0; i < kLanes; i += 4) {
    const Floats low01 = _mm256_unpacklo_ps(rows[i], rows[i + 1]);
    const Floats high01 = _mm256_unpackhi_ps(rows[i], rows[i + 1]);
    const Floats low23 = _mm256_unpacklo_ps(rows[i + 2], rows[i + 3]);
    const Floats high23 = _mm256_unpackhi_ps(rows[i + 2], rows[i + 3]);
    quads[i] = _mm256_shuffle_ps(low01, low23, 0x44);
    quads[i + 1] = _mm256_shuffle_ps(low01, low23, 0xee);
    quads[i + 2] = _mm256_shuffle_ps(high01, high23, 0x44);
    quads[i + 3] = _mm256_shuffle_ps(high01, high23, 0xee);
  }
  TILEWORK_UNROLL
  for (int i = 0; i < 4; ++i) {
    rows[i] = _mm256_permute2f128_ps(quads[i], quads[i + 4], 0x20);
    rows[i + 4] = _mm256_permute2f128_ps(quads[i], quads[i + 4], 0x31);
  }
}

}  // namespace tilework::avx2
