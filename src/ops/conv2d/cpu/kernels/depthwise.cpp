// Convolution in which each lane is an output channel with inputs of its own. Channels are adjacent
// in memory, and a tile is seven or eight adjacent pixels of one output row.
//
// A row of taps stays in registers while the input columns slide past it, so each input is loaded
// once for all the taps that read it. Eight sums, seven taps and an input fill 16 registers.
#include "cpu/simd/epilogue.h"
#include "cpu/simd/float_formats.h"
#include "ops/conv2d/cpu/kernels.h"

namespace tilework::conv2d::TILEWORK_ISA {
namespace {

using namespace tilework::TILEWORK_ISA;

enum class Lanes : uint8_t { kChannels, kGroups, kEveryOther };

// The even elements of two vectors, in the order that needs no move between runs of 16 bytes. Sums
// stay in that order until they are stored.
constexpr size_t near_evens(size_t lane) {
  return lane / 4 * 4 + lane % 2 * 2 + lane / 2 % 2 * kLanes;
}
constexpr size_t from_near_evens(size_t lane) {
  return lane % (kLanes / 2) / 2 * 4 + lane % 2 + lane / (kLanes / 2) * 2;
}

// `source` has each lane's place in its group, or whether it lies in its row.
template <class Format, Lanes Kind>
TILEWORK_INLINE Floats read_input(const std::byte* x, Ints source) {
  if constexpr (Kind == Lanes::kGroups) return permute_near(Format::read(x), source);
  if constexpr (Kind == Lanes::kEveryOther)
    return as<Floats>(as<Ints>(shuffle<near_evens>(load(x), load(x + kVectorBytes))) & source);
  return Format::read(x);
}

template <class Format, int Taps, int Stride, int Pixels, bool Edge, Lanes Kind>
TILEWORK_INLINE void add_row(Floats (&sums)[Pixels], const std::byte* x, int64_t pixel_stride,
                             const float* weights, uint32_t live_columns, Ints source) {
  Floats taps[Taps];
  TILEWORK_UNROLL
  for (int64_t tap = 0; tap < Taps; ++tap) taps[tap] = load(weights + tap * kLanes);
  TILEWORK_UNROLL
  for (int column = 0; column < (Pixels - 1) * Stride + Taps; ++column) {
    if (!Edge || (live_columns >> column & 1) != 0) {
      const Floats input = read_input<Format, Kind>(x, source);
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

template <class Format, int Taps, int Stride, int Pixels, bool Edge, Lanes Kind>
void slide(const Slide& arguments) {
  constexpr bool kGroups = Kind == Lanes::kGroups;
  const Slide in = arguments;
  const int64_t pixel_stride = Taps == 1 ? in.output_stride : in.pixel_stride;
  const std::byte* ahead = in.ahead;
  Ints first_lanes{};  // of each lane's group
  for (int lane = 0; kGroups && lane < kLanes; ++lane)
    first_lanes[lane] = lane & -static_cast<int>(in.group);
  for (int64_t tile = 0; tile < in.tiles; ++tile) {
    for (int64_t v = 0; v < in.vectors; ++v) {
      const std::byte* x = in.x + tile * Pixels * in.output_stride + v * in.vector_stride;
      for (int64_t line = 0; line < in.ahead_lines; ++line, ahead += 64)
        __builtin_prefetch(ahead, 0, 2);
      Floats sums[Pixels] = {};
      Ints source = first_lanes;
      for (int64_t input = 0; input < (kGroups ? in.group : 1); ++input, source += 1) {
        const float* weights = in.weights + v * in.weights_pitch + input * in.input_pitch;
        for (int64_t step = 0; step < in.steps; ++step, weights += int64_t{Taps} * kLanes) {
          if constexpr (Kind == Lanes::kEveryOther) {
            const Ints elements =
                shuffle<near_evens>(lane_numbers(), lane_numbers() + kLanes) +
                static_cast<int32_t>(in.first_element + 2 * v * kLanes + in.offsets[step] / 4);
            source = as<Words>(elements) < static_cast<uint32_t>(in.row_elements);
          }
          add_row<Format, Taps, Stride, Pixels, Edge, Kind>(
              sums, x + in.offsets[step], pixel_stride, weights, in.live_columns, source);
        }
      }

      const Floats bias = load(in.bias + v * kLanes);
      const int64_t channel = v * kLanes * Format::kBytes;
      TILEWORK_UNROLL
      for (Floats& sum : sums)
        sum = (Kind == Lanes::kEveryOther ? shuffle<from_near_evens>(sum, sum) : sum) + bias;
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

template <class Format, int Taps, int Stride, Lanes Kind = Lanes::kChannels>
SlideKernels kernels_of(int pixels) {
  if constexpr (kRegisters * kLanes > 64) {  // the generic set is kept small
    if (pixels == 7) {
      return {slide<Format, Taps, Stride, 7, false, Kind>,
              slide<Format, Taps, Stride, 7, true, Kind>, Taps, 7};
    }
  }
  return {slide<Format, Taps, Stride, 8, false, Kind>, slide<Format, Taps, Stride, 8, true, Kind>,
          Taps, 8};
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
    return stride == 1 ? kernels_of<Format, 3, 1, Lanes::kGroups>(pixels)
                       : kernels_of<Format, 3, 2, Lanes::kGroups>(pixels);
  });
}

SlideKernels choose_for_planes(int64_t taps, int pixels) {
  if (taps == 3) return kernels_of<F32Format, 3, 2, Lanes::kEveryOther>(pixels);
  if (taps == 5) return kernels_of<F32Format, 5, 2, Lanes::kEveryOther>(pixels);
  return {};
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

}  // namespace

constinit const DepthwiseKernels kDepthwise{choose_slide, choose_for_groups, choose_for_planes,
                                            spread};

}  // namespace tilework::conv2d::TILEWORK_ISA
