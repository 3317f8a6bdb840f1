// Moves matrices between a caller's tensors, of any float type and strides, and buffers of words.
// Every algorithm meets types and layouts here and nowhere else, so its arithmetic is written once.
//
// A matrix whose columns are adjacent moves row by row; one whose rows are adjacent goes through
// square transposes in registers; any other is gathered. A tail is a last whole vector that
// overlaps the one before it, wherever writing twice is harmless.
#include "cpu/simd/float_formats.h"
#include "ops/conv2d/cpu/kernels.h"

namespace tilework::conv2d::TILEWORK_ISA {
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

  TILEWORK_INLINE float* next() {
    float* const row = row_;
    row_ += to_.pitch;
    if (--left_ == 0) {
      row_ = to_.data += to_.period_pitch;
      left_ = to_.period;
    }
    return row;
  }

 private:
  Staging to_;
  float* row_;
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
void stage_long_rows(Source from, int64_t rows, int64_t columns, RowCursor to, Read read) {
  const int64_t last = columns - kLanes;
  for (int64_t row = 0; row < rows; ++row, from.data += from.row_stride) {
    float* const out = to.next();
    for (int64_t column = 0; column < last; column += kLanes) {
      store(out + column, read(from.data + column * from.column_stride));
    }
    store(out + last, read(from.data + last * from.column_stride));
  }
}

template <class Reader>
void stage_short_rows(Reader reader, Source from, int64_t rows, int64_t columns, RowCursor to) {
  for (int64_t row = 0; row < rows; ++row, from.data += from.row_stride) {
    const Floats words = from.column_stride == Reader::kBytes
                             ? reader.read(from.data, columns)
                             : reader.gather(from.data, from.column_stride, columns);
    store_bytes(to.next(), words, columns * 4);
  }
}

// One strip of kLanes columns, or of fewer if Narrow.
template <bool Narrow, class Reader>
void stage_transposed(Reader reader, Source from, int64_t rows, int64_t columns, RowCursor to) {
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

template <class Reader>
void stage_with(Reader reader, const Source& from, int64_t rows, int64_t columns,
                const Staging& to) {
  constexpr int64_t kBytes = Reader::kBytes;
  const int64_t stride = from.column_stride;
  const RowCursor cursor(to);
  if (stride != kBytes && from.row_stride == kBytes && rows > 2) {
    if (columns < kLanes) return stage_transposed<true>(reader, from, rows, columns, cursor);
    for (int64_t next = 0; next < columns; next += kLanes) {
      const int64_t column = std::min(next, columns - kLanes);
      Source strip = from;
      strip.data += column * stride;
      const Staging out{to.data + column, to.pitch, to.period, to.period_pitch};
      stage_transposed<false>(reader, strip, rows, kLanes, RowCursor(out));
    }
  } else if (columns < kLanes) {
    stage_short_rows(reader, from, rows, columns, cursor);
  } else if (stride == kBytes) {
    stage_long_rows(from, rows, columns, cursor, [=](auto* at) { return reader.read(at); });
  } else if (stride == 2 * kBytes) {
    stage_long_rows(from, rows, columns, cursor,
                    [=](auto* at) { return read_every<2>(reader, at); });
  } else if (stride == 4 * kBytes) {
    stage_long_rows(from, rows, columns, cursor,
                    [=](auto* at) { return read_every<4>(reader, at); });
  } else {
    stage_long_rows(from, rows, columns, cursor,
                    [=](auto* at) { return reader.gather(at, stride, kLanes); });
  }
}

void stage(const Source& from, int64_t rows, int64_t columns, const Staging& to) {
  if (rows <= 0 || columns <= 0) return;
  if constexpr (kHasPairDot) {
    if (from.paired && from.pair_stride == 2)
      return stage_with(F32Format{}, from, rows, columns, to);
    if (from.paired) return stage_with(PairReader{from.pair_stride}, from, rows, columns, to);
  }
  with_format(from.type, [&](auto format) { stage_with(format, from, rows, columns, to); });
}

// Finishes vectors that run along the columns of a Destination.
template <class Format>
class Finisher {
 public:
  explicit Finisher(const Destination& to)
      : to_(to), low_(broadcast(to.activation.low)), high_(broadcast(to.activation.high)) {}

  // True if whole vectors may be written with write_plain, and more than once.
  bool plain() const { return to_.residual == nullptr && to_.column_stride == Format::kBytes; }

  TILEWORK_INLINE void write_plain(Floats sums, int64_t row, int64_t column) const {
    Format::write(to_.y + row * to_.row_stride + column * Format::kBytes, clamp(sums));
  }

  TILEWORK_INLINE void write(Floats sums, int64_t row, int64_t column, int64_t count) const {
    if (to_.residual != nullptr) {
      const int64_t stride = to_.residual_column_stride;
      const std::byte* from = to_.residual + row * to_.residual_row_stride + column * stride;
      sums += stride != Format::kBytes ? Format::gather(from, stride, count)
              : count == kLanes        ? Format::read(from)
                                       : Format::read(from, count);
    }
    std::byte* y = to_.y + row * to_.row_stride + column * to_.column_stride;
    if (to_.column_stride != Format::kBytes) {
      Format::scatter(y, to_.column_stride, clamp(sums), count);
    } else if (count == kLanes) {
      Format::write(y, clamp(sums));
    } else {
      Format::write(y, clamp(sums), count);
    }
  }

 private:
  TILEWORK_INLINE Floats clamp(Floats v) const { return at_most(at_least(v, low_), high_); }

  Destination to_;
  Floats low_, high_;
};

template <class Format>
void finish_rows(const float* sums, int64_t pitch, int64_t rows, int64_t columns,
                 const Destination& to) {
  const Finisher<Format> out(to);
  if (out.plain() && columns >= kLanes) {
    const int64_t last = columns - kLanes;
    for (int64_t row = 0; row < rows; ++row, sums += pitch) {
      for (int64_t column = 0; column < last; column += kLanes) {
        out.write_plain(load(sums + column), row, column);
      }
      out.write_plain(load(sums + last), row, last);
    }
    return;
  }
  for (int64_t row = 0; row < rows; ++row, sums += pitch) {
    for (int64_t column = 0; column < columns; column += kLanes) {
      out.write(load(sums + column), row, column, std::min<int64_t>(kLanes, columns - column));
    }
  }
}

template <class Format>
void finish_transposed(const float* sums, int64_t pitch, int64_t rows, int64_t columns,
                       Destination to) {
  std::swap(to.row_stride, to.column_stride);
  std::swap(to.residual_row_stride, to.residual_column_stride);
  const Finisher<Format> out(to);
  for (int64_t column = 0; column < columns; column += kLanes) {
    const int64_t width = std::min<int64_t>(kLanes, columns - column);
    const bool plain = out.plain() && rows >= kLanes;
    for (int64_t next = 0; next < rows; next += kLanes) {
      Floats square[kLanes];
      if (plain) {
        const int64_t row = std::min(next, rows - kLanes);
        TILEWORK_UNROLL
        for (int i = 0; i < kLanes; ++i) square[i] = load(sums + (row + i) * pitch + column);
        transpose(square);
        TILEWORK_UNROLL
        for (int i = 0; i < kLanes; ++i) {
          if (i < width) out.write_plain(square[i], column + i, row);
        }
      } else {
        const int64_t height = std::min<int64_t>(kLanes, rows - next);
        TILEWORK_UNROLL
        for (int i = 0; i < kLanes; ++i) {
          square[i] = i < height ? load(sums + (next + i) * pitch + column) : Floats{};
        }
        transpose(square);
        alignas(kVectorBytes) float lines[kLanes][kLanes];
        TILEWORK_UNROLL
        for (int i = 0; i < kLanes; ++i) store(lines[i], square[i]);
#pragma GCC unroll 1
        for (int i = 0; i < width; ++i) out.write(load(lines[i]), column + i, next, height);
      }
    }
  }
}

void finish(const float* sums, int64_t pitch, int64_t rows, int64_t columns,
            const Destination& to) {
  with_format(to.type, [&]<class Format>(Format) {
    if (to.column_stride != Format::kBytes && to.row_stride == Format::kBytes) {
      finish_transposed<Format>(sums, pitch, rows, columns, to);
    } else {
      finish_rows<Format>(sums, pitch, rows, columns, to);
    }
  });
}

}  // namespace

constinit const StagingKernels kStaging{stage, finish};

}  // namespace tilework::conv2d::TILEWORK_ISA
