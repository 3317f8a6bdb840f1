// Takes a matrix of f32 sums through the rest of the epilogue, to y in any float type and strides.
//
// Where y's columns are adjacent it is written row by row; where its rows are, through square
// transposes in registers; and otherwise element by element.
#include "cpu/gemm/kernel.h"
#include "cpu/simd/epilogue.h"
#include "cpu/simd/float_formats.h"

namespace tilework::cpu::gemm::TILEWORK_ISA {
namespace {

using namespace tilework::TILEWORK_ISA;

// Rounds in one instruction instead of seven, but for the rare vector with a subnormal.
struct HardwareBf16 : Format<DataType::kBF16> {
  TILEWORK_INLINE static Halves narrow(Floats v) {
    Halves rounded;
    if (!try_round_to_bf16(v, rounded)) [[unlikely]]
      return to_bf16(v);
    return rounded;
  }
  TILEWORK_INLINE static void write(std::byte* to, Floats v) { store(to, narrow(v)); }
  TILEWORK_INLINE static void write(std::byte* to, Floats v, int64_t count) {
    store_bytes(to, narrow(v), count * kBytes);
  }
  TILEWORK_INLINE static void write_two(std::byte* to, Floats low, Floats high) {
    Shorts rounded;
    if (!try_round_to_bf16(low, high, rounded)) [[unlikely]]
      rounded = concatenate(to_bf16(low), to_bf16(high));
    store(to, rounded);
  }
};

// Finishes vectors that run along the columns of a Destination.
template <class Format, bool IsClip>
class Finisher {
 public:
  explicit Finisher(const Destination& to) : to_(to), activation_(to.activation) {}

  // True if whole vectors may be written with write_plain, and more than once.
  bool plain() const { return to_.residual == nullptr && to_.column_stride == Format::kBytes; }

  TILEWORK_INLINE void write_plain(Floats sums, int64_t row, int64_t column) const {
    Format::write(to_.y + row * to_.row_stride + column * Format::kBytes, activated(sums));
  }

  TILEWORK_INLINE void write_two_plain(const float* sums, std::byte* y) const {
    Format::write_two(y, activated(load(sums)), activated(load(sums + kLanes)));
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
      Format::scatter(y, to_.column_stride, activated(sums), count);
    } else if (count == kLanes) {
      Format::write(y, activated(sums));
    } else {
      Format::write(y, activated(sums), count);
    }
  }

 private:
  TILEWORK_INLINE Floats activated(Floats sums) const {
    Floats one[]{sums};
    activate<IsClip>(one, activation_);
    return one[0];
  }

  Destination to_;
  Activation activation_;
};

// A curve's chain of steps is long, so it is given many vectors at once.
template <class Format>
void finish_curves(const float* sums, int64_t pitch, int64_t rows, int64_t columns,
                   const Destination& to) {
  constexpr int64_t kRun = 24;
  Floats run[kRun];
  std::byte* places[kRun];
  int64_t counts[kRun], size = 0;
  const auto flush = [&] {
    apply_curve(to.activation, run, size);
    for (int64_t i = 0; i < size; ++i) {
      counts[i] >= kLanes ? Format::write(places[i], run[i])
                          : Format::write(places[i], run[i], counts[i]);
    }
    size = 0;
  };
  for (int64_t row = 0; row < rows; ++row, sums += pitch) {
    for (int64_t column = 0; column < columns; column += kLanes) {
      run[size] = load(sums + column);
      places[size] = to.y + row * to.row_stride + column * Format::kBytes;
      counts[size] = columns - column;
      if (++size == kRun) flush();
    }
  }
  flush();
}

template <class Format, bool IsClip>
void finish_rows(const float* sums, int64_t pitch, int64_t rows, int64_t columns,
                 const Destination& to) {
  const Finisher<Format, IsClip> out(to);
  if (!IsClip && out.plain()) return finish_curves<Format>(sums, pitch, rows, columns, to);
  if constexpr (std::is_same_v<Format, HardwareBf16>) {
    constexpr int64_t kTwoVectors = int64_t{2} * kLanes;
    if (out.plain() && columns >= kTwoVectors) {
      const int64_t last = columns - kTwoVectors, stride = to.row_stride;
      for (std::byte* y = to.y; rows > 0; --rows, sums += pitch, y += stride) {
        for (int64_t column = 0; column < last; column += kTwoVectors)
          out.write_two_plain(sums + column, y + column * Format::kBytes);
        out.write_two_plain(sums + last, y + last * Format::kBytes);
      }
      return;
    }
  }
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

template <class Format, bool IsClip>
void finish_transposed(const float* sums, int64_t pitch, int64_t rows, int64_t columns,
                       Destination to) {
  std::swap(to.row_stride, to.column_stride);
  std::swap(to.residual_row_stride, to.residual_column_stride);
  const Finisher<Format, IsClip> out(to);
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

template <class Format, bool IsClip>
void finish(const float* sums, int64_t pitch, int64_t rows, int64_t columns,
            const Destination& to) {
  if (to.column_stride != Format::kBytes && to.row_stride == Format::kBytes) {
    finish_transposed<Format, IsClip>(sums, pitch, rows, columns, to);
  } else {
    finish_rows<Format, IsClip>(sums, pitch, rows, columns, to);
  }
}

}  // namespace

void store_sums(const float* sums, int64_t pitch, int64_t rows, int64_t columns,
                const Destination& to) {
  with_format(to.type, [&]<class Format>(Format) {
    (to.activation.is_clip() ? finish<Format, true> : finish<Format, false>)(sums, pitch, rows,
                                                                             columns, to);
  });
}

void store_bf16_sums(const float* sums, int64_t pitch, int64_t rows, int64_t columns,
                     const Destination& to) {
  using Fastest = std::conditional_t<kHasPairDot, HardwareBf16, Format<DataType::kBF16>>;
  (to.activation.is_clip() ? finish<Fastest, true> : store_sums)(sums, pitch, rows, columns, to);
}

}  // namespace tilework::cpu::gemm::TILEWORK_ISA
