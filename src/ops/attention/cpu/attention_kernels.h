// What attention does to a block of scores between its two products.
#pragma once

#include <cstddef>

#include "core/data_type.h"
#include "cpu/dispatch.h"

namespace tilework::attention {

// Rows of f32, each with room for whole vectors.
struct Rows {
  float* data;
  int64_t pitch, count, length;

  float* operator[](int64_t row) const { return data + row * pitch; }
};

struct Mask {
  const std::byte* data;
  DataType type;
  int64_t row_stride;
};

// A softmax over some of the keys: each row's largest score, the total of its terms relative to
// that, and their weighted sum of values. Both lists have room for whole vectors.
struct Partial {
  float *largest, *totals;
  Rows sums;
};

struct Kernels {
  void (*cap)(const Rows& scores, float limit);  // limit * tanh(score / limit)
  void (*add_mask)(const Rows& scores, const Mask& mask);

  // One step of a running softmax. Scores become terms relative to each row's largest so far, and
  // its total and weighted sums are rescaled to match. Scores past the length must be -infinity,
  // and both lists have room for whole vectors.
  void (*weigh)(const Rows& scores, float* largest, float* totals, const Rows& sums);

  // Multiplies each row by its own factor.
  void (*scale)(const Rows& rows, const float* factors);

  // Makes the first the softmax over the keys of both.
  void (*merge)(const Partial& into, const Partial& part);
};

TILEWORK_DECLARE_PER_ISA(extern const Kernels kKernels;)

inline const Kernels& kernels_for(cpu::Isa isa) { return TILEWORK_FOR_ISA(isa, kKernels); }

}  // namespace tilework::attention
