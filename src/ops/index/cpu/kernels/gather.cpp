// Gathers are bound by the latency of memory that no hardware prefetcher can foresee, so both
// kernels fetch ahead: the rows that the next indices name, or the next row that all indices read.
#include <algorithm>
#include <array>

#include "core/integer.h"
#include "cpu/simd/simd.h"
#include "ops/index/cpu/gather_kernels.h"

namespace tilework::gather::TILEWORK_ISA {
namespace {

using namespace tilework::TILEWORK_ISA;

constexpr int64_t kLine = 64;

TILEWORK_INLINE void copy_row(std::byte* to, const std::byte* from, int64_t bytes,
                              const std::byte* ahead, bool streams) {
  int64_t done = 0;
  if (streams) {
    done = -reinterpret_cast<intptr_t>(to) & (kLine - 1);
    copy_short<kLine / 2>(to, from, done);
  }
  for (; done + kLine <= bytes; done += kLine) {
    __builtin_prefetch(ahead + done);
    TILEWORK_UNROLL
    for (int64_t at = done; at < done + kLine; at += kVectorBytes) {
      const auto value = load<Bytes>(from + at);
      streams ? stream(to + at, value) : store(to + at, value);
    }
  }
  __builtin_prefetch(ahead + bytes - 1);
  copy_short<kLine / 2>(to + done, from + done, bytes - done);
}

void by_row(const Work& arguments) {
  const Work work = arguments;
  const int64_t distance = std::clamp<int64_t>(2048 / work.columns, 1, 16);
  const bool streams = work.stream && work.columns >= 8 * kLine;
  for (int64_t row = 0; row < work.rows; ++row) {
    const std::byte* ahead = work.data + work.offsets[std::min(row + distance, work.rows - 1)];
    copy_row(work.dst + row * work.row_stride, work.data + work.offsets[row], work.columns, ahead,
             streams);
  }
}

template <class T>
void pick_elements(const Work& work, int64_t row, int64_t first_column) {
  const std::byte* data = work.data + row * work.data_stride;
  std::byte* const to = work.dst + row * work.row_stride;
  for (int64_t column = first_column; column < work.columns; ++column) {
    store(to + column * work.column_stride, load<T>(data + work.offsets[column]));
  }
}

// A picker takes kRows rows at a time, and writes their first columns() at `to`.

// Assembles 16 bytes of each row at a time, since stores are scarcer than loads.
template <class T>
class ElementPicker {
 public:
  static constexpr int64_t kRows = 4;  // which share the loads of the offsets

  explicit ElementPicker(const Work& work)
      : columns_(work.column_stride == sizeof(T) ? work.columns / kCount * kCount : 0) {
    if (columns_ > 0 && work.has_dense_rows)
      prefetch_step_ = kRows * work.data_stride * kCount / (2 * columns_) + 1;
  }

  int64_t columns() const { return columns_; }

  TILEWORK_INLINE void pick(const Work& work, const std::byte* data, std::byte* to,
                            int64_t pitch) const {
    const std::byte* ahead = data + kRows * work.data_stride;
    for (int64_t column = 0; column < columns_;
         column += kCount, to += 16, ahead += 2 * prefetch_step_) {
      __builtin_prefetch(ahead);
      __builtin_prefetch(ahead + prefetch_step_);
      [&]<size_t... Lane>(std::index_sequence<Lane...>) {
        const std::array offsets{work.offsets[column + Lane]...};
        TILEWORK_UNROLL
        for (int64_t row = 0; row < kRows; ++row) {
          const std::byte* from = data + row * work.data_stride;
          store(to + row * pitch, Vector<T, kCount>{load<T>(from + offsets[Lane])...});
        }
      }(std::make_index_sequence<kCount>());
    }
  }

 private:
  static constexpr int64_t kCount = 16 / sizeof(T);

  int64_t columns_, prefetch_step_ = 0;
};

// Interleaves half of each 16 bytes of two vectors.
template <class T, size_t Half>
constexpr size_t zip_near(size_t lane) {
  constexpr size_t kCount = 16 / sizeof(T);
  return lane / kCount * kCount + Half * kCount / 2 + lane % kCount / 2 +
         lane % 2 * (kVectorBytes / sizeof(T));
}

// A load picks one element, however narrow. So short rows of narrow elements are transposed until a
// column of them fills 16 bytes, picked by the column, and transposed back.
template <class T>
class ColumnPicker {
 public:
  static constexpr int64_t kRows = 16 / sizeof(T);

  static bool suits(const Work& work) {
    return work.length >= kStep && work.length <= 2 * work.columns && work.columns >= kStep &&
           work.column_stride == sizeof(T) && work.rows >= kRows;
  }

