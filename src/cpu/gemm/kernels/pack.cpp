// Packs matrices of any float type and strides into words, so that arithmetic is written once.
//
// A matrix whose columns are adjacent moves row by row; one whose rows are adjacent goes through
// square transposes in registers; any other is gathered. A tail is a last whole vector that
// overlaps the one before it, wherever writing twice is harmless.
#include "cpu/gemm/kernel.h"
#include "cpu/simd/float_formats.h"

namespace tilework::cpu::gemm::TILEWORK_ISA {
namespace {

using namespace tilework::TILEWORK_ISA;

// Reads words made of two bf16 values that lie `second` bytes apart.
struct PairReader {
  using Half = Format<DataType::kBF16>;
  [[maybe_unused]] static constexpr int64_t kBytes = 2;
  int64_t second;

  TILEWORK_INLINE static Floats join(Floats low, Floats high) {
    return as<Floats>(as<Words>(low) >> 16 | as<Words>(high));
  }
  template <class... Count>
  TILEWORK_INLINE Floats read(const std::byte* from, Count... count) const {
    return join(Half::read(from, count...), Half::read(from + second, count...));
  }
  TILEWORK_INLINE Floats gather(const std::byte* from, int64_t stride, int64_t count) const {
    return join(Half::gather(from, stride, count), Half::gather(from + second, stride, count));
  }
};

class RowCursor {
 public:
  explicit RowCursor(const Staging& to) : to_(to), row_(to.data), left_(to.period) {}

  TILEWORK_INLINE Word* next() {
    Word* const row = row_;
    row_ += to_.pitch;
    if (--left_ == 0) {
      row_ = to_.data += to_.period_pitch;
      left_ = to_.period;
    }
    return row;
  }

 private:
  Staging to_;
  Word* row_;
  int64_t left_;
};

// Every Step-th element, reading nothing beyond the last of them.
template <int Step, class Reader>
TILEWORK_INLINE Floats read_every(Reader reader, const std::byte* from) {
  if constexpr (Step == 1) {
    return reader.read(from);
  } else {
    const std::byte* upper = from + (kLanes - 1) * (Step / 2) * Reader::kBytes;
    return every_other(read_every<Step / 2>(reader, from), read_every<Step / 2>(reader, upper));
  }
}

// Needs columns >= kLanes.
template <class Read>
void pack_long_rows(Source from, int64_t rows, int64_t columns, RowCursor to, Read read) {
  const int64_t last = columns - kLanes;
  for (int64_t row = 0; row < rows; ++row, from.data += from.row_stride) {
    Word* const out = to.next();
    for (int64_t column = 0; column < last; column += kLanes) {
      store(out + column, read(from.data + column * from.column_stride));
    }
    store(out + last, read(from.data + last * from.column_stride));
  }
}

template <class Reader>
void pack_short_rows(Reader reader, Source from, int64_t rows, int64_t columns, RowCursor to) {
  for (int64_t row = 0; row < rows; ++row, from.data += from.row_stride) {
    const Floats words = from.column_stride == Reader::kBytes
                             ? reader.read(from.data, columns)
                             : reader.gather(from.data, from.column_stride, columns);
    store_bytes(to.next(), words, columns * 4);
  }
}

// One strip of kLanes columns, or of fewer if Narrow.
template <bool Narrow, class Reader>
void pack_transposed(Reader reader, Source from, int64_t rows, int64_t columns, RowCursor to) {
  // Loads a square at `row` and stores its rows from `first` up to `last`.
  const auto move = [&](int64_t row, int64_t first, int64_t last,
                        auto... count) __attribute__((always_inline)) {
    Floats square[kLanes];
    const std::byte* column = from.data + row * Reader::kBytes;
    TILEWORK_UNROLL
    for (int i = 0; i < kLanes; ++i, column += from.column_stride) {
      square[i] = !Narrow || i < columns ? reader.read(column, count...) : Floats{};
    }
    transpose(square);
    TILEWORK_UNROLL
    for (int i = 0; i < kLanes; ++i) {
      if (i < first || i >= last) continue;
      if constexpr (Narrow) {
        store_bytes(to.next(), square[i], columns * 4);
      } else {
        store(to.next(), square[i]);
      }
    }
  };
  if (rows < kLanes) return move(0, 0, rows, rows);
  int64_t row = 0;
  for (; row + kLanes <= rows; row += kLanes) move(row, 0, kLanes);
  if (row < rows) move(rows - kLanes, kLanes - (rows - row), kLanes);
}

// Three columns, such as an image's colours, into rows without gaps. Needs rows >= kLanes.
template <class Reader>
void interleave(Reader reader, Source from, int64_t rows, Word* to) {
  for (int64_t next = 0; next < rows; next += kLanes) {
    const int64_t row = std::min(next, rows - kLanes);
    const std::byte* const first = from.data + row * Reader::kBytes;
    store_interleaved(to + 3 * row, reader.read(first), reader.read(first + from.column_stride),
                      reader.read(first + 2 * from.column_stride));
  }
}

template <class Reader>
void pack_with(Reader reader, const Source& from, int64_t rows, int64_t columns,
               const Staging& to) {
  if (rows <= 0 || columns <= 0) return;
  constexpr int64_t kBytes = Reader::kBytes;
  const int64_t stride = from.column_stride;
  const RowCursor cursor(to);
  if (stride != kBytes && from.row_stride == kBytes && rows > 2) {
    if (const int64_t run = std::min(rows, to.period);
        columns == 3 && to.pitch == 3 && run >= kLanes && rows % run == 0) {
      Source part = from;
      for (int64_t i = 0; i * run < rows; ++i, part.data += run * kBytes)
        interleave(reader, part, run, to.data + i * to.period_pitch);
      return;
    }
    if (columns < kLanes) return pack_transposed<true>(reader, from, rows, columns, cursor);
    for (int64_t next = 0; next < columns; next += kLanes) {
      const int64_t column = std::min(next, columns - kLanes);
      Source strip = from;
      strip.data += column * stride;
      const Staging out{to.data + column, to.pitch, to.period, to.period_pitch};
      pack_transposed<false>(reader, strip, rows, kLanes, RowCursor(out));
    }
  } else if (columns < kLanes) {
    pack_short_rows(reader, from, rows, columns, cursor);
  } else if (stride == kBytes) {
    pack_long_rows(from, rows, columns, cursor, [=](auto* at) { return reader.read(at); });
  } else if (stride == 2 * kBytes) {
    pack_long_rows(from, rows, columns, cursor,
                   [=](auto* at) { return read_every<2>(reader, at); });
  } else if (stride == 4 * kBytes) {
    pack_long_rows(from, rows, columns, cursor,
                   [=](auto* at) { return read_every<4>(reader, at); });
  } else {
    pack_long_rows(from, rows, columns, cursor,
                   [=](auto* at) { return reader.gather(at, stride, kLanes); });
  }
}

}  // namespace

void pack_f32(const Source& from, int64_t rows, int64_t columns, const Staging& to) {
  with_format(from.type, [&](auto format) { pack_with(format, from, rows, columns, to); });
}

void pack_bf16_pairs(const Source& from, int64_t rows, int64_t columns, const Staging& to) {
  if constexpr (kHasPairDot) {
    if (from.depth_stride == 2) return pack_with(F32Format{}, from, rows, columns, to);
    pack_with(PairReader{from.depth_stride}, from, rows, columns, to);
  }
}

}  // namespace tilework::cpu::gemm::TILEWORK_ISA
