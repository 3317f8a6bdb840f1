// A weight whose values are codes of 4 or 8 bits, with a scale for each block of a column:
//
//   w[k][n] = (code[k][n] - zero_point[n][k / block_size]) * scale[n][k / block_size]
//
// Without zero points, unsigned codes are centred on 2^(bits - 1), and signed ones on 0.
#pragma once

#include <optional>

#include "core/error.h"
#include "core/matrix_product.h"

namespace tilework {

// Which two codes of 4 bits share a byte. The first is in its low bits.
enum class CodeOrder : uint8_t {
  kAlongDepth,    // k and k + 1
  kHalves,        // k and k + 16, as in GGUF
  kAlongColumns,  // n and n + 1
};

struct BlockFormat {
  // Of a matrix with a row for each of the weight's columns, and a column for each block.
  struct Terms {
    DataType type;
    MatrixStrides strides;
  };

  int64_t columns, depth;
  int64_t bits, block_size;
  bool is_signed = false;

  CodeOrder order = CodeOrder::kAlongDepth;
  int64_t stored_depth;  // codes in a column, with any padding
  int64_t pitch;         // bytes to the next column or, along the columns, to the next k
  int64_t gap = 0;       // bytes between blocks

  Terms scales;                      // floats
  std::optional<Terms> zero_points;  // u8, i8 or f32

  int64_t blocks() const { return ceil_div(depth, block_size); }
  int64_t centre() const { return int64_t{1} << (bits - 1); }
};

inline void check_block_sizes(int64_t bits, int64_t block_size) {
  require(bits == 4 || bits == 8, Status::kBadParam, "bits is ", bits, "; expected 4 or 8");
  require(block_size > 0 && block_size % 16 == 0 && block_size <= kSizeLimit, Status::kBadParam,
          "block_size is ", block_size, "; expected a positive multiple of 16");
}

}  // namespace tilework
