// Bring one step of a block's operands into shared memory.
//
// fetch() starts the loads, and deposit() finishes those that pass through registers; a step's
// products come between the two. Rows past the end of y repeat its last, and are never written.
#pragma once

#include "cuda/launch.cuh"
#include "cuda/pack.cuh"
#include "ops/conv2d/cuda/gemm_parameters.h"

namespace tilework::conv2d::on_gpu {

template <size_t Tile>
struct GemmShape {
  static constexpr int kPixels = kGemmTiles[Tile].pixels, kChannels = kGemmTiles[Tile].channels;
  static constexpr int kWarpPixels = kGemmTiles[Tile].warp_pixels;
  static constexpr int kWarpChannels = kGemmTiles[Tile].warp_channels;
  static constexpr int kThreads = kGemmTiles[Tile].threads(), kStages = kGemmTiles[Tile].stages;
  static constexpr int kStageBytes = kGemmTiles[Tile].stage_bytes();
  static constexpr int kResident = kGemmTiles[Tile].resident;
};

// The corner of a block's or a warp's tile.
struct Corner {
  int64_t pixel;
  int group, channel;  // within the group
};

using cuda::thread_number;

// The chunks of one step. Four threads locate them for the block, a step ahead, which takes the
// divisions and 64-bit products out of everyone else's loop.
using StepChunks = Terms::Chunk[kStepChunks];
static_assert(2 * sizeof(StepChunks) == kTableBytes);

// The window of one output pixel.
class PixelWindow {
 public:
  PixelWindow() = default;

  __device__ PixelWindow(const GemmParameters& p, int group, int64_t pixel) {
    const Geometry& g = p.geometry;
    const auto at = p.locate(std::min(pixel, p.pixels - 1));
    const int64_t top = g.rows.start(at.row), left = g.columns.start(at.column);
    const int64_t image = at.sample * g.x.sample + int64_t{group} * g.inputs * g.x.channel;
    origin_ = cuda::opaque(p.data.x + g.x.far_offset(image, top, left));
    top_ = static_cast<uint32_t>(top);
    left_ = static_cast<uint32_t>(left);
  }

  __device__ bool holds(const Geometry& g, const Terms::Chunk& chunk) const {
    const bool down = top_ + chunk.down < g.rows.input,
               across = left_ + chunk.right < g.columns.input;
    return down && across && chunk.inputs > 0;
  }

  __device__ const std::byte* address(const Terms::Chunk& chunk) const {
    return origin_ + chunk.offset;
  }

 private:
  const std::byte* origin_;
  uint32_t top_, left_;
};

// Four neighbouring threads copy the four chunks of a row, and a block a band of rows at a time.
template <class Shape, int Rows>
struct Bands {
  static constexpr int kRows = Shape::kThreads / kStepChunks, kCount = (Rows + kRows - 1) / kRows;

  __device__ static int chunk() { return thread_number() % kStepChunks; }
  __device__ static int row(int band) { return band * kRows + thread_number() / kStepChunks; }
  __device__ static int offset(int band) {
    return staged_offset(row(0), chunk()) + band * kRows * kStepBytes;
  }
};

template <class Shape>
class FilterLoader {
 public:
  __device__ FilterLoader(const GemmParameters& p, const Corner& corner) {
    const int outputs = p.geometry.outputs;
    TILEWORK_UNROLL_ALL
    for (int i = 0; i < Rows::kCount; ++i) {
      const int row = corner.channel + std::min(Rows::row(i), outputs - 1 - corner.channel);
      rows_[i] = cuda::opaque(p.data.filter +
                              (int64_t{corner.group} * outputs + row) * p.terms.filter_pitch());
    }
  }

  __device__ void fetch(const StepChunks& chunks, std::byte* stage) const {
    const Terms::Chunk chunk = chunks[Rows::chunk()];
    TILEWORK_UNROLL_ALL
    for (int i = 0; i < Rows::kCount; ++i) {
      if (Shape::kChannels >= Rows::kRows || Rows::row(i) < Shape::kChannels) {
        cuda::copy_async(stage + Rows::offset(i), rows_[i] + chunk.weights, chunk.inputs > 0);
      }
    }
  }

 private:
  using Rows = Bands<Shape, Shape::kChannels>;
  const std::byte* rows_[Rows::kCount];
};

template <class T, class Shape, Loader Kind>
class ImageLoader;

template <class T, class Shape>
class ImageLoader<T, Shape, Loader::kChannels> {
 public:
  __device__ ImageLoader(const GemmParameters& p, const Corner& corner) {
    TILEWORK_UNROLL_ALL
    for (int i = 0; i < Rows::kCount; ++i)
      windows_[i] = PixelWindow(p, corner.group, corner.pixel + Rows::row(i));
  }

