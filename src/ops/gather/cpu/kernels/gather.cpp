// Gathers are bound by the latency of memory that no hardware prefetcher can foresee, so both
// kernels fetch ahead: the rows that the next indices name, or the next row that all indices read.
#include <algorithm>
#include <array>

#include "cpu/simd/simd.h"
#include "ops/gather/cpu/kernels.h"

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

constexpr int64_t kRows = 4;  // which share the loads of the offsets

// Assembles 16 bytes of each row at a time, since stores are scarcer than loads.
template <class T>
TILEWORK_INLINE void pick_vectors(const Work& work, const std::byte* data, int64_t columns,
                                  std::byte* to, int64_t pitch, int64_t prefetch_step) {
  constexpr int64_t kCount = 16 / sizeof(T);
  const std::byte* ahead = data + kRows * work.data_stride;
  for (int64_t column = 0; column < columns;
       column += kCount, to += 16, ahead += 2 * prefetch_step) {
    __builtin_prefetch(ahead);
    __builtin_prefetch(ahead + prefetch_step);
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

template <class T>
void by_column(const Work& arguments) {
  constexpr int64_t kWidth = sizeof(T), kPitch = kMostOffsets * kWidth + kLine;
  const Work work = arguments;
  const int64_t bytes = work.column_stride == kWidth ? work.columns * kWidth / 16 * 16 : 0;
  const bool streams = work.stream && bytes >= 8 * kLine;
  const bool dense = bytes > 0 && work.data_stride > 0 && work.data_stride <= 2 * work.span;
  const int64_t step = dense ? kRows * work.data_stride * 8 / bytes + 1 : 0;
  int64_t row = 0;
  for (; row + kRows <= work.rows; row += kRows) {
    alignas(kLine) std::byte lines[kRows][kPitch];
    std::byte* const to = work.dst + row * work.row_stride;
    pick_vectors<T>(work, work.data + row * work.data_stride, bytes / kWidth,
                    streams ? lines[0] : to, streams ? kPitch : work.row_stride, step);
    for (int64_t i = 0; i < kRows; ++i) {
      if (streams) copy_row(to + i * work.row_stride, lines[i], bytes, lines[i], true);
      pick_elements<T>(work, row + i, bytes / kWidth);
    }
  }
  for (; row < work.rows; ++row) pick_elements<T>(work, row, 0);
}

}  // namespace

Kernels kernels(int64_t width) {
  return with_width(width, []<class T>(T) { return Kernels{by_row, by_column<T>}; });
}

}  // namespace tilework::gather::TILEWORK_ISA
