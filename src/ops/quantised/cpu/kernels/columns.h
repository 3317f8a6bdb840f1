// What the kernels that finish a layer's sums have in common.
#pragma once

#include "ops/quantised/cpu/kernels/codec.h"

namespace tilework::quantised::TILEWORK_ISA {

template <size_t First, size_t Count>
TILEWORK_INLINE auto part_of(Bytes bytes) {
  return [&]<size_t... Lane>(std::index_sequence<Lane...>) {
    return __builtin_shufflevector(as<Words>(bytes), as<Words>(bytes), (First / 4 + Lane)...);
  }(std::make_index_sequence<Count / 4>());
}

// The terms of one vector of columns. Sums in f32 have their offsets already.
template <bool AreFloats>
struct Columns {
  Columns() = default;
  TILEWORK_INLINE Columns(const Sums& in, int64_t column)
      : scale(load(in.terms->array<float>(Terms::kScales) + in.first_term + column)),
        shift(load(in.terms->array<float>(Terms::kShifts) + in.first_term + column)) {
    if constexpr (AreFloats) return;
    offset = load<Words>(in.terms->array<int32_t>(Terms::kOffsets) + in.first_term + column) -
             load<Words>(in.column_sums + column) * static_cast<uint32_t>(in.x_zero);
  }

  TILEWORK_INLINE Ints whole(const float* sum) const {
    return AreFloats ? __builtin_convertvector(load(sum), Ints)
                     : as<Ints>(load<Words>(sum) + offset);
  }

  TILEWORK_INLINE Floats scaled(const float* sum) const {
    return (AreFloats ? load(sum) : __builtin_convertvector(whole(sum), Floats)) * scale + shift;
  }

  // Of a sum that began at `offset`.
  TILEWORK_INLINE Floats scaled(Ints sum) const {
    return __builtin_convertvector(sum, Floats) * scale + shift;
  }

  Floats scale, shift;
  Words offset{};
};

}  // namespace tilework::quantised::TILEWORK_ISA
