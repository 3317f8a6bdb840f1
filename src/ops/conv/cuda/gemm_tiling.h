// Conv2D as an implicit GEMM: each group is a product, whose rows are the pixels of the whole batch
// and whose columns are output channels. A chunk of terms is adjacent input channels under one tap.
#pragma once

#include "cuda/divisor.h"
#include "cuda/gemm/tiling.h"
#include "ops/conv/cuda/geometry.h"

namespace tilework::conv2d::on_gpu {

namespace gemm = cuda::gemm;
using gemm::kChunkBytes, gemm::kStepBytes, gemm::kStepChunks;

// How x reaches shared memory.
enum class Loader : uint8_t {
  kGather,    // any strides: element by element through registers, with lanes along the pixels
  kChannels,  // channels-last: asynchronous copies of chunks
  kPlanes,    // pointwise on 16-bit NCHW: asynchronous copies of pixels, transposed on the way out
};

// The best that the strides allow. Any but kGather also needs an aligned address.
Loader loader_for(const Geometry& geometry);

// The order of the terms, without the taps that lie wholly in padding. Where it can, a step takes
// the same channels as the last under the next tap, which the gather then finds in L1.
class Terms {
 public:
  struct alignas(16) Chunk {
    int64_t offset;        // in x, from an output's first tap
    uint32_t down, right;  // the same in pixels
    uint32_t weights;      // its offset in a row of the packed filter
    int inputs;            // from its first to the end of the group; 0 past the last chunk
  };

  explicit Terms(const Geometry& geometry);

  int steps() const { return (chunks_ + kStepChunks - 1) / kStepChunks; }

  // The packed filter is [channel][tap row][tap column][input, in whole chunks].
  TILEWORK_HOST_DEVICE int64_t filter_pitch() const { return filter_pitch_; }

  TILEWORK_HOST_DEVICE Chunk locate(const Geometry& g, int chunk) const {
    if (chunk >= chunks_) return {};
    const auto run = run_.divide(chunk), tap = taps_.divide(run.quotient);
    const auto at = columns_.divide(tap.remainder);
    const int row = first_row_ + at.quotient, column = first_column_ + at.remainder;
    const int within = tap.quotient * run_.value() + run.remainder, input = within * chunk_inputs_;
    const int64_t down = int64_t{row} * g.rows.dilation,
                  right = int64_t{column} * g.columns.dilation;
    return {g.x.far_offset(input * g.x.channel, down, right), static_cast<uint32_t>(down),
            static_cast<uint32_t>(right),
            ((row * g.columns.taps + column) * tap_chunks_ + within) * kChunkBytes,
            g.inputs - input};
  }

 private:
  int chunk_inputs_, tap_chunks_, chunks_;
  int first_row_, first_column_;
  int64_t filter_pitch_;
  cuda::Divisor<int32_t> run_, taps_, columns_;
};

gemm::Extent extent_of(const Geometry& geometry);

// Among all the tiles.
gemm::Tiling choose_tiling(const Geometry& geometry, int multiprocessors, std::string_view forced);

}  // namespace tilework::conv2d::on_gpu
