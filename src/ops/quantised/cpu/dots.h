// Layers whose sums go from the dot product of bytes to 8-bit results without leaving the
// registers.
#pragma once

#include "cpu/gemm/recoded.h"
#include "ops/quantised/cpu/quantised_kernels.h"

namespace tilework::quantised {

inline constexpr int64_t kDotPixels = 8;  // the most of a tile

// A row of an image, as words that hold one channel of four adjacent pixels. Word j begins at pixel
// 2 j - pad. They are [vector of channels][word][lane].
struct Quads {
  const std::byte* x;
  int64_t step, pixels, pad, channels;
  uint8_t zero, flip;  // the first stands beyond the pixels, and the second is XORed with all
  int32_t* to;
  int64_t words;
};

// One row of a depthwise layer's results. At each step it reads Quads from x + offsets[step] on.
struct QuadRow {
  const int32_t* x;
  const int64_t* offsets;
  int64_t steps, words;
  bool shares_words;       // at a stride of 1, between an even pixel and the next
  const int32_t* weights;  // [vector of channels][step][pixel that shares the word][lane]
};

// The Sums' own `data` is not used, and their rows are pixels.
struct DotKernels {
  void (*gather_quads)(const Quads&);
  void (*depthwise)(const QuadRow&, const Sums&);

  // For one of ByteMatrices' panels, and at least kDotPixels rows.
  void (*product)(const cpu::gemm::ByteRows& a, const float* panel, int64_t words, const Sums&);
};

TILEWORK_DECLARE_PER_ISA(extern const DotKernels kDotKernels;)

// For a layer that Depthwise::is_quicker_by_dots.
std::unique_ptr<Plan> plan_dot_depthwise(const Layer& layer, const cpu::Machine& machine);

}  // namespace tilework::quantised
