// Matrix copies that keep strided operands in vectors: rows that are contiguous, repeated, reversed
// or every other element, two or three columns, and transposes in squares. Any other stride is one
// load and one store for each element.
#include "cpu/copy.h"

#include <algorithm>

#include "cpu/simd/simd.h"

namespace tilework::cpu::TILEWORK_ISA {
namespace {

using namespace tilework::TILEWORK_ISA;
using To = Matrix<std::byte>;
using From = Matrix<const std::byte>;

template <size_t Count>
constexpr size_t reversed(size_t lane) {
  return Count - 1 - lane;
}

// Needs a whole vector in each row; the last one overlaps the one before it.
template <class T, class Read>
void copy_rows(To to, From from, int64_t rows, int64_t columns, Read read) {
  constexpr int64_t kCount = kVectorBytes / sizeof(T);
  constexpr int64_t kRowsAhead = 8;
  const int64_t last = columns - kCount;
  for (int64_t row = 0; row < rows; ++row, to.data += to.row_stride, from.data += from.row_stride) {
    for (int64_t column = 0; column < last; column += kCount) {
      __builtin_prefetch(to.data + kRowsAhead * to.row_stride + column * sizeof(T), 1);
      store(to.data + column * sizeof(T), read(from.data + column * from.column_stride));
    }
    __builtin_prefetch(to.data + kRowsAhead * to.row_stride + last * sizeof(T), 1);
    store(to.data + last * sizeof(T), read(from.data + last * from.column_stride));
  }
}

template <class T, int64_t Side = 16 / sizeof(T)>
void copy_transposed(To to, From from, int64_t rows, int64_t columns) {
  // Wider squares pay once their rows are whole cache lines.
  if constexpr (sizeof(T) == 4 && kVectorBytes == 64 && Side < kLanes) {
    if (std::min(rows, columns) >= kLanes)
      return copy_transposed<float, kLanes>(to, from, rows, columns);
  }
  for (int64_t next_column = 0; next_column < columns; next_column += Side) {
    const int64_t column = std::min(next_column, columns - Side);
    for (int64_t next_row = 0; next_row < rows; next_row += Side) {
      const int64_t row = std::min(next_row, rows - Side);
      Vector<T, Side> square[Side];
      TILEWORK_UNROLL
      for (int64_t i = 0; i < Side; ++i) {
        square[i] =
            load<Vector<T, Side>>(from.data + (column + i) * from.column_stride + row * sizeof(T));
      }
      if constexpr (std::is_same_v<T, float>) {
        transpose(square);
      } else {
        portable::transpose(square);
      }
      TILEWORK_UNROLL
      for (int64_t i = 0; i < Side; ++i)
        store(to.data + (row + i) * to.row_stride + column * sizeof(T), square[i]);
    }
  }
}

// Two or three columns that are each contiguous, such as an image's colours, into rows without
// gaps. Needs a whole vector of rows.
template <class T, int Columns>
void copy_interleaved(To to, From from, int64_t rows) {
  constexpr int64_t kCount = 16 / sizeof(T);
  using V = Vector<T, kCount>;
  for (int64_t next = 0; next < rows; next += kCount) {
    const int64_t at = std::min(next, rows - kCount) * sizeof(T);
    const auto column = [&](int64_t i) { return load<V>(from.data + i * from.column_stride + at); };
    const V first = column(0), second = column(1);
    if constexpr (Columns == 3) {
      store_interleaved(to.data + 3 * at, first, second, column(2));
    } else {
      store(to.data + 2 * at, shuffle<portable::zip<kCount, 0>>(first, second));
      store(to.data + 2 * at + 16, shuffle<portable::zip<kCount, kCount / 2>>(first, second));
    }
  }
}

template <class T>
void copy_elements(To to, From from, int64_t rows, int64_t columns) {
  if (columns < 8 && rows > columns) {
    std::swap(rows, columns);
    std::swap(to.row_stride, to.column_stride);
    std::swap(from.row_stride, from.column_stride);
  }
  for (int64_t row = 0; row < rows; ++row, to.data += to.row_stride, from.data += from.row_stride) {
#pragma GCC unroll 4
    for (int64_t column = 0; column < columns; ++column) {
      store(to.data + column * to.column_stride, load<T>(from.data + column * from.column_stride));
    }
  }
}

template <class T>
void copy(To to, From from, int64_t rows, int64_t columns) {
  using V = Vector<T>;
  constexpr int64_t kWidth = sizeof(T);
  constexpr int64_t kCount = kVectorBytes / kWidth;
  const int64_t stride = from.column_stride;
  if (to.column_stride != kWidth) return copy_elements<T>(to, from, rows, columns);

  if (columns >= kCount && stride == kWidth) {
    copy_rows<T>(to, from, rows, columns, [](auto* at) { return load<V>(at); });
  } else if (columns >= kCount && stride == 0) {
    copy_rows<T>(to, from, rows, columns, [](auto* at) { return broadcast<V>(load<T>(at)); });
  } else if (columns >= kCount && stride == -kWidth) {
    copy_rows<T>(to, from, rows, columns, [](auto* at) {
      const V v = load<V>(at - (kCount - 1) * kWidth);
      return shuffle<reversed<kCount>>(v, v);
    });
  } else if (columns >= kCount && stride == 2 * kWidth) {
    copy_rows<T>(to, from, rows, columns, [](auto* at) {
      return every_other(load<V>(at), load<V>(at + (kCount - 1) * kWidth));
    });
  } else if (stride == kWidth) {
    for (int64_t row = 0; row < rows; ++row) {
      copy_short<kVectorBytes / 2>(to.data + row * to.row_stride, from.data + row * from.row_stride,
                                   columns * kWidth);
    }
  } else if (from.row_stride == kWidth && std::min(rows, columns) >= 16 / kWidth) {
    copy_transposed<T>(to, from, rows, columns);
  } else if (from.row_stride == kWidth && (columns == 2 || columns == 3) &&
             to.row_stride == columns * kWidth && rows >= 16 / kWidth) {
    (columns == 2 ? copy_interleaved<T, 2> : copy_interleaved<T, 3>)(to, from, rows);
  } else {
    copy_elements<T>(to, from, rows, columns);
  }
}

}  // namespace

CopyKernel copy_kernel(int64_t width) {
  return with_width(width, []<class T>(T) -> CopyKernel { return copy<T>; });
}

}  // namespace tilework::cpu::TILEWORK_ISA
