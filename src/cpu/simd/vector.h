// The vector types of the instruction set being compiled, and what the compiler's vector
// extensions can say about them on every set. Include "cpu/simd/simd.h", not this.
#pragma once

#include <bit>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <utility>

#define TILEWORK_INLINE [[gnu::always_inline]] inline
#define TILEWORK_UNROLL _Pragma("GCC unroll 32")

namespace tilework::TILEWORK_ISA {

inline constexpr int kVectorBytes = TILEWORK_VECTOR_BYTES;
inline constexpr int kLanes = kVectorBytes / 4;

template <class T, int Lanes>
struct VectorOf {
  using Type [[gnu::vector_size(sizeof(T) * Lanes)]] = T;
};
template <class T, int Lanes = kVectorBytes / sizeof(T)>
using Vector = typename VectorOf<T, Lanes>::Type;

using Floats = Vector<float>;
using Ints = Vector<int32_t>;
using Words = Vector<uint32_t>;
using Halves = Vector<uint16_t, kLanes>;  // one 16-bit value for each float lane

// Loads and stores need no alignment.
template <class V = Floats>
TILEWORK_INLINE V load(const void* from) {
  V value;
  std::memcpy(&value, from, sizeof value);
  return value;
}

template <class V>
TILEWORK_INLINE void store(void* to, V value) {
  std::memcpy(to, &value, sizeof value);
}

template <class To, class From>
TILEWORK_INLINE To as(From value) {
  return __builtin_bit_cast(To, value);
}

namespace detail {

template <class V, class T, size_t... Lane>
TILEWORK_INLINE V repeat(T value, std::index_sequence<Lane...> /*lanes*/) {
  return V{(static_cast<void>(Lane), value)...};
}

template <auto Pick, class V, size_t... Lane>
TILEWORK_INLINE V shuffle(V a, V b, std::index_sequence<Lane...> /*lanes*/) {
  return __builtin_shufflevector(a, b, Pick(Lane)...);
}

}  // namespace detail

template <class V = Floats, class T>
TILEWORK_INLINE V broadcast(T value) {
  return detail::repeat<V>(value, std::make_index_sequence<sizeof(V) / sizeof(T)>());
}

// Lane i of the result is lane Pick(i) of a followed by b.
template <auto Pick, class V>
TILEWORK_INLINE V shuffle(V a, V b) {
  return detail::shuffle<Pick>(a, b, std::make_index_sequence<sizeof(V) / sizeof(a[0])>());
}

// Copies fewer than 2 * Largest bytes with at most two overlapping moves.
template <int Largest>
TILEWORK_INLINE void copy_short(void* to, const void* from, int64_t bytes) {
  if (bytes >= Largest) {
    const int64_t last = bytes - Largest;
    std::memcpy(to, from, Largest);
    std::memcpy(static_cast<char*>(to) + last, static_cast<const char*>(from) + last, Largest);
  } else if constexpr (Largest > 1) {
    copy_short<Largest / 2>(to, from, bytes);
  }
}

namespace portable {

template <class V>
TILEWORK_INLINE V load_bytes(const void* from, int64_t bytes) {
  V value{};
  copy_short<sizeof(V)>(&value, from, bytes);
  return value;
}

template <class V>
TILEWORK_INLINE void store_bytes(void* to, V value, int64_t bytes) {
  copy_short<sizeof(V)>(to, &value, bytes);
}

constexpr size_t zip_low(size_t lane) { return lane / 2 + lane % 2 * kLanes; }
constexpr size_t zip_high(size_t lane) { return zip_low(lane) + kLanes / 2; }

// log2(lanes) perfect shuffles transpose a square.
TILEWORK_INLINE void transpose(Floats (&rows)[kLanes]) {
  TILEWORK_UNROLL
  for (int round = 0; round < std::countr_zero(unsigned{kLanes}); ++round) {
    Floats next[kLanes];
    TILEWORK_UNROLL
    for (int64_t i = 0; i < kLanes / 2; ++i) {
      next[2 * i] = shuffle<zip_low>(rows[i], rows[i + kLanes / 2]);
      next[2 * i + 1] = shuffle<zip_high>(rows[i], rows[i + kLanes / 2]);
    }
    TILEWORK_UNROLL
    for (int i = 0; i < kLanes; ++i) rows[i] = next[i];
  }
}

}  // namespace portable
}  // namespace tilework::TILEWORK_ISA
