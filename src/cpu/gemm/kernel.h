// The descriptor of a matrix product's kernels: their types, register tile and depth step.
//
// Tiles compute on words of 32 bits, each `depth_step` adjacent operands of the reduction. The left
// side, `a`, is rows of words. The right side, `b`, is a panel: for each word of the reduction, a
// tile's width of columns. Pitches count words; strides of a caller's tensor count bytes.
#pragma once

#include <array>
#include <cstddef>

#include "core/data_type.h"
#include "core/epilogue.h"
#include "core/integer.h"
#include "cpu/dispatch.h"

namespace tilework::cpu::gemm {

using Word = float;  // only carries the bits, unless the operands are f32

// A matrix of words in a caller's tensor.
struct Source {
  const std::byte* data;
  DataType type;
  int64_t row_stride;
  int64_t column_stride;
  int64_t depth_stride = 0;  // between the operands within a word
};

// Row r of a packed matrix starts at data + r % period * pitch + r / period * period_pitch.
struct Staging {
  Word* data;
  int64_t pitch;
  int64_t period = kSizeLimit;
  int64_t period_pitch = 0;
};

// A matrix in y, and the same one in the residual.
struct Destination {
  std::byte* y;
  int64_t row_stride;
  int64_t column_stride;
  const std::byte* residual;  // may be null
  int64_t residual_row_stride;
  int64_t residual_column_stride;
  DataType type;
  Activation activation;
};

inline constexpr int64_t kTileRows = 6;
inline constexpr int kMaxTileVectors = 4;

// A register tile is the sum over k of a[row][k] * b[k][column]. The fields from `partial` to
// `activation` are applied to it in order, unless they are null, and then it is stored as f32. Sums
// of integers wrap, and are stored as they are.
struct TileOutput {
  float* data = nullptr;
  int64_t pitch = 0;
  const float* partial = nullptr;  // the sums over earlier parts of the reduction
  int64_t partial_pitch = 0;
  const float* scale = nullptr;  // only for strided tiles
  // For each row of an indexed tile, and each column of any other. A factor needs a bias.
  const float *factor = nullptr, *bias = nullptr;
  const float* residual = nullptr;
  int64_t residual_pitch = 0;
  const Activation* activation = nullptr;
  int64_t ahead = 0;  // if not 0, the tile this many words on is prefetched

  // Of each row's last vector, which lie beyond the data and the residual. It must be 0 unless the
  // kernel `masks_lanes`, and for an indexed tile.
  int64_t idle_lanes = 0;

  // The same output, `rows` down and `columns` across. The factor and the bias do not move.
  TileOutput shifted(int64_t rows, int64_t columns) const {
    TileOutput out = *this;
    out.data += rows * pitch + columns;
    if (partial != nullptr) out.partial += rows * partial_pitch + columns;
    if (residual != nullptr) out.residual += rows * residual_pitch + columns;
    return out;
  }
};

// A tile prefetches the next weights as it goes, `step` bytes for every kUnroll steps of its tiles.
// Plain weights come in runs: at the end of one, it skips the gap before the next.
struct Lookahead {
  uintptr_t next = 0;
  int64_t step = 0;
  uintptr_t run_end = UINTPTR_MAX;
  int64_t gap = 0, run_stride = 0;
};
inline constexpr int kUnroll = 4;

// Tiles whose rows of `a` lie at one pitch, and which come at fixed steps from each other.
struct StridedOperands {
  const Word* a = nullptr;
  int64_t a_pitch = 0;
  const Word* b = nullptr;  // a packed panel
  int64_t depth = 0;
  int64_t tiles = 0;
  int64_t a_step = 0, b_step = 0, row_step = 0, column_step = 0;
  Lookahead ahead;
};

// A tile whose rows of `a` lie anywhere. The reduction is a grid of runs of words, called taps, and
// the tile reads a rectangle of them.
struct ListedTile {
  int64_t first_row, rows;  // in the output
  Range tap_rows, tap_columns;
  std::array<int64_t, kTileRows> offsets;  // in `a`, of each row's first tap in that rectangle
};

struct ListedOperands {
  const ListedTile* tiles = nullptr;
  int64_t count = 0;
  const Word* a = nullptr;
  int64_t tap_row_step = 0, tap_column_step = 0;  // in `a`
  const Word* b = nullptr;                        // [tap row][tap column][word][column]
  int64_t tap_rows = 0, tap_columns = 0, words = 0;
  Lookahead ahead;
};

// Tiles side by side. Row k of b starts at b + offsets[k].
struct IndexedOperands {
  const Word* a = nullptr;
  int64_t a_pitch = 0;
  const Word* b = nullptr;
  const int64_t* offsets = nullptr;
  int64_t depth = 0;
  int64_t tiles = 0;
  Lookahead ahead;
};

template <class Operands>
using TileFunction = void (*)(const Operands&, const TileOutput&);
template <class Operands>  // [rows - 1][vectors - 1]
using TileTable = std::array<std::array<TileFunction<Operands>, kMaxTileVectors>, kTileRows>;

// Converts and writes exactly rows x columns words.
using PackFunction = void(const Source& from, int64_t rows, int64_t columns, const Staging& to);

// The end of the epilogue for sums that a tile could not store in y itself: adds the residual,
// applies the activation, rounds and stores. Reads the rows of `sums` in whole vectors.
using StoreFunction = void(const float* sums, int64_t pitch, int64_t rows, int64_t columns,
                           const Destination& to);

struct RecodedKernels;

struct Kernel {
  std::string_view name;
  DataType operand, sum;
  int64_t depth_step;                 // operands in a word
  int64_t lanes;                      // sums in a vector
  std::array<int, kTileRows> widest;  // the most vectors that a tile of 1 to kTileRows rows has
  PackFunction* pack;
  StoreFunction* store;
  TileTable<StridedOperands> strided;
  TileTable<ListedOperands> listed;
  TileTable<IndexedOperands> indexed;

