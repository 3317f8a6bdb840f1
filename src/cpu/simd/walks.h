// Two ways to pass over slices, so that a kernel is written once for both. Along a row, a vector
// holds adjacent elements of one slice. Down columns, it holds one element of each of several.
//
// Either way, reduce() and sum() give each lane the result of that lane's slice.
#pragma once

#include <algorithm>

#include "cpu/simd/float_formats.h"

namespace tilework::TILEWORK_ISA {

struct TwoSums {
  Floats first, second;
};

// One step of a walk. A step of fewer than kLanes elements has their count.
template <class Format, bool IsRow, class... Count>
struct Place {
  int64_t index;   // along the slice
  int64_t offset;  // in bytes
  int64_t count;

  TILEWORK_INLINE Floats read(const std::byte* from) const {
    return Format::read(from + offset, static_cast<Count>(count)...);
  }
  TILEWORK_INLINE void write(std::byte* to, Floats v) const {
    Format::write(to + offset, v, static_cast<Count>(count)...);
  }

  TILEWORK_INLINE void prefetch(const std::byte* from) const {
    if constexpr (IsRow) __builtin_prefetch(from + offset, 0, 2);
  }

  // From a list of one value for each position along a slice.
  TILEWORK_INLINE Floats look_up(const float* values) const {
    if constexpr (!IsRow) return broadcast(values[index]);
    return F32Format::read(reinterpret_cast<const std::byte*>(values + index),
                           static_cast<Count>(count)...);
  }

  // Lanes that are past the end of a row become `identity`.
  TILEWORK_INLINE Floats within(Floats v, Floats identity) const {
    if constexpr (!IsRow || sizeof...(Count) == 0) return v;
    return lane_numbers() < static_cast<int32_t>(count) ? v : identity;
  }
  TILEWORK_INLINE TwoSums within(const TwoSums& v, const TwoSums& identity) const {
    return {within(v.first, identity.first), within(v.second, identity.second)};
  }
};

// With Count, it may have fewer than kLanes columns.
template <class Format, bool IsRow, class... Count>
class Walk {
 public:
  static constexpr bool kIsRow = IsRow;

  // `stride` counts the bytes between a column's elements.
  Walk(int64_t start, int64_t length, int64_t stride = 0, int64_t columns = 0)
      : start_(start), length_(length), stride_(stride), columns_(columns) {}

  // Calls body(place) for each step.
  template <class Body>
  TILEWORK_INLINE void each(const Body& body) const {
    int64_t index = 0;
    // A loop of four instructions would run at half speed wherever it straddles a cache line.
#pragma GCC unroll 2
    for (; index + kStep <= length_; index += kStep) body(whole(index));
    if constexpr (IsRow) {
      if (index < length_) body(last(index));
    }
  }

  // Combines term(place) over the slice.
  template <class Term, class Combine>
  TILEWORK_INLINE Floats reduce(float identity, const Term& term, const Combine& combine) const {
    return finish(part(0, length_, broadcast(identity), term, combine), combine);
  }

  // Blocks are summed in f32, and their totals in f64.
  template <class Term>
  TILEWORK_INLINE Floats sum(const Term& term) const {
    const auto add = [](Floats a, Floats b) { return a + b; };
    Floats block{};
    Doubles total{};
    for (int64_t first = 0; first < length_; first += kBlock) {
      block = part(first, std::min(first + kBlock, length_), Floats{}, term, add);
      if (length_ > kBlock) total += __builtin_convertvector(block, Doubles);
    }
    return finish(length_ > kBlock ? __builtin_convertvector(total, Floats) : block, add);
  }