  explicit ColumnPicker(const Work& work) : columns_(work.columns / kStep * kStep) {
    if (work.has_dense_rows)
      prefetch_lines_ =
          ceil_div(kRows * work.data_stride * kStep, kLine * (work.length + columns_));
    const auto whole = static_cast<uint16_t>(work.length / kStep * kStep);
    const auto overlap = static_cast<uint16_t>(-work.length & (kStep - 1));
    for (int64_t column = 0; column < columns_; ++column) {
      auto index = static_cast<uint16_t>(work.offsets[column] / sizeof(T));
      if (index >= whole) index += overlap;
      places_[column] = index / kStep * kStep + index % kRows * kParts + index % kStep / kRows;
    }
  }

  int64_t columns() const { return columns_; }

  TILEWORK_INLINE void pick(const Work& work, const std::byte* data, std::byte* to, int64_t pitch) {
    const std::byte* ahead = data + kRows * work.data_stride;
    Vector<T> rows[kRows];
    const auto transpose_squares = [&]() __attribute__((always_inline)) {
      portable::transpose<zip_near<T, 0>, zip_near<T, 1>>(rows);
      for (int64_t i = 0; i < prefetch_lines_; ++i, ahead += kLine) __builtin_prefetch(ahead, 0, 2);
    };
    // The last step of a row overlaps the one before.
    for (int64_t first = 0; first < work.length; first += kStep) {
      const std::byte* from = data + std::min(first, work.length - kStep) * sizeof(T);
      TILEWORK_UNROLL
      for (int64_t row = 0; row < kRows; ++row, from += work.data_stride)
        rows[row] = load<Vector<T>>(from);
      transpose_squares();
      TILEWORK_UNROLL
      for (int64_t i = 0; i < kRows; ++i) store(&transposed_[first + i * kParts], rows[i]);
    }
    for (int64_t first = 0; first < columns_; first += kStep, to += kVectorBytes) {
      TILEWORK_UNROLL
      for (int64_t i = 0; i < kRows; ++i) rows[i] = collect<kParts>(&places_[first + i]);
      transpose_squares();
      TILEWORK_UNROLL
      for (int64_t row = 0; row < kRows; ++row) store(to + row * pitch, rows[row]);
    }
  }

 private:
  static constexpr int64_t kStep = kVectorBytes / sizeof(T), kParts = kVectorBytes / 16;

  template <int64_t Parts>
  TILEWORK_INLINE auto collect(const uint16_t* places) const {
    if constexpr (Parts == 1) {
      return transposed_[*places];
    } else {
      return concatenate(collect<Parts / 2>(places),
                         collect<Parts / 2>(places + Parts / 2 * kRows));
    }
  }

  alignas(kLine) Vector<T, kRows> transposed_[2 * kMostOffsets];
  uint16_t places_[kMostOffsets];  // of each column, in there
  int64_t columns_, prefetch_lines_ = 0;
};

// Picks whole bands of rows from `row` on, and returns the first row that is left.
template <class T, template <class> class Picker>
[[gnu::noinline]] int64_t pick_bands(const Work& arguments, int64_t row) {
  constexpr int64_t kRows = Picker<T>::kRows, kWidth = sizeof(T);
  constexpr int64_t kPitch = kMostOffsets * kWidth + kLine;
  const Work work = arguments;
  Picker<T> picker(work);
  const int64_t bytes = picker.columns() * kWidth;
  const bool streams = work.stream && bytes >= 8 * kLine;
  for (; row + kRows <= work.rows; row += kRows) {
    alignas(kLine) std::byte lines[kRows][kPitch];
    std::byte* const to = work.dst + row * work.row_stride;
    picker.pick(work, work.data + row * work.data_stride, streams ? lines[0] : to,
                streams ? kPitch : work.row_stride);
    for (int64_t i = 0; i < kRows; ++i) {
      if (streams) copy_row(to + i * work.row_stride, lines[i], bytes, lines[i], true);
      pick_elements<T>(work, row + i, picker.columns());
    }
  }
  return row;
}

template <class T>
void by_column(const Work& work) {
  int64_t row = 0;
  if constexpr (sizeof(T) <= 2 && kVectorBytes > 16) {
    if (ColumnPicker<T>::suits(work)) row = pick_bands<T, ColumnPicker>(work, row);
  }
  for (row = pick_bands<T, ElementPicker>(work, row); row < work.rows; ++row)
    pick_elements<T>(work, row, 0);
}

}  // namespace

Kernels kernels(int64_t width) {
  return with_width(width, []<class T>(T) { return Kernels{by_row, by_column<T>}; });
}

}  // namespace tilework::gather::TILEWORK_ISA
