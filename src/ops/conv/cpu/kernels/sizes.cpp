// The magnitudes of inputs and weights, which bound the error of a Winograd tile.
#include "cpu/simd/float_formats.h"
#include "ops/conv/cpu/kernels/tile_outputs.h"

namespace tilework::conv2d::TILEWORK_ISA {
namespace {

using namespace tilework::TILEWORK_ISA;

void measure_lines(const LineSizes& arguments) {
  const LineSizes in = arguments;
  const int64_t last = (in.words - 1) / kLanes * kLanes;
  const Ints live = lane_numbers() < static_cast<int32_t>(in.words - last);
  const float root = __builtin_sqrtf(static_cast<float>(in.phases * in.runs * in.words));
  for (int64_t line = 0; line < in.lines; ++line) {
    LaneMagnitudes terms;
    for (int64_t phase = 0; phase < in.phases; ++phase) {
      const float* values = in.values + line * in.line_pitch + phase * in.phase_pitch;
      for (int64_t run = 0; run < in.runs; ++run, values += in.run_pitch) {
        for (int64_t word = 0; word < last; word += kLanes) terms.include(load(values + word));
        terms.include(as<Floats>(load<Ints>(values + last) & live));
      }
    }
    in.sizes[line] = terms.total().size(root);
  }
}

void raise_to_columns(const float* matrix, int64_t rows, int64_t width, float* largest) {
  constexpr int kChains = 4;
  for (int64_t column = 0; column < width; column += kLanes) {
    Floats most[kChains] = {load(largest + column)};
    const auto raise = [&](int chain, int64_t row) {
      most[chain] = at_least(most[chain], VectorMath::abs(load(matrix + row * width + column)));
    };
    int64_t row = 0;
    for (; row + kChains <= rows; row += kChains) {
      TILEWORK_UNROLL
      for (int chain = 0; chain < kChains; ++chain) raise(chain, row + chain);
    }
    for (; row < rows; ++row) raise(0, row);
    store(largest + column, at_least(at_least(most[0], most[1]), at_least(most[2], most[3])));
  }
}

float sum_terms(const Source& x, const Source& weights, int64_t count, float enough) {
  return with_format(x.type, [&]<class Format>(Format) {
    const auto read = [&](const Source& row, int64_t first) {
      const std::byte* const from = row.data + first * row.column_stride;
      const int64_t live = std::min<int64_t>(count - first, kLanes);
      return row.column_stride == Format::kBytes && live == kLanes
                 ? Format::read(from)
                 : Format::gather(from, row.column_stride, live);
    };
    float sum = 0;
    for (int64_t first = 0; first < count && !(sum >= enough); first += kLanes) {
      const Floats terms = VectorMath::abs(read(x, first) * read(weights, first));
      sum += across_lanes(terms, [](Floats a, Floats b) { return a + b; })[0];
    }
    return sum;
  });
}

}  // namespace

constinit const SizeKernels kSizes{measure_lines, raise_to_columns, sum_terms};

}  // namespace tilework::conv2d::TILEWORK_ISA
