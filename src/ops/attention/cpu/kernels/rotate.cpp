// A vector of the tables is loaded once, and serves every head.
#include "cpu/simd/float_formats.h"
#include "ops/attention/cpu/rope_kernels.h"

namespace tilework::rope::TILEWORK_ISA {
namespace {

using namespace tilework::TILEWORK_ISA;

template <class Format>
void rotate(const Token& token) {
  const Token in = token;
  const Floats signs = (lane_numbers() & 1) == 0 ? broadcast(-1.0f) : broadcast(1.0f);
  for (int64_t first = 0; first < in.size; first += kLanes) {
    const int64_t count = std::min<int64_t>(kLanes, in.size - first);
    const auto look_up = [&](const std::byte* row, int64_t stride) {
      if (stride == 4) return F32Format::read(row + first * 4, count);
      float values[kLanes] = {};
      for (int64_t i = 0; i < count; ++i) values[i] = load<float>(row + (first + i) * stride);
      return load(values);
    };
    const Floats cos = look_up(in.cos, in.cos_stride), sin = look_up(in.sin, in.sin_stride) * signs;
    const auto turned = [&](Floats x) {
      const auto pairs = as<Vector<uint64_t>>(x);
      return multiply_add(x, cos, as<Floats>(pairs << 32 | pairs >> 32) * sin);
    };
    for (int64_t head = 0; head < in.heads; ++head) {
      std::byte* const t = in.t + head * in.head_stride + first * in.stride;
      if (in.stride == Format::kBytes && count == kLanes) {
        Format::write(t, turned(Format::read(t)));
      } else {
        Format::scatter(t, in.stride, turned(Format::gather(t, in.stride, count)), count);
      }
    }
  }
}

}  // namespace

Kernel kernel(DataType type) {
  return with_format(type, []<class Format>(Format) -> Kernel { return rotate<Format>; });
}

}  // namespace tilework::rope::TILEWORK_ISA