  __device__ void fetch(const GemmParameters& p, const StepChunks& chunks, std::byte* stage) const {
    const Terms::Chunk chunk = chunks[Rows::chunk()];
    TILEWORK_UNROLL_ALL
    for (int i = 0; i < Rows::kCount; ++i) {
      const bool present = windows_[i].holds(p.geometry, chunk);
      cuda::copy_async(stage + Rows::offset(i), present ? windows_[i].address(chunk) : p.data.x,
                       present);
    }
  }

  __device__ void deposit(std::byte* /*stage*/) const {}

 private:
  using Rows = Bands<Shape, Shape::kPixels>;
  PixelWindow windows_[Rows::kCount];
};

// A thread keeps to one pixel, so a warp's loads run along a row of an NCHW plane, and the
// transposition costs nothing: each thread writes a whole chunk.
template <class T, class Shape>
class ImageLoader<T, Shape, Loader::kGather> {
 public:
  __device__ ImageLoader(const GemmParameters& p, const Corner& corner)
      : window_(p, corner.group, corner.pixel + row()) {}

  __device__ void fetch(const GemmParameters& p, const StepChunks& chunks, std::byte* /*stage*/) {
    TILEWORK_UNROLL_ALL
    for (int i = 0; i < kChunks; ++i) {
      const Terms::Chunk at = chunks[chunk(i)];
      const int count = window_.holds(p.geometry, at) ? at.inputs : 0;
      const std::byte* from = window_.address(at);
      TILEWORK_UNROLL_ALL
      for (int j = 0; j < kCount; ++j, from += p.geometry.x.channel)
        elements_[i][j] = cuda::load_or_zero<U>(from, j < count);
    }
  }

  __device__ void deposit(std::byte* stage) const {
    TILEWORK_UNROLL_ALL
    for (int i = 0; i < kChunks; ++i) {
      cuda::store(stage + staged_offset(row(), chunk(i)),
                  cuda::Pack<U>::of([&](int j) { return static_cast<U>(elements_[i][j]); }));
    }
  }

 private:
  using U = cuda::Unsigned<sizeof(T)>;
  static constexpr int kCount = cuda::kPackCount<T>;
  static constexpr int kChunks = kStepChunks * Shape::kPixels / Shape::kThreads;

  __device__ static int row() { return thread_number() % Shape::kPixels; }
  __device__ static int chunk(int i) {
    return (Shape::kThreads > Shape::kPixels ? thread_number() / Shape::kPixels * kChunks : 0) + i;
  }

  PixelWindow window_;
  uint32_t elements_[kChunks][kCount];
};

// A stage is [input][pixel], as the planes lie. This gives the offset of eight pixels of an input.
template <class Shape>
__device__ int planar_offset(int input, int octet) {
  return input * Shape::kPixels * 2 + (octet ^ (input & 7)) * kChunkBytes;
}

template <class T, class Shape>
class ImageLoader<T, Shape, Loader::kPlanes> {
 public:
  __device__ ImageLoader(const GemmParameters& p, const Corner& corner) {
    const Geometry& g = p.geometry;
    const auto at = p.locate(std::min(corner.pixel + int64_t{8} * octet(), p.pixels - 8));
    origin_ = p.data.x + g.x.at_pixel(at.sample, at.row, at.column) +
              int64_t{corner.group} * g.inputs * g.x.channel;
  }

  __device__ void fetch(const GemmParameters& p, const StepChunks& chunks, std::byte* stage) const {
    const Terms::Chunk first = chunks[0];
    TILEWORK_UNROLL_ALL
    for (int band = 0; band < kInputs; band += Shape::kThreads / kOctets) {
      const int row = band + thread_number() / kOctets;
      const bool present = row < first.inputs;
      cuda::copy_async(stage + planar_offset<Shape>(row, octet()),
                       present ? origin_ + first.offset + row * p.geometry.x.channel : origin_,
                       present);
    }
  }

  __device__ void deposit(std::byte* /*stage*/) const {}

 private:
  static constexpr int kInputs = kStepBytes / 2, kOctets = Shape::kPixels / 8;

  __device__ static int octet() { return thread_number() % kOctets; }

  const std::byte* origin_;
};

}  // namespace tilework::conv2d::on_gpu
