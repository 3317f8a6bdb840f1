// The vector types of the instruction set being compiled, and what the compiler's vector
// extensions can say about them on every set. Include "cpu/simd/simd.h", not this.
#pragma once

#include <bit>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <type_traits>
#include <utility>

// With a check at every access, kernels that are written out in full take minutes to compile.
#ifdef TILEWORK_SANITIZE
#define TILEWORK_INLINE inline
#define TILEWORK_UNROLL
#else
#define TILEWORK_INLINE [[gnu::always_inline]] inline
#define TILEWORK_UNROLL _Pragma("GCC unroll 32")
#endif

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
using Shorts = Vector<uint16_t>;
using Longs = Vector<uint64_t>;
using Bytes = Vector<uint8_t>;
using Halves = Vector<uint16_t, kLanes>;   // one 16-bit value for each float lane
using Quarters = Vector<uint8_t, kLanes>;  // and one byte

template <int Width>
using Unsigned = std::conditional_t<Width <= 2, std::conditional_t<Width == 1, uint8_t, uint16_t>,
                                    std::conditional_t<Width == 4, uint32_t, uint64_t>>;

// Calls body(Unsigned<width>{}) for elements of 1, 2, 4 or 8 bytes.
template <class Body>
decltype(auto) with_width(int64_t width, const Body& body) {
  if (width == 1) return body(uint8_t{});
  if (width == 2) return body(uint16_t{});
  if (width == 4) return body(uint32_t{});
  return body(uint64_t{});
}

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

// Makes the compiler keep an index or a pointer as it is written, in one register. Left alone, it
// derives a running pointer for each use, and spills them.
template <class T>
TILEWORK_INLINE void keep(T& value) {
  T copy = value;  // an operand of asm that is part of an array keeps the array in memory
  asm("" : "+r"(copy));
  value = copy;
}

