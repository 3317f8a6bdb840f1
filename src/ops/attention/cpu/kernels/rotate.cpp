// A vector of the tables is loaded once, and serves every head.
#include "cpu/simd/float_formats.h"
#include "ops/attention/cpu/rope_kernels.h"

namespace tilework::rope::TILEWORK_ISA {
namespace {

using namespace tilework::TILEWORK_ISA;

template <class Format>
TILEWORK_INLINE Floats read_values(const Rows& rows, int64_t head, int64_t first, int64_t count) {
  const std::byte* const at = rows.data + head * rows.head_stride + first * rows.stride;
  return rows.stride == Format::kBytes && count == kLanes ? Format::read(at)
                                                          : Format::gather(at, rows.stride, count);
}

template <class Format>
TILEWORK_INLINE void write_values(const Rows& rows, int64_t head, int64_t first, int64_t count,
                                  Floats values) {
  auto* const at =
      const_cast<std::byte*>(rows.data) + head * rows.head_stride + first * rows.stride;
  if (rows.stride == Format::kBytes && count == kLanes) return Format::write(at, values);
  Format::scatter(at, rows.stride, values, count);
}

template <class Format>
void rotate_neighbours(const Token& token) {
  const Token in = token;
  const Floats signs = (lane_numbers() & 1) == 0 ? broadcast(-1.0f) : broadcast(1.0f);
  for (int64_t first = 0; first < in.size; first += kLanes) {
    const int64_t count = std::min<int64_t>(kLanes, in.size - first);
    const Floats cos = read_values<F32Format>(in.cos, 0, first, count),
                 sin = read_values<F32Format>(in.sin, 0, first, count) * signs;
    for (int64_t head = 0; head < in.heads; ++head) {
      const Floats x = read_values<Format>(in.x, head, first, count);
      const auto pairs = as<Vector<uint64_t>>(x);
      write_values<Format>(in.y, head, first, count,
                           multiply_add(x, cos, as<Floats>(pairs << 32 | pairs >> 32) * sin));
    }
  }
}

template <class Format>
void rotate_halves(const Token& token) {
  const Token in = token;
  const int64_t half = in.size / 2;
  for (int64_t low = 0, high = half; low < half; low += kLanes, high += kLanes) {
    const int64_t count = std::min<int64_t>(kLanes, half - low);
    const Floats low_cos = read_values<F32Format>(in.cos, 0, low, count),
                 low_sin = -read_values<F32Format>(in.sin, 0, low, count),
                 high_cos = read_values<F32Format>(in.cos, 0, high, count),
                 high_sin = read_values<F32Format>(in.sin, 0, high, count);
    for (int64_t head = 0; head < in.heads; ++head) {
      const Floats a = read_values<Format>(in.x, head, low, count),
                   b = read_values<Format>(in.x, head, high, count);
      write_values<Format>(in.y, head, low, count, multiply_add(a, low_cos, b * low_sin));
      write_values<Format>(in.y, head, high, count, multiply_add(b, high_cos, a * high_sin));
    }
  }
}

}  // namespace

Kernel kernel(DataType type, bool interleaved) {
  return with_format(type, [=]<class Format>(Format) -> Kernel {
    return interleaved ? rotate_neighbours<Format> : rotate_halves<Format>;
  });
}

}  // namespace tilework::rope::TILEWORK_ISA
