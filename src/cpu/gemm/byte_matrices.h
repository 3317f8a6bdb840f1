// The right sides of products of 8-bit integers, packed for the register tiles.
//
// The packed form has the panels, [matrix][panel][word][column], and then the sum of each column.
//
// Without VNNI, x86 adds two products of a u8 and an i8 in 16 bits, which saturate only if the i8
// have one sign and their sizes add to more than 128. Few weights do. For those kernels, such pairs
// are trimmed to 128, and a list of corrections for each vector of columns adds the rest back.
#pragma once

#include <string>

#include "core/workspace.h"
#include "cpu/gemm/panel.h"

namespace tilework::cpu::gemm {

class ByteMatrices {
 public:
  ByteMatrices(const Kernel& kernel, int64_t matrices, int64_t depth, int64_t columns);

  const Kernel& kernel() const { return *kernel_; }
  int64_t panels() const { return ceil_div(columns_, kernel_->panel_width()); }  // of a matrix
  int64_t parts() const { return matrices_ * panels(); }
  Range columns_of(int64_t part) const {
    return piece(columns_, kernel_->panel_width(), part % panels());
  }
  int64_t bytes() const { return layout_.bytes(); }  // with room for any number of corrections
  std::string form() const;

  // The words of a row of `a` that are read. Any values may follow its depth.
  int64_t row_words() const { return round_up(words_, kCorrectionWindow / 4); }

  // Packing is fill() for each part, then link(), then trim() for each part. Parts may run on any
  // threads. source(matrix, column, put) calls put(k, value) for those of a column that are not 0.
  template <class Source>
  void fill(int64_t part, const Source& source, std::byte* packed) const;
  void link(std::byte* packed) const;
  void trim(int64_t part, std::byte* packed) const;

  // The exact sums of rows of `a` by one part, modulo 2^32, at a pitch of width_of(part). Both `a`
  // and `sums` have room for a multiple of kTileRows rows.
  void multiply(const Word* a, int64_t pitch, int64_t rows, const std::byte* packed, int64_t part,
                bool prefetches_next, float* sums) const;
  int64_t width_of(int64_t part) const { return round_up(columns_of(part).size(), kernel_->lanes); }
  const uint32_t* column_sums(const std::byte* packed, int64_t part) const {
    return column_sums_.in(packed) + first_column(part);
  }

 private:
  // Among those of all the matrices, each padded to whole vectors.
  int64_t first_column(int64_t part) const {
    return part / panels() * padded_columns_ + columns_of(part).begin;
  }
  int8_t* panel_in(std::byte* packed, int64_t part) const {
    return reinterpret_cast<int8_t*>(panels_.in(packed) + first_column(part) * words_);
  }
  int64_t record_words() const { return 2 * kernel_->lanes + 1; }
  void count_corrections(int64_t part, std::byte* packed) const;

  // Gives the number of records for one vector of a panel. With `records`, writes them and trims.
  int64_t correct_vector(int8_t* first, int64_t width, Word* records) const;

  const Kernel* kernel_;
  int64_t matrices_, words_, columns_, padded_columns_;
  Reservation layout_;
  Slot<Word> panels_, records_;
  Slot<uint32_t> column_sums_;
  Slot<int64_t> starts_;  // of each vector's records
};

template <class Source>
void ByteMatrices::fill(int64_t part, const Source& source, std::byte* packed) const {
  const Range columns = columns_of(part);
  const int64_t width = width_of(part);
  int8_t* const panel = panel_in(packed, part);
  std::fill_n(panel, 4 * words_ * width, 0);
  for (int64_t column = 0; column < width; ++column) {
    uint32_t sum = 0;
    const auto put = [&sum, width, to = panel + 4 * column](int64_t k, int8_t value) {
      to[(k & ~3) * width + (k & 3)] = value;
      sum += value;
    };
    if (column < columns.size()) source(part / panels(), columns.begin + column, put);
    column_sums_.in(packed)[first_column(part) + column] = sum;
  }
  count_corrections(part, packed);
}

}  // namespace tilework::cpu::gemm
