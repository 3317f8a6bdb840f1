// AVX-512 F, BW, DQ and VL. simd.h states the contract.
#pragma once

// g++ 12 warns about the deliberately undefined operands inside its own intrinsics.
#pragma GCC diagnostic push
#pragma GCC diagnostic ignored "-Wuninitialized"
#ifndef __clang__
#pragma GCC diagnostic ignored "-Wmaybe-uninitialized"
#endif
#include <immintrin.h>
#pragma GCC diagnostic pop

#include "cpu/simd/vector.h"

namespace tilework::avx512 {

inline constexpr int kRegisters = 32;
inline constexpr bool kHasMasks = true;
inline constexpr bool kHasPairDot = true;

TILEWORK_INLINE __mmask16 subnormal_lanes(Floats v) { return _mm512_fpclass_ps_mask(v, 0x20); }

// These three need Isa::kAvx512Bf16. Assembly, so that one build of the kernels serves both sets.
TILEWORK_INLINE Floats pair_dot(Floats a, Floats b, Floats c) {
  asm volatile("vdpbf16ps %2, %1, %0" : "+v"(c) : "v"(a), "v"(b));
  return c;
}

TILEWORK_INLINE bool try_round_to_bf16(Floats v, Halves& rounded) {
  asm volatile("vcvtneps2bf16 %1, %0" : "=v"(rounded) : "v"(v));
  return subnormal_lanes(v) == 0;
}

TILEWORK_INLINE bool try_round_to_bf16(Floats low, Floats high, Shorts& rounded) {
  asm volatile("vcvtne2ps2bf16 %1, %2, %0" : "=v"(rounded) : "v"(low), "v"(high));
  return _kortestz_mask16_u8(subnormal_lanes(low), subnormal_lanes(high)) != 0;
}

template <class V>
TILEWORK_INLINE V load_shorts(const void* from, uint32_t lanes) {
  if constexpr (sizeof(V) == 64) {
    return as<V>(_mm512_maskz_loadu_epi16(lanes, from));
  } else {
    return as<V>(_mm256_maskz_loadu_epi16(static_cast<__mmask16>(lanes), from));
  }
}

TILEWORK_INLINE Floats multiply_add(Floats a, Floats b, Floats c) {
  return _mm512_fmadd_ps(a, b, c);
}
TILEWORK_INLINE Floats accumulate(Floats a, Floats b, Floats c) {
  asm volatile("vfmadd231ps %2, %1, %0" : "+v"(c) : "v"(a), "v"(b));
  return c;
}

// A mask costs an FMA nothing, where it would cost a load a turn on the FMA's ports.
class LiveLanes {
 public:
  TILEWORK_INLINE LiveLanes(Words index, Words end)
      : bits_(_mm512_cmplt_epu32_mask(as<__m512i>(index), as<__m512i>(end))) {}
  // NOLINTNEXTLINE(readability-convert-member-functions-to-static)
  TILEWORK_INLINE Floats admit(Floats a) const { return a; }
  TILEWORK_INLINE Floats accumulate(Floats a, Floats b, Floats c) const {
    asm volatile("vfmadd231ps %2, %1, %0%{%3%}" : "+v"(c) : "v"(a), "v"(b), "Yk"(bits_));
    return c;
  }

