// Register tiles of a matrix product: Rows scalars of `a` are broadcast against Vectors vectors of
// `b` at each step of the reduction.
//
// Six rows by two vectors fill 16 registers and six by four fill 32. Either has the ten or so
// independent sums that hide the latency of two FMA units, at under one load for each FMA, and
// leaves a general register for each row's pointer.
#include <span>

#include "cpu/simd/simd.h"
#include "ops/conv2d/cpu/kernels.h"

namespace tilework::conv2d::TILEWORK_ISA {
namespace {

using namespace tilework::TILEWORK_ISA;

constexpr std::array<int, kTileRows> kWidest =
    kRegisters == 32 ? std::array{4, 4, 4, 4, 4, 4} : std::array{4, 4, 3, 3, 2, 2};

template <int Rows, int Vectors, bool Paired>
struct Tile {
  static constexpr int64_t kWidth = int64_t{Vectors} * kLanes;

  Floats sums[Rows][Vectors] = {};

  template <class Body>
  TILEWORK_INLINE void each(const Body& body) {
    TILEWORK_UNROLL
    for (int64_t row = 0; row < Rows; ++row) {
      TILEWORK_UNROLL
      for (int64_t v = 0; v < Vectors; ++v) body(sums[row][v], row, v * kLanes);
    }
  }

  TILEWORK_INLINE void step(const float* const (&a)[Rows], int64_t k, const float* b) {
    Floats columns[Vectors];
    TILEWORK_UNROLL
    for (int64_t v = 0; v < Vectors; ++v) columns[v] = load(b + v * kLanes);
    TILEWORK_UNROLL
    for (int row = 0; row < Rows; ++row) {
      const Floats scalar = broadcast(load<float>(a[row] + k));
      TILEWORK_UNROLL
      for (int v = 0; v < Vectors; ++v) {
        if constexpr (Paired) {
          sums[row][v] = pair_dot(scalar, columns[v], sums[row][v]);
        } else {
          sums[row][v] = accumulate(scalar, columns[v], sums[row][v]);
        }
      }
    }
  }

  // Steps k up to `end`, with b moving through a packed panel.
  TILEWORK_INLINE void run(const float* const (&a)[Rows], int64_t k, int64_t end, const float*& b,
                           Lookahead& ahead) {
    for (; k + kUnroll <= end; k += kUnroll, b += kUnroll * kWidth) {
      const auto* next = static_cast<const char*>(ahead.next);
      TILEWORK_UNROLL
      for (int byte = 0; byte < kWidth * 4; byte += 64) __builtin_prefetch(next + byte, 0, 2);
      ahead.next = next + ahead.step;
      TILEWORK_UNROLL
      for (int u = 0; u < kUnroll; ++u) step(a, k + u, b + u * kWidth);
      keep(k);
    }
#pragma GCC unroll 1
    for (; k < end; ++k, b += kWidth) {
      step(a, k, b);
      keep(k);
    }
  }

  // Calls body(sum, address) with the element of a matrix that lies under each sum.
  template <class T, class Body>
  TILEWORK_INLINE void over(T* matrix, int64_t pitch, int64_t row, int64_t column,
                            const Body& body) {
    matrix += row * pitch + column;
    TILEWORK_UNROLL
    for (int r = 0; r < Rows; ++r, matrix += pitch) {
      keep(matrix);
      TILEWORK_UNROLL
      for (int64_t v = 0; v < Vectors; ++v) body(sums[r][v], matrix + v * kLanes);
    }
  }

