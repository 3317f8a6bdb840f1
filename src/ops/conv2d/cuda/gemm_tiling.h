// The index arithmetic of the implicit GEMM, and the choice of its tile.
//
// For each group, y[pixel][channel] is the sum over terms of x[pixel][term] filter[channel][term].
// Pixels run over the whole batch. Terms come in chunks of 16 bytes of adjacent input channels
// under one tap, and a step of the main loop takes four chunks.
#pragma once

#include "cuda/divisor.h"
#include "ops/conv2d/cuda/geometry.h"

namespace tilework::conv2d::on_gpu {

inline constexpr int kChunkBytes = 16, kStepChunks = 4, kStepBytes = kChunkBytes * kStepChunks;

// After the stages: where the chunks of two steps lie.
inline constexpr int kTableBytes = 2 * kStepChunks * 32;

struct GemmTile {
  int pixels, channels;            // of a block
  int warp_pixels, warp_channels;  // 64 x 32 leaves half of 128 registers for everything else
  int stages;                      // steps in shared memory
  int resident;                    // blocks that a multiprocessor's registers should hold

  constexpr int threads() const { return pixels / warp_pixels * (channels / warp_channels) * 32; }
  constexpr int stage_bytes() const { return (pixels + channels) * kStepBytes; }
  constexpr int shared_bytes() const { return stages * stage_bytes() + kTableBytes; }
};

inline constexpr std::array<GemmTile, 5> kGemmTiles{{{128, 128, 64, 32, 3, 2},
                                                     {128, 64, 64, 32, 4, 3},
                                                     {64, 64, 32, 32, 4, 4},
                                                     {128, 32, 32, 32, 4, 4},
                                                     {128, 16, 32, 16, 4, 4}}};

// How x reaches shared memory.
enum class Loader : uint8_t {
  kGather,    // any strides: element by element through registers, with lanes along the pixels
  kChannels,  // channels-last: asynchronous copies of chunks
  kPlanes,    // pointwise on 16-bit NCHW: asynchronous copies of pixels, transposed on the way out
};

// The best that the strides allow. Any but kGather also needs an aligned address.
Loader loader_for(const Geometry& geometry);

// Where a chunk of a step's row lies in shared memory. Eight rows of one chunk, which is what every
// access takes, fall on all 32 banks.
TILEWORK_HOST_DEVICE constexpr int staged_offset(int row, int chunk) {
  return row * kStepBytes + (chunk ^ (row >> 1 & 3)) * kChunkBytes;
}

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

// Where there are too few tiles to fill the GPU, the steps are split too, and a second kernel adds
// the parts in order.
struct GemmTiling {
  // The lowest estimate among the tiles whose name is `forced`, or among all if it names none.
  GemmTiling(const Geometry& geometry, int steps, int multiprocessors, std::string_view forced);

  size_t tile = 0;
  int splits = 1, split_steps = 0;
  int64_t channel_tiles = 0, pixel_tiles = 0, blocks = 0;

  // Shares the steps among at most this many parts.
  void split(int steps, int parts);

  std::string name() const;
};

}  // namespace tilework::conv2d::on_gpu
