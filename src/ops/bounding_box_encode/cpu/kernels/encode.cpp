// Encodes two vectors of boxes at a time. Shuffles within each 16 bytes part them into a vector of
// (x1, y1) corners and one of (x2, y2), so that both axes share every instruction and no lane
// idles.
#include "cpu/simd/float_formats.h"
#include "cpu/simd/logarithm.h"
#include "cpu/simd/sweep.h"
#include "ops/bounding_box_encode/cpu/kernels.h"

namespace tilework::bounding_box_encode::TILEWORK_ISA {
namespace {

using namespace tilework::TILEWORK_ISA;

// Lane i of each group of four takes half `Half` of that group in the first vector, then the
// second.
template <size_t Half>
constexpr size_t pairs(size_t lane) {
  return lane / 4 * 4 + 2 * Half + lane % 2 + lane / 2 % 2 * kLanes;
}

struct Corners {
  Floats low, high;
};

// Its own inverse.
TILEWORK_INLINE Corners regroup(Floats a, Floats b) {
  return {shuffle<pairs<0>>(a, b), shuffle<pairs<1>>(a, b)};
}

Floats alternate(const float* pair) { return as<Floats>(broadcast<Longs>(load<uint64_t>(pair))); }

template <class Format>
[[gnu::flatten]] void encode(const cpu::Span& span, const void* parameters) {
  constexpr int64_t kBytes = Format::kBytes;
  const auto& [means, inverse_stds] = *static_cast<const Normalisation*>(parameters);
  const Floats shift_mean = alternate(means.data()), shift_scale = alternate(inverse_stds.data());
  const Floats growth_mean = alternate(&means[2]), growth_scale = alternate(&inverse_stds[2]);
  sweep<2 * kLanes, 1, kBytes, kBytes, kBytes>(span, [=](const Step& step) {
    const auto corners = [&](size_t operand) {
      return regroup(Format::read(step.data[operand]),
                     Format::read(step.data[operand] + kLanes * kBytes));
    };
    const Corners anchor = corners(1), truth = corners(2);
    const Floats size = anchor.high - anchor.low + 1;
    // Differences first: sums of coordinates far from the origin would cancel.
    const Floats shift = ((truth.low - anchor.low) + (truth.high - anchor.high)) / size;
    const Floats growth = logarithm((truth.high - truth.low + 1) / size);
    const auto [first, second] =
        regroup(multiply_add(shift, broadcast(0.5f), -shift_mean) * shift_scale,
                (growth - growth_mean) * growth_scale);
    if constexpr (kBytes == 4) {
      step.write(0, first);
      step.write(0, second, 1);
    } else {
      step.write(0, concatenate(Format::narrow(first), Format::narrow(second)));
    }
  });
}

}  // namespace

cpu::MapKernel kernel(DataType type) {
  return with_format(type, []<class Format>(Format) -> cpu::MapKernel { return encode<Format>; });
}

}  // namespace tilework::bounding_box_encode::TILEWORK_ISA
