// The descriptor of the kernels that multiply by weights of 4 or 8 bits in blocks.
//
// A panel is one vector of columns, so no sum ever crosses lanes. The reduction goes by groups of
// up to 32 values, which never straddle a block. A group's sum is scaled and added to an f32 total,
// in order. So a row of y has the same bits in any tile, whichever other rows there are.
#pragma once

#include "cpu/gemm/kernel.h"

namespace tilework::cpu::gemm {

inline constexpr int64_t kLargestGroup = 32;
inline constexpr int64_t kMostStreams = 4;  // panels that a tile reads side by side

// The three parts of a packed weight, from some panel on. Codes are unsigned, and are [panel][word]
// [lane]: a word has 8 or 4 of a column's, from the low bits up. The others are
// [panel][block][lane].
struct BlockPanels {
  const std::byte *codes, *scales, *zero_points;  // the last may be null
  int64_t panel_bytes;                            // of codes
  int64_t blocks, groups, groups_per_block, group_size;
  DataType scale_type;
  bool has_float_zeros;  // or else u8
  float zero_offset;     // is added to the stored zero points
};

// sums[row][panel][lane] becomes the product of a tile's rows and so many panels.
struct BlockOperands {
  const std::byte* rows;  // [group][row], as prepare() writes them
  BlockPanels b;
  int64_t panels;
  float* sums;
  int64_t pitch;
};

// y = activation(sum + bias + residual) * factor. Rows are contiguous, and all have one type.
struct BlockOutput {
  std::byte* y;
  const std::byte *bias, *residual, *factor;  // each may be null
  int64_t y_stride, residual_stride, factor_stride;
  DataType type;
  Activation activation;
};

struct BlockKernel {
  std::string_view name;
  int64_t lanes, most_rows;
  int64_t group_bytes;  // of a prepared group of one row

  // Converts a row of whole groups, and writes them `stride` bytes apart.
  void (*prepare)(const float* row, int64_t groups, int64_t group_size, std::byte* to,
                  int64_t stride);
  std::array<void (*)(const BlockOperands&), kTileRows> multiply;  // [rows - 1]

  // Overwrites the sums, whose rows start a vector.
  void (*finish)(float* sums, int64_t pitch, int64_t rows, int64_t columns, const BlockOutput& to);

  // Unless it is null, the tiles take panels that this has widened to f32 for all of them.
  BlockPanels (*expand)(const BlockPanels& b, int64_t panels, float* to) = nullptr;
};

// What the left side is multiplied as. Bytes have a scale for each group of each row. The two kinds
// of floats give the same bits.
enum class BlockRows : uint8_t { kFloats, kManyFloats, kBytes, kBytesByDot };

TILEWORK_DECLARE_PER_ISA(const BlockKernel& block_kernel(BlockRows rows, int64_t bits);)

inline constexpr int64_t kRowsWorthExpanding = 24;

inline const BlockKernel& block_kernel(Isa isa, int64_t rows, bool int8_rows, int64_t bits) {
  const BlockRows bytes = has_byte_dot(isa) ? BlockRows::kBytesByDot : BlockRows::kBytes;
  const BlockRows floats = rows < kRowsWorthExpanding ? BlockRows::kFloats : BlockRows::kManyFloats;
  return TILEWORK_FOR_ISA(isa, block_kernel)(int8_rows ? bytes : floats, bits);
}

}  // namespace tilework::cpu::gemm