  // The sums of term(place) and of its square, in one pass and in the blocks of sum().
  template <class Term>
  TILEWORK_INLINE TwoSums sum_and_squares(const Term& term) const {
    const auto add = [](const TwoSums& a, const TwoSums& b) {
      return TwoSums{a.first + b.first, a.second + b.second};
    };
    const auto both = [&](auto at) {
      const Floats value = term(at);
      return TwoSums{value, value * value};
    };
    if (length_ <= kBlock) {
      const TwoSums block = part(0, length_, TwoSums{}, both, add);
      return {total(block.first), total(block.second)};
    }
    Doubles sums{}, squares{};
    for (int64_t first = 0; first < length_; first += kBlock) {
      const TwoSums block = part(first, std::min(first + kBlock, length_), TwoSums{}, both, add);
      sums += __builtin_convertvector(block.first, Doubles);
      squares += __builtin_convertvector(block.second, Doubles);
    }
    return {total(__builtin_convertvector(sums, Floats)),
            total(__builtin_convertvector(squares, Floats))};
  }

  // Of terms that the caller has added up, lane by lane.
  TILEWORK_INLINE static Floats total(Floats v) {
    return finish(v, [](Floats a, Floats b) { return a + b; });
  }

  // Between the lanes and a list of one value for each of the walk's slices.
  TILEWORK_INLINE void put(float* to, Floats v) const {
    if constexpr (IsRow) {
      *to = v[0];
    } else {
      F32Format::write(reinterpret_cast<std::byte*>(to), v, static_cast<Count>(columns_)...);
    }
  }
  TILEWORK_INLINE Floats get(const float* from) const {
    if constexpr (IsRow) return broadcast(*from);
    return F32Format::read(reinterpret_cast<const std::byte*>(from),
                           static_cast<Count>(columns_)...);
  }

 private:
  using Doubles = Vector<double, kLanes>;
  static constexpr int64_t kStep = IsRow ? kLanes : 1, kBlock = 256 * kStep;

  TILEWORK_INLINE Place<Format, IsRow, Count...> whole(int64_t index) const {
    return {index, start_ + index * (IsRow ? Format::kBytes : stride_), columns_};
  }
  TILEWORK_INLINE Place<Format, IsRow, int64_t> last(int64_t index) const {
    return {index, start_ + index * Format::kBytes, length_ - index};
  }

  // Two chains, which hide half of the latency of `combine`.
  template <class Total, class Term, class Combine>
  TILEWORK_INLINE Total part(int64_t index, int64_t end, Total identity, const Term& term,
                             const Combine& combine) const {
    Total even = identity, odd = identity;
    for (; index + 2 * kStep <= end; index += 2 * kStep) {
      even = combine(even, term(whole(index)));
      odd = combine(odd, term(whole(index + kStep)));
    }
    if (index + kStep <= end) {
      even = combine(even, term(whole(index)));
      index += kStep;
    }
    if constexpr (IsRow) {
      if (index < end) odd = combine(odd, last(index).within(term(last(index)), identity));
    }
    return combine(even, odd);
  }

  template <class Combine>
  TILEWORK_INLINE static Floats finish(Floats v, const Combine& combine) {
    if constexpr (IsRow) return across_lanes(v, combine);
    return v;
  }

  int64_t start_, length_, stride_, columns_;
};

// Calls body(walk, first slice) over `count` adjacent slices of a tensor that lies as Slices says.
template <class Format, class Body>
TILEWORK_INLINE void for_each_walk(int64_t count, int64_t length, int64_t inner, const Body& body) {
  constexpr int64_t kBytes = Format::kBytes;
  if (inner == 1) {
    for (int64_t row = 0; row < count; ++row)
      body(Walk<Format, true>(row * length * kBytes, length), row);
    return;
  }
  int64_t column = 0;
  if constexpr (!kIsGeneric) {
    for (; column + kLanes <= count; column += kLanes)
      body(Walk<Format, false>(column * kBytes, length, inner * kBytes), column);
  }
  for (; column < count; column += kLanes) {
    const int64_t columns = std::min<int64_t>(count - column, kLanes);
    body(Walk<Format, false, int64_t>(column * kBytes, length, inner * kBytes, columns), column);
  }
}

}  // namespace tilework::TILEWORK_ISA
