// Convolution in which each lane is an output channel with inputs of its own. Channels are adjacent
// in memory, and a tile is seven or eight adjacent pixels of one output row.
//
// A row of taps stays in registers while the input columns slide past it, so each input is loaded
// once for all the taps that read it. Eight sums, seven taps and an input fill 16 registers.
#include "cpu/simd/epilogue.h"
#include "cpu/simd/float_formats.h"
#include "ops/conv/cpu/conv2d_kernels.h"

namespace tilework::conv2d::TILEWORK_ISA {
namespace {

using namespace tilework::TILEWORK_ISA;

// `source` has the input that each lane takes from its group.
template <class Format, int Taps, int Stride, int Pixels, bool Edge, bool Groups>
TILEWORK_INLINE void add_row(Floats (&sums)[Pixels], const std::byte* x, int64_t pixel_stride,
                             const float* weights, uint32_t live_columns, Ints source) {
  Floats taps[Taps];
  TILEWORK_UNROLL
  for (int64_t tap = 0; tap < Taps; ++tap) taps[tap] = load(weights + tap * kLanes);
  TILEWORK_UNROLL
  for (int column = 0; column < (Pixels - 1) * Stride + Taps; ++column) {
    if (!Edge || (live_columns >> column & 1) != 0) {
      const Floats input = Groups ? permute_near(Format::read(x), source) : Format::read(x);
      TILEWORK_UNROLL
      for (int tap = 0; tap < Taps; ++tap) {
        const int pixel = (column - tap) / Stride;
        if (column >= tap && (column - tap) % Stride == 0 && pixel < Pixels) {
          sums[pixel] = accumulate(input, taps[tap], sums[pixel]);
        }
      }
    }
    x += pixel_stride;
    keep(x);
  }
}

template <class Format, int Taps, int Stride, int Pixels, bool Edge, bool Groups>
void slide(const Slide& arguments) {
  const Slide in = arguments;
  const int64_t pixel_stride = Taps == 1 ? in.output_stride : in.pixel_stride;
  const std::byte* ahead = in.ahead;
  Ints first_lanes{};  // of each lane's group
  for (int lane = 0; Groups && lane < kLanes; ++lane)
    first_lanes[lane] = lane & -static_cast<int>(in.group);
  for (int64_t tile = 0; tile < in.tiles; ++tile) {
    for (int64_t v = 0; v < in.vectors; ++v) {
      const std::byte* x = in.x + tile * Pixels * in.output_stride + v * in.vector_stride;
      for (int64_t line = 0; line < in.ahead_lines; ++line, ahead += 64)
        __builtin_prefetch(ahead, 0, 2);
      Floats sums[Pixels] = {};
      Ints source = first_lanes;
      for (int64_t input = 0; input < (Groups ? in.group : 1); ++input, source += 1) {
        const float* weights = in.weights + v * in.weights_pitch + input * in.input_pitch;
        for (int64_t step = 0; step < in.steps; ++step, weights += int64_t{Taps} * kLanes) {
          add_row<Format, Taps, Stride, Pixels, Edge, Groups>(
              sums, x + in.offsets[step], pixel_stride, weights, in.live_columns, source);
        }
      }

      const Floats bias = load(in.bias + v * kLanes);
      const int64_t channel = v * kLanes * Format::kBytes;
      TILEWORK_UNROLL
      for (Floats& sum : sums) sum += bias;
      if (in.residual != nullptr) {
        const std::byte* residual =
            in.residual + tile * Pixels * in.residual_pixel_stride + channel;
        TILEWORK_UNROLL
        for (int pixel = 0; pixel < Pixels; ++pixel, residual += in.residual_pixel_stride) {
          if (!Edge || pixel < in.pixels) sums[pixel] += Format::read(residual);
        }
      }
      activate(sums, in.activation);
      std::byte* y = in.y + tile * Pixels * in.y_pixel_stride + channel;
      TILEWORK_UNROLL
      for (int pixel = 0; pixel < Pixels; ++pixel, y += in.y_pixel_stride) {
        if (!Edge || pixel < in.pixels) Format::write(y, sums[pixel]);
      }
    }
  }
}

// The generic set is kept small: it has one width of tile, and leaves 16-bit types to be staged.
template <class Format, int Taps, int Stride, bool Groups = false>
  requires(kIsGeneric && Format::kBytes == 2)
SlideKernels kernels_of(int /*pixels*/) {
  return {};
}

template <class Format, int Taps, int Stride, bool Groups = false>
SlideKernels kernels_of(int pixels) {
  if constexpr (!kIsGeneric) {
    if (pixels == 7) {
      return {slide<Format, Taps, Stride, 7, false, Groups>,
              slide<Format, Taps, Stride, 7, true, Groups>, Taps, 7};
    }
  }
  return {slide<Format, Taps, Stride, 8, false, Groups>,
          slide<Format, Taps, Stride, 8, true, Groups>, Taps, 8};
}

SlideKernels choose_slide(DataType type, int64_t taps, int64_t stride, int pixels) {
  return with_format(type, [=]<class Format>(Format) {
    if (taps == 3 && stride == 1) return kernels_of<Format, 3, 1>(pixels);
    if (taps == 3 && stride == 2) return kernels_of<Format, 3, 2>(pixels);
    if (taps == 5 && stride == 1) return kernels_of<Format, 5, 1>(pixels);
    if (taps == 5 && stride == 2) return kernels_of<Format, 5, 2>(pixels);
    if (taps == 7 && stride == 1) return kernels_of<Format, 7, 1>(pixels);
    return kernels_of<F32Format, 1, 1>(pixels);
  });
}

SlideKernels choose_for_groups(DataType type, int64_t taps, int64_t stride, int pixels,
                               int64_t group) {
  if (kNearLanes % group != 0 || taps != 3 || stride > 2) return {};
  return with_format(type, [=]<class Format>(Format) {
    return stride == 1 ? kernels_of<Format, 3, 1, true>(pixels)
                       : kernels_of<Format, 3, 2, true>(pixels);
  });
}

void spread(const float* from, int64_t from_pitch, const int32_t* first_input, int64_t depth,
            int64_t pixels, float* to, int64_t to_pitch) {
  const Ints first = load<Ints>(first_input);
  for (int64_t pixel = 0; pixel < pixels; ++pixel, from += from_pitch, to += to_pitch) {
    const Floats inputs = load(from);
    Ints index = first;
    for (int64_t j = 0; j < depth; ++j, index += 1) store(to + j * kLanes, permute(inputs, index));
  }
}

void scale_weights(float* weights, int64_t pitch, int64_t vectors, const float* factors) {
  for (int64_t v = 0; v < vectors; ++v) {
    const Floats factor = load(factors + v * kLanes);
    for (const float* end = weights + pitch; weights < end; weights += kLanes)
      store(weights, load(weights) * factor);
  }
}

}  // namespace

constinit const DepthwiseKernels kDepthwise{choose_slide, choose_for_groups, spread, scale_weights};

}  // namespace tilework::conv2d::TILEWORK_ISA
