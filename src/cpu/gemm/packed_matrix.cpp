#include "cpu/gemm/packed_matrix.h"

#include "core/workspace.h"

namespace tilework::cpu::gemm {
namespace {

constexpr int64_t kLongestChunk = 1024;  // keeps a block of a's rows in cache as well

// Where b's rows are contiguous, so many are read side by side across all the panels. A walk down
// one panel would take a few lines from each page, which no prefetcher follows.
constexpr int64_t kStripWords = 16;

}  // namespace

PackedMatrix::PackedMatrix(const MatrixProduct& product, const Machine& machine)
    : kernel_(&kernel_for(machine.isa, product.a_type(), product.depth)),
      copy_(copy_kernel(machine.isa, product.bytes())),
      type_(product.type),
      storage_(gemm::storage_type(*kernel_, type_)),
      strides_(product.b),
      columns_(product.columns),
      words_(product.depth / kernel_->depth_step) {
  // A panel's chunk takes an eighth of L2, or less where several are packed for each block.
  const int64_t fitting = machine.l2_bytes / (product.packed_b ? 8 : 16) / 4 / panel_width();
  const int64_t words = std::max<int64_t>(words_, 1);
  chunk_words_ = std::min(
      words, round_up(even_piece(words, std::min(fitting, kLongestChunk)), kernel_->lanes));
  chunks_ = ceil_div(words, chunk_words_);
  flags_ = saturating_product({width_of({0, columns_}), words_, size_of(storage_)});
  bytes_ = round_up(flags_ + (kernel_->may_underflow != nullptr ? parts() : 0), kCacheLine);
}

void PackedMatrix::pack(const std::byte* b, Range words, Range columns, Word* out,
                        int64_t panel_pitch) const {
  const int64_t step = kernel_->depth_step;
  const int64_t strip = strides_.column == size_of(type_) ? kStripWords : words.size();
  for (int64_t word = words.begin; word < words.end; word += strip) {
    const int64_t count = std::min(strip, words.end - word);
    Word* panel = out;
    for (int64_t first = columns.begin; first < columns.end;
         first += panel_width(), panel += panel_pitch) {
      const Range live{first, std::min(first + panel_width(), columns.end)};
      const int64_t width = width_of(live);
      Word* const to = panel + (word - words.begin) * width;
      if (live.size() < width) std::fill_n(to, count * width, Word{});
      kernel_->pack({.data = b + strides_.offset(word * step, first),
                     .type = type_,
                     .row_stride = strides_.row * step,
                     .column_stride = strides_.column,
                     .depth_stride = strides_.row},
                    count, live.size(), {to, width});
    }
  }
}

Upcoming PackedMatrix::plain(const std::byte* b, Range words, Range columns) const {
  const int64_t step = kernel_->depth_step;
  return Upcoming::of({b + strides_.offset(words.begin * step, columns.begin), type_, strides_.row,
                       strides_.column},
                      words.size() * step, columns.size());
}

void PackedMatrix::pack_part(const std::byte* b, int64_t part, std::byte* packed) const {
  const Range columns = piece(columns_, panel_width(), part / chunks_),
              words = chunk(part % chunks_);
  if (part == 0) {  // equal matrices are then equal in every byte
    const int64_t end = flags_ + (kernel_->may_underflow != nullptr ? parts() : 0);
    std::fill(packed + end, packed + bytes_, std::byte{0});
  }
  std::byte* stored = packed + offset(columns.begin, part % chunks_);
  if (storage_ != DataType::kF32) {
    const int64_t bytes = size_of(storage_), pitch = width_of(columns) * bytes;
    if (columns.size() < width_of(columns)) std::fill_n(stored, words.size() * pitch, std::byte{0});
    copy_({stored, pitch, bytes},
          {b + strides_.offset(words.begin, columns.begin), strides_.row, strides_.column},
          words.size(), columns.size());
    return;
  }
  Word* const out = reinterpret_cast<Word*>(stored);
  pack(b, words, columns, out, 0);
  if (kernel_->may_underflow == nullptr) return;
  packed[flags_ + part] =
      static_cast<std::byte>(kernel_->may_underflow(out, words.size() * width_of(columns)));
}

void PackedMatrix::unpack(const std::byte* packed, Range columns, std::byte* to,
                          MatrixStrides strides) const {
  const Range panel = piece(columns_, panel_width(), columns.begin / panel_width());
  const int64_t step = kernel_->depth_step, word_bytes = size_of(storage_);
  const int64_t pitch = width_of(panel) * word_bytes;
  const std::byte* from = find(packed, panel.begin, 0) + (columns.begin - panel.begin) * word_bytes;
  for (int64_t i = 0; i < step; ++i, from += size_of(type_), to += strides.row) {
    // The kernel is fastest where the columns that it writes are adjacent.
    if (strides.column == size_of(type_)) {
      copy_({to, step * strides.row, strides.column}, {from, pitch, word_bytes}, words_,
            columns.size());
    } else {
      copy_({to, strides.column, step * strides.row}, {from, word_bytes, pitch}, columns.size(),
            words_);
    }
  }
}

std::string PackedMatrix::form() const {
  return text("panels of ", panel_width(), " in vectors of ", kernel_->lanes, ", chunks of ",
              chunk_words_, " ", kernel_->name, " words stored as ", storage_);
}

int64_t PackedMatrix::offset(int64_t column, int64_t chunk) const {
  const int64_t width = width_of({column, std::min(column + panel_width(), columns_)});
  return (column * words_ + chunk * chunk_words_ * width) * size_of(storage_);
}

const std::byte* PackedMatrix::find(const std::byte* packed, int64_t column, int64_t chunk) const {
  return packed + offset(column, chunk);
}

}  // namespace tilework::cpu::gemm
