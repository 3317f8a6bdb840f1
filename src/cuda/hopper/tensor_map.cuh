// Describes tensors of 16-bit units to TMA. It copies 128 bytes of the innermost axis at a time,
// into the rows of matrix.h, and gives zeros for what lies outside the tensor.
#pragma once

#include <cuda.h>

#include <array>

namespace tilework::cuda {

// Innermost axis first. The address and the strides are multiples of 16 bytes.
template <size_t Rank>
struct MappedShape {
  std::array<cuuint64_t, Rank> sizes;
  std::array<cuuint64_t, Rank - 1> strides;
};

// For load_box(). A box has one index of the middle axis, and `rows` of the outer one.
CUtensorMap map_boxes(const void* data, const MappedShape<3>& shape, int rows, int device);

// The pixels that load_pixels() steps through, as {column, row}: from `first` by `steps`, up to the
// image's last plus `beyond`; then on to the next row, and the next sample.
struct PixelOrder {
  std::array<int, 2> first, beyond, steps;
};

// For load_pixels(), on channels-last images.
CUtensorMap map_pixels(const void* data, const MappedShape<4>& shape, const PixelOrder& order,
                       int pixels, int device);

}  // namespace tilework::cuda
