// Codes two vectors of boxes at a time. Shuffles within each 16 bytes part them into a vector of
// (x1, y1) corners and one of (x2, y2), so that both axes share every instruction and no lane
// idles.
#include "cpu/simd/float_formats.h"
#include "cpu/simd/math.h"
#include "cpu/simd/sweep.h"
#include "ops/detection/cpu/boxes_kernels.h"

namespace tilework::boxes::TILEWORK_ISA {
namespace {

using namespace tilework::TILEWORK_ISA;

// Lane i of each group of four takes half `Half` of that group in the first vector, then the
// second.
template <size_t Half>
constexpr size_t pairs(size_t lane) {
  return lane / 4 * 4 + 2 * Half + lane % 2 + lane / 2 % 2 * kLanes;
}

using Corners = Interval<Floats>;

// Its own inverse.
TILEWORK_INLINE Corners regroup(Floats a, Floats b) {
  return {shuffle<pairs<0>>(a, b), shuffle<pairs<1>>(a, b)};
}

Floats alternate(const float* pair) { return as<Floats>(broadcast<Longs>(load<uint64_t>(pair))); }

template <class Format>
TILEWORK_INLINE Corners read_corners(const Step& step, size_t operand) {
  return regroup(Format::read(step.data[operand]),
                 Format::read(step.data[operand] + kLanes * Format::kBytes));
}

template <class Format>
TILEWORK_INLINE void write_corners(const Step& step, Corners corners) {
  const auto [first, second] = regroup(corners.low, corners.high);
  if constexpr (Format::kBytes == 4) {
    step.write(0, first);
    step.write(0, second, 1);
  } else {
    step.write(0, concatenate(Format::narrow(first), Format::narrow(second)));
  }
}

template <class Format>
[[gnu::flatten]] void encode_span(const cpu::Span& span, const void* parameters) {
  constexpr int64_t kBytes = Format::kBytes;
  const auto& [means, inverse_stds] = *static_cast<const Normalisation*>(parameters);
  const Floats shift_mean = alternate(means.data()), shift_scale = alternate(inverse_stds.data());
  const Floats growth_mean = alternate(&means[2]), growth_scale = alternate(&inverse_stds[2]);
  // In one pass, a division and then a logarithm are too long a chain for the processor to overlap.
  constexpr int64_t kChunk = 512;
  for (int64_t done = 0; done < span.count; done += kChunk) {
    cpu::Span chunk = span;
    chunk.count = std::min(kChunk, span.count - done);
    for (size_t operand = 0; operand < 3; ++operand) chunk.data[operand] += done * kBytes;
    Floats ratios[kChunk / kLanes];
    Floats* next = ratios;
    const auto divide = [&](const Step& step) {
      const Corners anchor = read_corners<Format>(step, 1), truth = read_corners<Format>(step, 2);
      const Floats size = anchor.high - anchor.low + 1;
      // Differences first: sums of coordinates far from the origin would cancel.
      *next++ = ((truth.low - anchor.low) + (truth.high - anchor.high)) / size;
      *next++ = (truth.high - truth.low + 1) / size;
    };
    sweep<2 * kLanes, 0, 0, kBytes, kBytes>(chunk, divide);
    next = ratios;
    sweep<2 * kLanes, 1, kBytes>(chunk, [&](const Step& step) {
      const Floats shift = *next++, growth = logarithm(*next++);
      write_corners<Format>(step, {multiply_add(shift, broadcast(0.5f), -shift_mean) * shift_scale,
                                   (growth - growth_mean) * growth_scale});
    });
  }
}

template <class Format>
[[gnu::flatten]] void decode_span(const cpu::Span& span, const void* parameters) {
  constexpr int64_t kBytes = Format::kBytes;
  using Axis = Decoding<float>;
  const auto& axes = *static_cast<const std::array<Axis, 2>*>(parameters);
  const auto both = [&](float Axis::* field) {
    return alternate(std::array{axes[0].*field, axes[1].*field}.data());
  };
  const Decoding<Floats> decoding{both(&Axis::shift_mean),  both(&Axis::shift_std),
                                  both(&Axis::growth_mean), both(&Axis::growth_std),
                                  both(&Axis::most_growth), both(&Axis::lowest),
                                  both(&Axis::highest)};
  sweep<2 * kLanes, 1, kBytes, kBytes, kBytes>(span, [=](const Step& step) {
    const auto [shift, growth] = read_corners<Format>(step, 2);
    write_corners<Format>(
        step, decode<VectorMath>(decoding, read_corners<Format>(step, 1), shift, growth));
  });
}

}  // namespace

cpu::MapKernel encode_kernel(DataType type) {
  return with_format(type,
                     []<class Format>(Format) -> cpu::MapKernel { return encode_span<Format>; });
}

cpu::MapKernel decode_kernel(DataType type) {
  return with_format(type,
                     []<class Format>(Format) -> cpu::MapKernel { return decode_span<Format>; });
}

}  // namespace tilework::boxes::TILEWORK_ISA
