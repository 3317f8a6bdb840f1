// Register tiles of a matrix product: Rows scalars of `a` are broadcast against Vectors vectors of
// `b` at each step of the reduction.
//
// Six rows by two vectors fill 16 registers and six by four fill 32. Either has the ten or so
// independent sums that hide the latency of two FMA units, at under one load for each FMA, and
// leaves a general register for each row's pointer.
#include "cpu/simd/simd.h"
#include "ops/conv2d/cpu/kernels.h"

namespace tilework::conv2d::TILEWORK_ISA {
namespace {

using namespace tilework::TILEWORK_ISA;

constexpr std::array<int, kTileRows> kWidest =
    kRegisters == 32 ? std::array{4, 4, 4, 4, 4, 4} : std::array{4, 4, 3, 3, 2, 2};

template <int Rows, int Vectors, bool Paired>
struct Tile {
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
          sums[row][v] = multiply_add(scalar, columns[v], sums[row][v]);
        }
      }
    }
  }

  TILEWORK_INLINE void add(const float* terms, int64_t pitch) {
    if (terms == nullptr) return;
    each([=](Floats& sum, int64_t row, int64_t column) {
      sum += load(terms + row * pitch + column);
    });
  }

  TILEWORK_INLINE void finish(const TileOutput& out) {
    add(out.column_bias, 0);
    if (const float* bias = out.row_bias) {
      each([=](Floats& sum, int64_t row, int64_t) { sum += broadcast(bias[row]); });
    }
    add(out.partial, out.partial_pitch);
    add(out.residual, out.residual_pitch);
    if (out.activation != nullptr) {
      const Floats low = broadcast(out.activation->low);
      const Floats high = broadcast(out.activation->high);
      each([=](Floats& sum, int64_t, int64_t) { sum = at_most(at_least(sum, low), high); });
    }
    float* const data = out.data;
    const int64_t pitch = out.pitch;
    each(
        [=](Floats& sum, int64_t row, int64_t column) { store(data + row * pitch + column, sum); });
  }
};

constexpr int kUnroll = 4;

template <int Rows, int Vectors, bool Paired>
[[gnu::flatten]] void multiply(const PanelOperands& in, const TileOutput& out) {
  constexpr int64_t kWidth = int64_t{Vectors} * kLanes;
  constexpr int kLineWords = 16;
  Tile<Rows, Vectors, Paired> tile;
  const float* ahead = in.ahead;
  for (int64_t outer = 0; outer < in.outer; ++outer) {
    const float* b = in.b + outer * in.b_outer_step;
    for (int64_t inner = 0; inner < in.inner; ++inner) {
      const int64_t offset = outer * in.a_outer_step + inner * in.a_inner_step;
      const float* a[Rows];
      TILEWORK_UNROLL
      for (int row = 0; row < Rows; ++row) a[row] = in.a[row] + offset;
      int64_t k = 0;
      for (; k + kUnroll <= in.depth; k += kUnroll, b += kUnroll * kWidth, ahead += kWidth) {
        TILEWORK_UNROLL
        for (int word = 0; word < kWidth; word += kLineWords)
          __builtin_prefetch(ahead + word, 0, 2);
        TILEWORK_UNROLL
        for (int u = 0; u < kUnroll; ++u) tile.step(a, k + u, b + u * kWidth);
      }
#pragma GCC unroll 1
      for (; k < in.depth; ++k, b += kWidth) tile.step(a, k, b);
    }
  }
  tile.finish(out);
}

template <int Rows, int Vectors, bool Paired>
[[gnu::flatten]] void multiply(const IndexedOperands& in, const TileOutput& out) {
  Tile<Rows, Vectors, Paired> tile;
  const float* a[Rows];
  TILEWORK_UNROLL
  for (int row = 0; row < Rows; ++row) a[row] = in.a + row * in.a_pitch;
#pragma GCC unroll 2
  for (int64_t k = 0; k < in.depth; ++k) tile.step(a, k, in.b + in.offsets[k]);
  tile.finish(out);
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
        kWidest[std::is_same_v<Operands, PanelOperands> ? kTileRows - 1 : kRows - 1];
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
    .panel = {make_table<PanelOperands, false>(), make_table<PanelOperands, true>()},
    .indexed = {make_table<IndexedOperands, false>(), make_table<IndexedOperands, true>()},
};

}  // namespace tilework::conv2d::TILEWORK_ISA
