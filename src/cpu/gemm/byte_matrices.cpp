#include "cpu/gemm/byte_matrices.h"

#include "core/tensor.h"
#include "cpu/cost.h"

namespace tilework::cpu::gemm {

ByteMatrices::ByteMatrices(const Kernel& kernel, int64_t matrices, int64_t depth, int64_t columns)
    : kernel_(&kernel),
      matrices_(matrices),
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

void ByteMatrices::multiply(const ByteRows& a, const std::byte* packed, int64_t part,
                            bool prefetches_next, float* sums) const {
  const int64_t width = width_of(part);
  const Word* const words = panels_.in(packed) + first_column(part) * words_;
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
