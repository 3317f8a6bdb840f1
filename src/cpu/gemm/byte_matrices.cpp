#include "cpu/gemm/byte_matrices.h"

#include <cstring>

#include "core/tensor.h"
#include "cpu/cost.h"

namespace tilework::cpu::gemm {

ByteMatrices::ByteMatrices(const Kernel& kernel, int64_t matrices, int64_t depth, int64_t columns)
    : kernel_(&kernel),
      matrices_(matrices),
      depth_(depth),
      words_(round_up(ceil_div(depth, 4), kernel.recoded != nullptr ? 2 : 1)),
      columns_(columns),
      padded_columns_(round_up(columns, kernel.lanes)) {
  panels_ = layout_.reserve<Word>({matrices, padded_columns_, words_});
  column_sums_ = layout_.reserve<uint32_t>({matrices, padded_columns_});
}

std::string ByteMatrices::form() const {
  return text(Shape{matrices_, words_, columns_}, " ", kernel_->name, " words in panels of ",
              kernel_->panel_width());
}

void ByteMatrices::pack_matrix(int64_t part, const std::byte* data, MatrixStrides strides,
                               uint8_t flip, std::byte* packed) const {
  constexpr uint32_t kEachByte = 0x01010101, kEvenBytes = 0x00ff00ff;
  const int64_t columns = columns_of(part).size(), width = width_of(part);
  const auto* from = reinterpret_cast<const uint8_t*>(data);
  std::byte* to = packed + panel_offset(part);
  // One row of words is gathered as u8, 128 above its values, which makes them easy to add up.
  const uint32_t to_unsigned = (flip ^ 128) * kEachByte, to_kernel = (bias() ^ 128) * kEachByte;
  std::array<uint32_t, size_t{kMaxTileVectors} * 16> row{}, sums{};
  for (int64_t k = 0; k < 4 * words_; k += 4, to += 4 * width) {
    const int64_t step = strides.row, count = std::clamp<int64_t>(depth_ - k, 0, 4);
    const uint8_t* const first = count > 0 ? from + k * step : from;
    const int64_t whole = count == 4 ? columns : 0;
    if (step == 1) {
      for (int64_t c = 0; c < whole; ++c) std::memcpy(&row[c], first + c * strides.column, 4);
    } else {
      for (int64_t c = 0; c < whole; ++c) {
        row[c] = first[c] | first[step + c] << 8 | first[2 * step + c] << 16 |
                 uint32_t{first[3 * step + c]} << 24;
      }
    }
    for (int64_t c = whole; c < width; ++c) {
      row[c] = flip * kEachByte;
      for (int64_t i = 0; c < columns && i < count; ++i)
        row[c] ^= static_cast<uint32_t>(first[strides.offset(i, c)] ^ flip) << 8 * i;
    }
    for (int64_t c = 0; c < width; ++c) {
      const uint32_t word = row[c] ^ to_unsigned;
      const uint32_t pairs = (word & kEvenBytes) + (word >> 8 & kEvenBytes);
      sums[c] += (pairs & 0xffff) + (pairs >> 16) - 4 * 128;
      row[c] = word ^ to_kernel;
    }
    std::memcpy(to, row.data(), 4 * width);
  }
  std::copy_n(sums.begin(), width, column_sums_.in(packed) + first_column(part));
  if (part == 0) zero_gaps(packed);
}

void ByteMatrices::zero_gaps(std::byte* packed) const {
  const int64_t row_bytes = 4 * matrices_ * padded_columns_;
  std::fill(packed + panels_.offset + row_bytes * words_, packed + column_sums_.offset,
            std::byte{0});
  std::fill(packed + column_sums_.offset + row_bytes, packed + bytes(), std::byte{0});
}

void ByteMatrices::multiply(const ByteRows& a, const std::byte* packed, int64_t part,
                            bool prefetches_next, float* sums) const {
  const int64_t width = width_of(part);
  const Word* const words = this->panel(packed, part);
  const Panel panel{
      words, width, {prefetches_next ? words + width * words_ : nullptr, width * words_ * 4}};
  if (kernel_->recoded != nullptr) return kernel_->recoded->multiply(a, words_, panel, sums);
  multiply_rows(*kernel_, a.words, a.pitch, a.count, words_, panel, {.data = sums, .pitch = width});
}

Recoder::Recoder(const Kernel& kernel, int64_t depth, int64_t rows, int64_t columns,
                 Reservation& scratch)
    : kernels_(kernel.recoded), depth_(depth) {
  if (kernels_ == nullptr) return;
  // Cycles: what a trimmed word saves on each vector, and what an excess costs there and to list.
  constexpr double kSaved = 0.55, kMultiplied = 1.5, kListed = 12;
  const int64_t words = ceil_div(depth, 4), vectors = ceil_div(columns, kernel.lanes);
  allowance_ =
      cost::product(words, vectors, kSaved) / (cost::product(vectors, kMultiplied) + kListed);
  pitch_ = unaliased_pitch(2 * round_up(words, kernel.lanes));
  words_ = scratch.reserve<Word>({rows, pitch_});
  starts_ = scratch.reserve<uint32_t>({rows});
  const auto allowed = static_cast<int64_t>(cost::product(allowance_, rows + Recoding::kSpareRows));
  excess_ = scratch.reserve<Excess>({allowed + Excess::kMostPerWord * words});
}

ByteRows Recoder::operator()(const ByteRows& rows, std::byte* scratch) const {
  if (kernels_ == nullptr) return rows;
  return kernels_->recode(rows, {depth_, allowance_, words_.in(scratch), pitch_,
                                 starts_.in(scratch), excess_.in(scratch)});
}

}  // namespace tilework::cpu::gemm
