#include "cpu/gemm/byte_matrices.h"

#include <cstring>
#include <numeric>

#include "core/tensor.h"

namespace tilework::cpu::gemm {
namespace {

constexpr int64_t kWindowWords = kCorrectionWindow / 4;

// A lane of a record has two pairs, and each of a window's pairs needs one at most.
constexpr int64_t kMostRecords = kWindowWords;

// What the sum of two bytes has beyond 128 either way. With opposite signs that is never anything.
int excess_of(int first, int second) {
  return first + second - std::clamp(first + second, -128, 128);
}

}  // namespace

ByteMatrices::ByteMatrices(const Kernel& kernel, int64_t matrices, int64_t depth, int64_t columns)
    : kernel_(&kernel),
      matrices_(matrices),
      words_(ceil_div(depth, 4)),
      columns_(columns),
      padded_columns_(round_up(columns, kernel.lanes)) {
  panels_ = layout_.reserve<Word>({matrices, padded_columns_, words_});
  column_sums_ = layout_.reserve<uint32_t>({matrices, padded_columns_});
  if (kernel.correct == nullptr) return;
  const int64_t vectors = matrices * padded_columns_ / kernel.lanes;
  starts_ = layout_.reserve<int64_t>({vectors + 1});
  records_ = layout_.reserve<Word>(
      {vectors, ceil_div(words_, kWindowWords), kMostRecords, record_words()});
}

std::string ByteMatrices::form() const {
  return text(Shape{matrices_, words_, columns_}, " ", kernel_->name, " words in panels of ",
              kernel_->panel_width());
}

int64_t ByteMatrices::correct_vector(int8_t* first, int64_t width, Word* records) const {
  const int64_t lanes = kernel_->lanes;
  int64_t count = 0;
  for (int64_t start = 0; start < words_; start += kWindowWords) {
    const int64_t bytes = 4 * std::min(kWindowWords, words_ - start);
    const auto record = [&](int64_t index) {
      return reinterpret_cast<int8_t*>(records + (count + index) * record_words());
    };
    int64_t opened = 0;
    for (int64_t lane = 0; lane < lanes; ++lane) {
      int64_t place = 0;  // among the lane's bytes in this window's records
      for (int64_t k = 0, before = 0; k < bytes; k += 2) {
        int8_t* const pair = first + (4 * start + (k & ~3)) * width + 4 * lane + (k & 3);
        const int excess = excess_of(pair[0], pair[1]);
        if (excess == 0) continue;
        if (place % 2 == 1 && excess_of(static_cast<int>(before), excess) != 0) ++place;
        const bool opens = place / 4 == opened;
        opened += opens ? 1 : 0;
        if (opens && records != nullptr) {
          const auto offset = static_cast<int32_t>(start);
          std::memset(record(place / 4), 0, 8 * lanes);
          std::memcpy(record(place / 4) + 8 * lanes, &offset, sizeof offset);
        }
        if (records != nullptr) {
          int8_t* const position = record(place / 4) + 4 * lane + place % 4;
          position[0] = static_cast<int8_t>(k);
          position[4 * lanes] = static_cast<int8_t>(excess);
          pair[0] = static_cast<int8_t>(pair[0] - excess);
        }
        before = excess;
        ++place;
      }
    }
    count += opened;
  }
  return count;
}

void ByteMatrices::count_corrections(int64_t part, std::byte* packed) const {
  const int64_t lanes = kernel_->lanes, width = width_of(part);
  for (int64_t column = 0; kernel_->correct != nullptr && column < width; column += lanes) {
    starts_.in(packed)[(first_column(part) + column) / lanes + 1] =
        correct_vector(panel_in(packed, part) + 4 * column, width, nullptr);
  }
}

void ByteMatrices::link(std::byte* packed) const {
  if (kernel_->correct == nullptr) return;
  int64_t* const starts = starts_.in(packed);
  starts[0] = 0;
  std::partial_sum(starts, starts + matrices_ * padded_columns_ / kernel_->lanes + 1, starts);
}

void ByteMatrices::trim(int64_t part, std::byte* packed) const {
  const int64_t lanes = kernel_->lanes, width = width_of(part);
  for (int64_t column = 0; kernel_->correct != nullptr && column < width; column += lanes) {
    const int64_t start = starts_.in(packed)[(first_column(part) + column) / lanes];
    correct_vector(panel_in(packed, part) + 4 * column, width,
                   records_.in(packed) + start * record_words());
  }
}

void ByteMatrices::multiply(const Word* a, int64_t pitch, int64_t rows, const std::byte* packed,
                            int64_t part, bool prefetches_next, float* sums) const {
  const int64_t lanes = kernel_->lanes, first = first_column(part), width = width_of(part);
  const Word* const panel = panels_.in(packed) + first * words_;
  multiply_rows(*kernel_, a, pitch, rows, words_,
                {panel, width, prefetches_next ? panel + width * words_ : nullptr},
                {.data = sums, .pitch = width});
  for (int64_t column = 0; kernel_->correct != nullptr && column < width; column += lanes) {
    const int64_t* const starts = starts_.in(packed) + (first + column) / lanes;
    if (starts[1] == starts[0]) continue;
    kernel_->correct({records_.in(packed) + starts[0] * record_words(), starts[1] - starts[0], a,
                      pitch, rows, sums + column, width});
  }
}

}  // namespace tilework::cpu::gemm