  // The tile lies `row` down and `column` across in the output; the biases do not move with it.
  TILEWORK_INLINE void finish(const TileOutput& out, int64_t row, int64_t column) {
    const auto add = [](Floats& sum, const float* term) { sum += load(term); };
    if (const float* bias = out.column_bias) {
      each([=](Floats& sum, int64_t, int64_t column) { sum += load(bias + column); });
    }
    if (const float* bias = out.row_bias) {
      each([=](Floats& sum, int64_t row, int64_t) { sum += broadcast(bias[row]); });
    }
    if (out.partial != nullptr) over(out.partial, out.partial_pitch, row, column, add);
    if (out.residual != nullptr) over(out.residual, out.residual_pitch, row, column, add);
    if (out.activation != nullptr) {
      const Floats low = broadcast(out.activation->low);
      const Floats high = broadcast(out.activation->high);
      each([=](Floats& sum, int64_t, int64_t) { sum = at_most(at_least(sum, low), high); });
    }
    over(out.data, out.pitch, row, column, [](Floats& sum, float* to) { store(to, sum); });
    if (out.ahead != 0) {
      over(out.data + out.ahead, out.pitch, row, column,
           [](Floats&, float* to) { __builtin_prefetch(to); });
    }
  }
};

template <int Rows, int Vectors, bool Paired>
[[gnu::flatten]] void multiply(const StridedOperands& in, const TileOutput& out) {
  Lookahead ahead = in.ahead;
  for (int64_t i = 0; i < in.tiles; ++i) {
    keep(i);
    Tile<Rows, Vectors, Paired> tile;
    const float* a[Rows];
    TILEWORK_UNROLL
    for (int row = 0; row < Rows; ++row) {
      a[row] = row == 0 ? in.a + i * in.a_step : a[row - 1] + in.a_pitch;
      keep(a[row]);
    }
    const float* b = in.b + i * in.b_step;
    tile.run(a, 0, in.depth, b, ahead);
    tile.finish(out, i * in.row_step, i * in.column_step);
  }
}

template <int Rows, int Vectors, bool Paired>
[[gnu::flatten]] void multiply(const ListedOperands& in, const TileOutput& out) {
  const int64_t tap_words = in.words * Vectors * kLanes;
  const bool folded = in.tap_column_step == in.words;  // a row of taps is one run of words
  Lookahead ahead = in.ahead;
  for (const ListedTile& listed : std::span(in.tiles, in.count)) {
    Tile<Rows, Vectors, Paired> tile;
    const float* a[Rows];
    TILEWORK_UNROLL
    for (int row = 0; row < Rows; ++row) {
      a[row] = in.a + listed.offsets[row];
      keep(a[row]);
    }
    const int64_t columns = listed.tap_columns.end - listed.tap_columns.begin;
    const int64_t depth = folded ? columns * in.words : in.words;
    const int64_t runs = folded ? 1 : columns;
    const int64_t end = std::min(listed.tap_rows.end, in.tap_rows);
    for (int64_t row = listed.tap_rows.begin, first = 0; row < end;
         ++row, first += in.tap_row_step) {
      const float* b = in.b + (row * in.tap_columns + listed.tap_columns.begin) * tap_words;
      for (int64_t left = runs, k = first; left > 0; --left, k += in.tap_column_step) {
        keep(k);
        tile.run(a, k, k + depth, b, ahead);
      }
    }
    tile.finish(out, listed.first_row, 0);
  }
}

template <int Rows, int Vectors, bool Paired>
[[gnu::flatten]] void multiply(const IndexedOperands& in, const TileOutput& out) {
  const float* a[Rows];
  TILEWORK_UNROLL
  for (int row = 0; row < Rows; ++row) a[row] = in.a + row * in.a_pitch;
  for (int64_t i = 0; i < in.tiles; ++i) {
    Tile<Rows, Vectors, Paired> tile;
    const float* b = in.b + i * tile.kWidth;
    keep(b);
    const int64_t* offsets = in.offsets;
    const int64_t depth = in.depth;
    int64_t k = 0;
    for (; k + kUnroll <= depth; k += kUnroll) {
      TILEWORK_UNROLL
      for (int u = 0; u < kUnroll; ++u) {
        const float* row = b + offsets[k + u];
        __builtin_prefetch(row + tile.kWidth);
        tile.step(a, k + u, row);
      }
      keep(k);
    }
#pragma GCC unroll 1
    for (; k < depth; ++k) {
      tile.step(a, k, b + offsets[k]);
      keep(k);
    }
    tile.finish(out, 0, i * tile.kWidth);
  }
}

template <class Operands, bool Paired, int Index = 0>
constexpr TileTable<Operands> make_table() noexcept {
  if constexpr (Index == kTileRows * kMaxTileVectors || (Paired && !kHasPairDot)) {
    return {};
  } else {
    constexpr int kRows = Index / kMaxTileVectors + 1;
    constexpr int kVectors = Index % kMaxTileVectors + 1;
    // Panels have one width, whatever the number of rows.
    constexpr int kLimit =
        kWidest[std::is_same_v<Operands, IndexedOperands> ? kRows - 1 : kTileRows - 1];
    TileTable<Operands> table = make_table<Operands, Paired, Index + 1>();
    if constexpr (kVectors <= kLimit)
      table[kRows - 1][kVectors - 1] = multiply<kRows, kVectors, Paired>;
    return table;
  }
}

}  // namespace

constinit const int kFloatLanes = kLanes;
constinit const GemmKernels kGemm{
    .widest = kWidest,
    .strided = {make_table<StridedOperands, false>(), make_table<StridedOperands, true>()},
    .listed = {make_table<ListedOperands, false>(), make_table<ListedOperands, true>()},
    .indexed = {make_table<IndexedOperands, false>(), make_table<IndexedOperands, true>()},
};

}  // namespace tilework::conv2d::TILEWORK_ISA