  // Only where the tiles treat subnormal numbers as zero: whether any of `count` words holds an
  // operand so small that this could matter, and slower tiles for the same layout that do not.
  bool (*may_underflow)(const Word* words, int64_t count) = nullptr;
  const Kernel* without_underflow = nullptr;

  // In the place of the tiles, where the instruction for bytes saturates.
  const RecodedKernels* recoded = nullptr;

  bool masks_lanes = false;

  // The columns of a panel: the width of a tile of kTileRows rows.
  int64_t panel_width() const { return widest.back() * lanes; }
};

TILEWORK_DECLARE_PER_ISA(extern const Kernel kF32Kernel; extern const Kernel kBf16PairKernel;
                         extern const Kernel kByteKernel; extern const Kernel kByteDotKernel;
                         extern const Kernel kShortKernel;
                         extern const RecodedKernels kRecodedKernels;
                         PackFunction pack_f32, pack_bf16_pairs;
                         StoreFunction store_sums, store_bf16_sums;)

// Takes f32, f16 and bf16, which it widens as it packs them.
inline const Kernel& f32_kernel(Isa isa) { return TILEWORK_FOR_ISA(isa, kF32Kernel); }

// The fastest for a reduction that comes in runs of `depth` elements of that type.
inline const Kernel& kernel_for(Isa isa, DataType type, int64_t depth) {
  const bool pairs = type == DataType::kBF16 && isa == Isa::kAvx512Bf16 && depth % 2 == 0;
  return pairs ? TILEWORK_FOR_ISA(isa, kBf16PairKernel) : f32_kernel(isa);
}

constexpr bool has_byte_dot(Isa isa) {
  return isa == Isa::kAvx512Vnni || isa == Isa::kAvx512Bf16 || isa == Isa::kNeonDot;
}

// For 8-bit integers: `operand` is the type of `a`, and b is i8. They have only strided tiles.
inline const Kernel& byte_kernel(Isa isa) {
  return has_byte_dot(isa) ? TILEWORK_FOR_ISA(isa, kByteDotKernel)
                           : TILEWORK_FOR_ISA(isa, kByteKernel);
}

// For i16. It has strided tiles where byte_kernel() is recoded.
inline const Kernel& short_kernel(Isa isa) { return TILEWORK_FOR_ISA(isa, kShortKernel); }

// The type in which packed weights are stored. 16-bit values that the tiles would take as f32 stay
// as they are, and are widened a panel at a time.
inline DataType storage_type(const Kernel& kernel, DataType weights) {
  return kernel.operand == DataType::kF32 ? weights : DataType::kF32;
}

// Between words and stored weights, with the f32 kernel. The words are read in whole vectors.
inline void narrow(const Kernel& f32, const Word* words, int64_t count, DataType type,
                   std::byte* stored) {
  f32.store(words, 0, 1, count, {.y = stored, .column_stride = size_of(type), .type = type});
}
inline void widen(const Kernel& f32, const std::byte* stored, DataType type, int64_t count,
                  Word* words) {
  f32.pack({stored, type, 0, size_of(type)}, 1, count, {words, 0});
}

// The words of packed weights: where they lie if they are stored as words, and otherwise widened
// into `scratch`.
inline const Word* as_words(const Kernel& f32, const std::byte* stored, DataType type,
                            int64_t count, Word* scratch) {
  if (type == DataType::kF32) return reinterpret_cast<const Word*>(stored);
  widen(f32, stored, type, count, scratch);
  return scratch;
}

// A pitch of at least `words` at which consecutive rows fall in different cache sets.
constexpr int64_t unaliased_pitch(int64_t words) { return words % 128 == 0 ? words + 16 : words; }

// An odd number of cache lines: many rows at this pitch spread evenly over all the sets.
constexpr int64_t odd_lines(int64_t words) { return (ceil_div(words, 16) | 1) * 16; }

}  // namespace tilework::cpu::gemm
