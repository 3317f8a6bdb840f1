// The transforms of Winograd's F(4, r) along one axis.
#include "ops/conv/cpu/conv2d_kernels.h"
#include "ops/conv/cpu/kernels/tile_outputs.h"
#include "ops/conv/cpu/kernels/toom_cook.h"

namespace tilework::conv2d::TILEWORK_ISA {
namespace {

template <int N>
[[gnu::flatten]] void transform_input(const LineInput& arguments) {
  const LineInput in = arguments;
  for (int64_t run = 0; run < in.runs; ++run) {
    for (int64_t word = 0; word < in.words; word += kLanes) {
      const float* x = in.x + run * in.x_run_pitch + word;
      Floats d[N];
      TILEWORK_UNROLL
      for (int i = 0; i < N; ++i, x += in.step) {
        keep(x);
        d[i] = i < in.live ? load(x) : Floats{};
      }
      float* out = in.transformed + run * in.run_pitch + word;
      store(out + N * in.point_pitch, largest_of(d));
      ToomCook<N>::input(d, [&](int, Floats value) {
        store(out, value);
        out += in.point_pitch;
        keep(out);
      });
    }
  }
}

template <int N>
[[gnu::flatten]] void transform_filter(const float* taps, int64_t step, int64_t live, int64_t words,
                                       float* transformed, int64_t point_pitch) {
  using Transform = ToomCook<N>;
  for (int64_t word = 0; word < words; word += kLanes) {
    Floats g[Transform::kTaps];
    TILEWORK_UNROLL
    for (int i = 0; i < Transform::kTaps; ++i)
      g[i] = i < live ? load(taps + i * step + word) : Floats{};
    Transform::template each<N>([&]<int Point> {
      if (Point < N - 1 || live == Transform::kTaps)
        store(transformed + Point * point_pitch + word, Transform::template filter<Point>(g));
    });
  }
}

template <int N>
[[gnu::flatten]] bool transform_output(const LineOutput& arguments) {
  constexpr float kGrowth = N < 8 ? 1 : 2.5;  // more points amplify rounding more
  const LineOutput in = arguments;
  const float* first = in.products;
  for (int64_t run = 0; run < in.runs; ++run) {
    for (int64_t channel = 0; channel < in.width; channel += kLanes, first += kLanes) {
      const float* product = first;
      Floats m[N], values[4];
      TILEWORK_UNROLL
      for (int i = 0; i < N; ++i, product += in.point_pitch) {
        keep(product);
        m[i] = load(product);
      }
      ToomCook<N>::output(m, values);
      TileOutputs outputs(in.panel, channel);
      outputs.write(values, in.activation, in.y + run * in.run_pitch + channel, in.step,
                    in.outputs);
      if (!outputs.is_in_doubt(in.input_sizes[run] * kGrowth)) [[likely]]
        continue;
      const Floats spilled[]{values[0], values[1], values[2], values[3]};
#pragma GCC unroll 1
      for (int64_t i = 0; i < in.outputs; ++i) {
        if (!outputs.confirm(spilled[i], in.top + (in.down ? i : run),
                             in.left + (in.down ? run : i)))
          return false;
      }
    }
  }
  return true;
}

template <int N>
constexpr LineKernels kOf{transform_input<N>, transform_filter<N>, transform_output<N>};

}  // namespace

constinit const LineTable kLines{kOf<5>, kOf<6>, kOf<7>, kOf<8>, kOf<9>, kOf<10>};

}  // namespace tilework::conv2d::TILEWORK_ISA
