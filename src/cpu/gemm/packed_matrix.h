// The right side of a product, cut for the register tiles.
//
// A panel is a tile's width of columns, zero-filled to whole vectors. The reduction is cut into
// chunks, short enough that a panel's chunk stays in cache while the rows pass it. Both cuts depend
// on b alone, so a row of y has the same bits whichever other rows there are.
//
// A packed matrix is [panel][word][column] in storage_type(), and then, if the kernel has
// may_underflow(), a byte for each panel's chunk that tells whether it holds there.
#pragma once

#include <string>

#include "core/matrix_product.h"
#include "cpu/copy.h"
#include "cpu/gemm/panel.h"

namespace tilework::cpu::gemm {

class PackedMatrix {
 public:
  PackedMatrix(const MatrixProduct& product, const Machine& machine);

  const Kernel& kernel() const { return *kernel_; }
  int64_t words() const { return words_; }
  int64_t chunk_words() const { return chunk_words_; }
  int64_t chunks() const { return chunks_; }  // at least one, even of no words
  Range chunk(int64_t index) const { return piece(words_, chunk_words_, index); }
  int64_t panel_width() const { return kernel_->panel_width(); }
  int64_t width_of(Range columns) const { return round_up(columns.size(), kernel_->lanes); }

  // Packs the panels of `columns`, which begins one, `panel_pitch` words apart.
  void pack(const std::byte* b, Range words, Range columns, Word* out, int64_t panel_pitch) const;

  // What pack() would read.
  Upcoming plain(const std::byte* b, Range words, Range columns) const;

  // The whole matrix is packed in parts that may run on any threads.
  int64_t bytes() const { return bytes_; }
  DataType storage_type() const { return storage_; }
  int64_t parts() const { return ceil_div(columns_, panel_width()) * chunks_; }
  void pack_part(const std::byte* b, int64_t part, std::byte* packed) const;
  std::string form() const;

  // Copies those columns of a packed matrix, which lie in one panel, to `to`, bit for bit. The
  // first of them becomes column 0 there.
  void unpack(const std::byte* packed, Range columns, std::byte* to, MatrixStrides strides) const;

  // Of the panel that begins at `column`. The second needs a kernel that has may_underflow().
  const std::byte* find(const std::byte* packed, int64_t column, int64_t chunk) const;
  bool may_underflow(const std::byte* packed, int64_t column, int64_t chunk) const {
    return packed[flags_ + column / panel_width() * chunks_ + chunk] != std::byte{0};
  }

 private:
  int64_t offset(int64_t column, int64_t chunk) const;

  const Kernel* kernel_;
  CopyKernel copy_;  // of elements of b
  DataType type_, storage_;
  MatrixStrides strides_;
  int64_t columns_, words_, chunk_words_, chunks_;
  int64_t flags_, bytes_;
};

}  // namespace tilework::cpu::gemm