 private:
  __mmask16 bits_;
};

TILEWORK_INLINE Floats at_least(Floats x, Floats low) { return _mm512_max_ps(low, x); }
TILEWORK_INLINE Floats at_most(Floats x, Floats high) { return _mm512_min_ps(high, x); }
TILEWORK_INLINE Floats square_root(Floats x) { return _mm512_sqrt_ps(x); }

template <bool IsNormal = false>
TILEWORK_INLINE Floats scale(Floats x, Power n) {
  return _mm512_scalef_ps(x, n.value());
}

TILEWORK_INLINE uint64_t first_bits(uint64_t count) {
  // Without a branch, around which the compiler would copy whole unrolled kernels.
  return (static_cast<uint64_t>(count < 64) << count % 64) - 1;
}

template <class V>
TILEWORK_INLINE V load_bytes(const void* from, int64_t bytes) {
  if constexpr (sizeof(V) == 64) {
    return as<V>(_mm512_maskz_loadu_epi8(first_bits(bytes), from));
  } else {
    const __m256i value = _mm256_maskz_loadu_epi8(static_cast<__mmask32>(first_bits(bytes)), from);
    return load<V>(&value);
  }
}

template <class V>
TILEWORK_INLINE void store_bytes(void* to, V value, int64_t bytes) {
  if constexpr (sizeof(V) == 64) {
    _mm512_mask_storeu_epi8(to, first_bits(bytes), as<__m512i>(value));
  } else if constexpr (sizeof(V) == 16) {
    _mm_mask_storeu_epi8(to, static_cast<__mmask16>(first_bits(bytes)), as<__m128i>(value));
  } else {
    _mm256_mask_storeu_epi8(to, static_cast<__mmask32>(first_bits(bytes)), as<__m256i>(value));
  }
}

TILEWORK_INLINE void store_lanes(float* to, Floats value, int64_t count) {
  _mm512_mask_storeu_ps(to, static_cast<__mmask16>((1U << count) - 1), value);
}

TILEWORK_INLINE Words extend(Halves v) { return as<Words>(_mm512_cvtepu16_epi32(as<__m256i>(v))); }
TILEWORK_INLINE Halves truncate(Words v) {
  return as<Halves>(_mm512_cvtepi32_epi16(as<__m512i>(v)));
}

TILEWORK_INLINE Floats from_f16(Halves v) { return _mm512_cvtph_ps(as<__m256i>(v)); }
TILEWORK_INLINE Halves to_f16(Floats v) {
  return as<Halves>(_mm512_cvtps_ph(v, _MM_FROUND_TO_NEAREST_INT));
}

template <class To, class From>
TILEWORK_INLINE Vector<To> load_widened(const void* from) {
  using V = Vector<To>;
  if constexpr (sizeof(From) == 4) return as<V>(_mm512_cvtepu32_epi64(load<__m256i>(from)));
  if constexpr (sizeof(From) == 2) return as<V>(_mm512_cvtepu16_epi32(load<__m256i>(from)));
  if constexpr (sizeof(To) == 2) return as<V>(_mm512_cvtepu8_epi16(load<__m256i>(from)));
  if constexpr (sizeof(To) == 4) return as<V>(_mm512_cvtepu8_epi32(load<__m128i>(from)));
  return as<V>(_mm512_cvtepu8_epi64(_mm_cvtsi64_si128(load<int64_t>(from))));
}

TILEWORK_INLINE Longs multiply_halves(Longs a, Longs b) {
  return as<Longs>(_mm512_mul_epu32(as<__m512i>(a), as<__m512i>(b)));
}

TILEWORK_INLINE void stream(void* to, Bytes v) {
  _mm512_stream_si512(static_cast<__m512i*>(to), as<__m512i>(v));
}

TILEWORK_INLINE bool any(Ints v) {
  return _mm512_test_epi32_mask(as<__m512i>(v), as<__m512i>(v)) != 0;
}

TILEWORK_INLINE uint32_t lane_bits(Ints mask) { return _mm512_movepi32_mask(as<__m512i>(mask)); }

TILEWORK_INLINE Floats permute(Floats v, Ints index) {
  return _mm512_permutexvar_ps(as<__m512i>(index), v);
}

inline constexpr int kNearLanes = kLanes;
TILEWORK_INLINE Floats permute_near(Floats v, Ints index) { return permute(v, index); }

TILEWORK_INLINE Quarters low_bytes(Ints v) {
  return as<Quarters>(_mm512_cvtepi32_epi8(as<__m512i>(v)));
}

TILEWORK_INLINE Bytes to_bytes(const Floats (&v)[4], int16_t zero) {
  const auto shorts = [&](int i) {
    return _mm512_adds_epi16(
        _mm512_packs_epi32(_mm512_cvtps_epi32(v[i]), _mm512_cvtps_epi32(v[i + 1])),
        _mm512_set1_epi16(zero));
  };
  const Ints order{0, 4, 8, 12, 1, 5, 9, 13, 2, 6, 10, 14, 3, 7, 11, 15};
  return as<Bytes>(permute(as<Floats>(_mm512_packus_epi16(shorts(0), shorts(2))), order));
}

// The table is read as 128 pairs of entries, since only 16-bit lanes can be permuted so widely.
TILEWORK_INLINE Bytes look_up(const uint8_t* table, Bytes v) {
  using Pairs = Vector<uint16_t>;
  const auto entries = [=](Pairs index) {
    const auto among = [&](const uint8_t* half) {
      return as<Pairs>(_mm512_permutex2var_epi16(load<__m512i>(half), as<__m512i>(index >> 1),
                                                 load<__m512i>(half + 64)));
    };
    const Pairs pair = (index & 128) != 0 ? among(table + 128) : among(table);
    return (index & 1) != 0 ? pair >> 8 : pair;
  };
  return as<Bytes>((entries(as<Pairs>(v)) & 0xff) | entries(as<Pairs>(v) >> 8) << 8);
}

inline constexpr bool kSignedBytes = false, kPairsSaturate = true, kHasByteDot = true;
Ints byte_products(Ints a, Ints b, Ints c);  // never called

TILEWORK_INLINE Shorts byte_pairs(Bytes a, Bytes b) {
  return as<Shorts>(_mm512_maddubs_epi16(as<__m512i>(a), as<__m512i>(b)));
}
TILEWORK_INLINE Shorts add_byte_pairs(Bytes a, Bytes b, Shorts c) {
  Shorts pairs;
  asm volatile("vpmaddubsw %3, %2, %1\n vpaddw %1, %0, %0"
               : "+v"(c), "=&v"(pairs)
               : "v"(a), "v"(b));
  return c;
}
TILEWORK_INLINE Bytes negate_bytes(Bytes a, Bytes b) { return as<Vector<int8_t>>(b) < 0 ? -a : a; }
TILEWORK_INLINE Words short_pairs(Shorts a, Shorts b) {
  return as<Words>(_mm512_madd_epi16(as<__m512i>(a), as<__m512i>(b)));
}
TILEWORK_INLINE Words add_short_pairs(Shorts a, Shorts b, Words c) {
  Words pairs;
  asm volatile("vpmaddwd %3, %2, %1; vpaddd %1, %0, %0" : "+v"(c), "=&v"(pairs) : "v"(a), "v"(b));
  return c;
}

// From Isa::kAvx512Vnni on.
TILEWORK_INLINE Ints byte_dot(Ints a, Ints b, Ints c) {
  asm volatile("vpdpbusd %2, %1, %0" : "+v"(c) : "v"(a), "v"(b));
  return c;
}

using portable::transpose;

}  // namespace tilework::avx512
