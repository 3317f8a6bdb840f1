// Weighted sums of pixels. Both kernels add the taps in order, and so give the same bits.
#include <algorithm>

#include "cpu/simd/float_formats.h"
#include "ops/image/cpu/resample_kernels.h"

namespace tilework::resample::TILEWORK_ISA {
namespace {

using namespace tilework::TILEWORK_ISA;

template <class V = Floats, class... Count>
TILEWORK_INLINE V read(const void* from, Count... count) {
  return as<V>(F32Format::read(static_cast<const std::byte*>(from), count...));
}

template <class... Count>
TILEWORK_INLINE void write(float* to, Floats v, Count... count) {
  F32Format::write(reinterpret_cast<std::byte*>(to), v, count...);
}

template <int64_t Vectors, class... Count>
TILEWORK_INLINE void blend_pixel(const Work& in, int64_t position, int64_t first, Count... count) {
  Floats sums[Vectors] = {};
  for (int64_t tap = 0, at = position; tap < in.taps; ++tap, at += in.tap_pitch) {
    if (in.indices[at] < 0) continue;
    const float* const pixel = in.x + in.indices[at] * in.inner + first;
    const Floats weight = broadcast(in.weights[at]);
    TILEWORK_UNROLL
    for (int64_t i = 0; i < Vectors; ++i)
      sums[i] = multiply_add(weight, read(pixel + i * kLanes, count...), sums[i]);
  }
  TILEWORK_UNROLL
  for (int64_t i = 0; i < Vectors; ++i)
    write(in.y + position * in.inner + first + i * kLanes, sums[i], count...);
}

// `fetch(row, indices)` gives those elements of a row of x.
template <class Fetch, class... Count>
TILEWORK_INLINE void blend_lanes(const Work& in, int64_t first, const Fetch& fetch,
                                 Count... count) {
  for (int64_t row = 0; row < in.rows; ++row) {
    Floats sum{};
    for (int64_t tap = 0, at = first; tap < in.taps; ++tap, at += in.tap_pitch) {
      const Ints index = read<Ints>(in.indices + at, count...);
      const Floats values = fetch(in.x + row * in.length, index);
      sum = multiply_add(read(in.weights + at, count...), index < 0 ? Floats{} : values, sum);
    }
    write(in.y + row * in.y_pitch + first, sum, count...);
  }
}

// Where an image grows, the taps of a vector of positions lie within one vector of x.
template <class... Count>
TILEWORK_INLINE void blend_vector(const Work& in, int64_t first, Count... count) {
  const auto lower = [](Ints a, Ints b) { return a < b ? a : b; };
  const auto higher = [](Ints a, Ints b) { return a > b ? a : b; };
  Ints low = broadcast<Ints>(static_cast<int32_t>(std::max<int64_t>(in.length - kLanes, 0))),
       high{};
  for (int64_t tap = 0, at = first; tap < in.taps; ++tap, at += in.tap_pitch) {
    const Ints index = read<Ints>(in.indices + at, count...);
    const Ints is_live =
        (index >= 0) & (lane_numbers() < static_cast<int32_t>((kLanes + ... + (count - kLanes))));
    low = is_live != 0 ? lower(low, index) : low;
    high = higher(high, index);
  }
  const int32_t base = across_lanes(low, lower)[0];
  if (across_lanes(high, higher)[0] - base >= kLanes || in.length < kLanes) {
    return blend_lanes(
        in, first,
        [&](const float* row, Ints index) {
          Floats values{};
          index = higher(index, Ints{});
          TILEWORK_UNROLL
          for (int lane = 0; lane < kLanes; ++lane) values[lane] = row[index[lane]];
          return values;
        },
        count...);
  }
  blend_lanes(
      in, first,
      [=](const float* row, Ints index) {
        return permute(load(row + base), (index - base) & (kLanes - 1));
      },
      count...);
}

}  // namespace

[[gnu::flatten]] void blend_pixels(const Work& work) {
  constexpr int64_t kWide = 4;
  const Work in = work;
  for (int64_t position = 0; position < in.positions; ++position) {
    int64_t done = 0;
    for (; done + kWide * kLanes <= in.inner; done += kWide * kLanes)
      blend_pixel<kWide>(in, position, done);
    for (; done + kLanes <= in.inner; done += kLanes) blend_pixel<1>(in, position, done);
    if (done < in.inner) blend_pixel<1>(in, position, done, in.inner - done);
  }
}

[[gnu::flatten]] void blend_rows(const Work& work) {
  const Work in = work;
  int64_t first = 0;
  for (; first + kLanes <= in.positions; first += kLanes) blend_vector(in, first);
  if (first < in.positions) blend_vector(in, first, in.positions - first);
}

}  // namespace tilework::resample::TILEWORK_ISA