// Calls body(i) for each i below Count, as a constant. Arrays that are indexed by it can stay in
// registers, even where a loop would be unrolled too late for that.
template <int Count, class Body>
TILEWORK_INLINE void unrolled(const Body& body) {
  [&]<int... Index>(std::integer_sequence<int, Index...>) __attribute__((always_inline)) {
    (body(std::integral_constant<int, Index>()), ...);
  }(std::make_integer_sequence<int, Count>());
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

template <size_t Distance>
constexpr size_t partner(size_t lane) {
  return lane ^ Distance;
}

// Every lane becomes the combination of them all.
template <size_t Distance = kLanes / 2, class V, class Combine>
TILEWORK_INLINE V across_lanes(V v, const Combine& combine) {
  v = combine(v, shuffle<partner<Distance>>(v, v));
  if constexpr (Distance > 1) v = across_lanes<Distance / 2>(v, combine);
  return v;
}

TILEWORK_INLINE Ints lane_numbers() {
  return []<int32_t... Lane>(std::integer_sequence<int32_t, Lane...>) {
    return Ints{Lane...};
  }(std::make_integer_sequence<int32_t, kLanes>());
}

// A vector twice as long.
template <class V>
TILEWORK_INLINE auto concatenate(V low, V high) {
  return [&]<size_t... Lane>(std::index_sequence<Lane...>) {
    return __builtin_shufflevector(low, high, Lane...);
  }(std::make_index_sequence<2 * sizeof(V) / sizeof(low[0])>());
}

template <size_t Count>
constexpr size_t evens_then_odds(size_t lane) {
  return 2 * lane + (lane < Count / 2 ? 0 : 1);
}

// Every other element of a run, from its first vector and the one that starts at that vector's last
// element. So nothing is read beyond the last element that is wanted.
template <class V>
TILEWORK_INLINE V every_other(V first, V second) {
  return shuffle<evens_then_odds<sizeof(V) / sizeof(first[0])>>(first, second);
}

// Vector `Part` of three interleaved: from the first two, and then with the third.
template <size_t Count, size_t Part>
constexpr size_t first_two_of_three(size_t lane) {
  const size_t at = Part * Count + lane;
  return at / 3 + (at % 3 == 1 ? Count : 0);
}
template <size_t Count, size_t Part>
constexpr size_t third_of_three(size_t lane) {
  const size_t at = Part * Count + lane;
  return at % 3 == 2 ? Count + at / 3 : lane;
}

template <class V>
TILEWORK_INLINE void store_interleaved(void* to, V a, V b, V c) {
  constexpr size_t kCount = sizeof(V) / sizeof(a[0]);
  [&]<size_t... Part>(std::index_sequence<Part...>) {
    (store(
         static_cast<std::byte*>(to) + Part * sizeof(V),
         shuffle<third_of_three<kCount, Part>>(shuffle<first_two_of_three<kCount, Part>>(a, b), c)),
     ...);
  }(std::make_index_sequence<3>());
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

// A whole number in each lane, as the sum of it and kRounder, which has it in its low bits.
struct Power {
  static constexpr float kRounder = 0x1.8p23f;
  Floats shifted;

  TILEWORK_INLINE Floats value() const { return shifted - kRounder; }
  TILEWORK_INLINE Ints integer() const {
    return as<Ints>(as<Words>(shifted) - as<uint32_t>(kRounder));
  }
};

namespace portable {

template <bool IsNormal = false>
TILEWORK_INLINE Floats scale(Floats x, Power n) {
  const auto two_to = [](Ints power) { return as<Floats>(as<Words>(power + 127) << 23); };
  if constexpr (IsNormal) return x * two_to(n.integer());
  const Ints half = n.integer() >> 1;
  return x * two_to(half) * two_to(n.integer() - half);
}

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

TILEWORK_INLINE void store_lanes(float* to, Floats value, int64_t count) {
  if (count == kLanes) [[likely]]
    return store(to, value);
  store_bytes(to, value, count * 4);
}

template <class To, class From>
TILEWORK_INLINE Vector<To> load_widened(const void* from) {
  constexpr int kCount = kVectorBytes / sizeof(To);
  // One doubling at a time, which compilers do in vector registers.
  const auto twice = []<class V>(V v) {
    return __builtin_convertvector(v, Vector<Unsigned<2 * sizeof(V) / kCount>, kCount>);
  };
  const auto doubled = twice(load<Vector<From, kCount>>(from));
  if constexpr (sizeof(To) == 2 * sizeof(From)) {
    return doubled;
  } else if constexpr (sizeof(To) == 4 * sizeof(From)) {
    return twice(doubled);
  } else {
    return twice(twice(doubled));
  }
}

template <auto MultiplyAdd>
class LiveLanes {
 public:
  TILEWORK_INLINE LiveLanes(Words index, Words end) : mask_(index < end) {}
  TILEWORK_INLINE Floats admit(Floats a) const { return as<Floats>(as<Ints>(a) & mask_); }
  TILEWORK_INLINE Floats accumulate(Floats a, Floats b, Floats c) const {
    return MultiplyAdd(a, b, c);
  }

 private:
  Ints mask_;
};

constexpr size_t even_lanes(size_t lane) { return 2 * lane; }

TILEWORK_INLINE Bytes to_bytes(const Floats (&v)[4], int16_t zero) {
  const Floats low = broadcast(static_cast<float>(-zero)), high = low + 255;
  const auto whole = [&](int i) {
    const Floats raised = v[i] > low ? v[i] : low;
    return as<Vector<uint16_t>>(as<Ints>((raised < high ? raised : high) + Power::kRounder) + zero);
  };
  return shuffle<even_lanes>(as<Bytes>(shuffle<even_lanes>(whole(0), whole(1))),
                             as<Bytes>(shuffle<even_lanes>(whole(2), whole(3))));
}

template <size_t Count, size_t First>
constexpr size_t zip(size_t lane) {
  return First + lane / 2 + lane % 2 * Count;
}

// log2(Count) perfect shuffles transpose a square.
template <auto Low, auto High, class V, size_t Count>
TILEWORK_INLINE void transpose(V (&rows)[Count]) {
  constexpr int kRounds = std::countr_zero(Count);
  TILEWORK_UNROLL
  for (int round = 0; round < kRounds; ++round) {
    V next[Count];
    TILEWORK_UNROLL
    for (size_t i = 0; i < Count / 2; ++i) {
      next[2 * i] = shuffle<Low>(rows[i], rows[i + Count / 2]);
      next[2 * i + 1] = shuffle<High>(rows[i], rows[i + Count / 2]);
    }
    TILEWORK_UNROLL
    for (size_t i = 0; i < Count; ++i) rows[i] = next[i];
  }
}

template <class V, size_t Count>
TILEWORK_INLINE void transpose(V (&rows)[Count]) {
  transpose<zip<Count, 0>, zip<Count, Count / 2>>(rows);
}

}  // namespace portable
}  // namespace tilework::TILEWORK_ISA
