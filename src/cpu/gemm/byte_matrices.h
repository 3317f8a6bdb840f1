// The right sides of products of 8-bit integers, packed for the register tiles.
//
// The packed form has the panels, [matrix][panel][word][column], and then the sum of each column.
#pragma once

#include <string>

#include "core/matrix_product.h"
#include "core/workspace.h"
#include "cpu/gemm/recoded.h"

namespace tilework::cpu::gemm {

class ByteMatrices {
 public:
  ByteMatrices(const Kernel& kernel, int64_t matrices, int64_t depth, int64_t columns);

  int64_t panels() const { return ceil_div(columns_, kernel_->panel_width()); }  // of a matrix
  int64_t parts() const { return matrices_ * panels(); }
  Range columns_of(int64_t part) const {
    return piece(columns_, kernel_->panel_width(), part % panels());
  }
  int64_t bytes() const { return layout_.bytes(); }
  std::string form() const;

  // Parts may be packed on any threads. source(matrix, column, put) calls put(k, value) for the
  // values of a column that are not 0.
  template <class Source>
  void pack(int64_t part, const Source& source, std::byte* packed) const;

  // The same, faster, where the part's columns or its rows have adjacent bytes. `data` is the
  // part's first value, and each byte is XORed with `flip` to make an i8.
  void pack_matrix(int64_t part, const std::byte* data, MatrixStrides strides, uint8_t flip,
                   std::byte* packed) const;

  // The inverse of pack(). sink(matrix, column, get) is called for each of the part's columns, and
  // get(k) gives that value of it.
  template <class Sink>
  void unpack(int64_t part, const std::byte* packed, const Sink& sink) const;

  // The exact sums of rows from a Recoder by one part, modulo 2^32, at a pitch of width_of(part).
  void multiply(const ByteRows& a, const std::byte* packed, int64_t part, bool prefetches_next,
                float* sums) const;
  int64_t width_of(int64_t part) const { return round_up(columns_of(part).size(), kernel_->lanes); }
  const Word* panel(const std::byte* packed, int64_t part) const {
    return panels_.in(packed) + first_column(part) * words_;
  }
  const uint32_t* column_sums(const std::byte* packed, int64_t part) const {
    return column_sums_.in(packed) + first_column(part);
  }

 private:
  // Among those of all the matrices, each padded to whole vectors.
  int64_t first_column(int64_t part) const {
    return part / panels() * padded_columns_ + columns_of(part).begin;
  }

  int64_t panel_offset(int64_t part) const {  // in bytes
    return panels_.offset + 4 * first_column(part) * words_;
  }

  // What the kernel needs added to each value.
  uint8_t bias() const { return kernel_->recoded != nullptr ? 128 : 0; }

  // Sessions share packed forms that are equal, so the bytes between the arrays must be too.
  void zero_gaps(std::byte* packed) const;

  const Kernel* kernel_;
  int64_t matrices_, depth_, words_, columns_, padded_columns_;
  Reservation layout_;
  Slot<Word> panels_;
  Slot<uint32_t> column_sums_;
};

// Gives blocks of the left side the form that a kernel takes. Most kernels take them as they are.
class Recoder {
 public:
  Recoder() = default;

  // For up to `rows` at a time, which will then meet that many columns.
  Recoder(const Kernel& kernel, int64_t depth, int64_t rows, int64_t columns, Reservation& scratch);

  ByteRows operator()(const ByteRows& rows, std::byte* scratch) const;

 private:
  const RecodedKernels* kernels_ = nullptr;
  int64_t depth_ = 0, pitch_ = 0;
  double allowance_ = 0;
  Slot<Word> words_;
  Slot<uint32_t> starts_;
  Slot<Excess> excess_;
};

template <class Source>
void ByteMatrices::pack(int64_t part, const Source& source, std::byte* packed) const {
  const Range columns = columns_of(part);
  const int64_t width = width_of(part);
  auto* const panel = reinterpret_cast<uint8_t*>(packed + panel_offset(part));
  const uint8_t offset = bias();
  std::fill_n(panel, 4 * words_ * width, offset);
  for (int64_t column = 0; column < width; ++column) {
    uint32_t sum = 0;
    const auto put = [&sum, width, offset, to = panel + 4 * column](int64_t k, int8_t value) {
      to[(k & ~3) * width + (k & 3)] = static_cast<uint8_t>(value + offset);
      sum += value;
    };
    if (column < columns.size()) source(part / panels(), columns.begin + column, put);
    column_sums_.in(packed)[first_column(part) + column] = sum;
  }
  if (part == 0) zero_gaps(packed);
}

template <class Sink>
void ByteMatrices::unpack(int64_t part, const std::byte* packed, const Sink& sink) const {
  const Range columns = columns_of(part);
  const auto* from = reinterpret_cast<const uint8_t*>(packed + panel_offset(part));
  for (int64_t column = columns.begin; column < columns.end; ++column, from += 4) {
    sink(part / panels(), column, [from, width = width_of(part), offset = bias()](int64_t k) {
      return static_cast<int8_t>(from[(k & ~3) * width + (k & 3)] - offset);
    });
  }
}

}  // namespace tilework::cpu::gemm
