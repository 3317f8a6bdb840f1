// Conv2D as the matrix products that Hopper's tensor cores are given.
//
// For each group, y[channel][position] is the sum over taps of filter[channel][tap][input] times
// x[position + the tap's shift][input]. Positions number the output pixels of the whole batch in
// row-major order, with a few idle ones after each row and sample. Those make every shift a
// constant, so one copy of x in shared memory, with its halo, serves many taps.
#pragma once

#include <optional>

#include "cuda/hopper/matrix.h"
#include "ops/conv/cuda/geometry.h"

namespace tilework::conv2d::on_gpu::hopper {

// The output channels of one wgmma.
inline constexpr int kBandChannels = 64;

// One spatial axis. A view is x sampled with the stride: position p of view v holds coordinate
// p * stride + v * dilation - pad. Tap t reads view t % views, (t / views) * shift positions on.
struct Sweep {
  int input, output, stride, dilation, pad;
  int first_tap, taps;  // without those that lie wholly in padding
  int views, shift;
  int size;  // positions, the idle ones included

  // With as few views as the stride allows, where this one has a view for each tap.
  Sweep with_halo() const;

  int halo() const { return (taps - 1) / views * shift; }
  // How far the last position lies beyond the last coordinate.
  int overhang() const { return start(size - 1) - (input - 1); }
  bool is_identity() const { return taps == 1 && stride == 1 && pad == 0 && output == input; }
  TILEWORK_HOST_DEVICE int start(int position) const { return position * stride - pad; }
};

// How x reaches shared memory.
enum class Loader : uint8_t {
  kGather,    // any strides: through registers, with lanes along the positions
  kWindows,   // the same for unfolded windows
  kChannels,  // channels-last: by TMA, or f32 through registers 16 bytes at a time
  kPlanes,    // pointwise on 16-bit NCHW: asynchronous copies, which the tensor cores transpose
};

struct Product {
  static constexpr int kMostUnfolded = 512;

  // Nothing where the layer is empty, or beyond the kernel's 32-bit arithmetic.
  static std::optional<Product> of(const Geometry& g);

  // Narrow groups are multiplied this many at a time, by a block-diagonal filter.
  int bundle;
  // With few input channels, a whole window counts as the inputs of a single tap.
  bool unfolded;
  int groups, inputs, outputs;  // after both
  int filter_rows, filter_columns;
  Sweep rows, columns;

  // A row of shared memory holds a block of inputs: 64 of 16 bits, or 16 of f32 as two TF32 halves.
  int block_inputs;
  int blocks() const { return (inputs + block_inputs - 1) / block_inputs; }

  // The packed filter is [channel][tap][input], with this many bytes for each tap.
  int tap_bytes;
};

}  // namespace tilework::conv2d::on_gpu::hopper
