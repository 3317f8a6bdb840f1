// The GEMM's loaders for an image and a packed filter. Rows past the end of y repeat its last.
#pragma once

#include "cuda/gemm/kernel.cuh"
#include "ops/conv/cuda/gemm_parameters.h"

namespace tilework::conv2d::on_gpu {

using cuda::thread_number;
using gemm::Bands, gemm::Corner, gemm::staged_offset;

// The chunks of one step. Four threads locate them for the block, a step ahead, which takes the
// divisions and 64-bit products out of everyone else's loop.
using StepChunks = Terms::Chunk[kStepChunks];
static_assert(2 * sizeof(StepChunks) == gemm::kTableBytes);

// The window of one output pixel.
class PixelWindow {
 public:
  PixelWindow() = default;

  __device__ PixelWindow(const GemmParameters& p, int group, int64_t pixel) {
    const Geometry& g = p.geometry;
    const auto at = p.locate(std::min(pixel, p.rows - 1));
    const int64_t top = g.rows.start(at.row), left = g.columns.start(at.column);
    const int64_t image = at.sample * g.x.sample + int64_t{group} * g.inputs * g.x.channel;
    origin_ = cuda::opaque(p.x + g.x.far_offset(image, top, left));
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

template <class Shape>
class FilterLoader {
 public:
  __device__ FilterLoader(const GemmParameters& p, const Corner& corner) {
    const int outputs = p.geometry.outputs;
    TILEWORK_UNROLL_ALL
    for (int i = 0; i < Rows::kCount; ++i) {
      const int row = corner.column + std::min(Rows::row(i), outputs - 1 - corner.column);
      rows_[i] = cuda::opaque(p.filter +
                              (int64_t{corner.product} * outputs + row) * p.terms.filter_pitch());
    }
  }

  __device__ void fetch(const StepChunks& chunks, std::byte* stage) const {
    const Terms::Chunk chunk = chunks[Rows::chunk()];
    TILEWORK_UNROLL_ALL
    for (int i = 0; i < Rows::kCount; ++i) {
      if (Shape::kColumns >= Rows::kRows || Rows::row(i) < Shape::kColumns) {
        cuda::copy_async(stage + Rows::offset(i), rows_[i] + chunk.weights, chunk.inputs > 0);
      }
    }
  }

 private:
  using Rows = Bands<Shape, Shape::kColumns>;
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
      windows_[i] = PixelWindow(p, corner.product, corner.row + Rows::row(i));
  }

  __device__ void fetch(const GemmParameters& p, const StepChunks& chunks, std::byte* stage) const {
    const Terms::Chunk chunk = chunks[Rows::chunk()];
    TILEWORK_UNROLL_ALL
    for (int i = 0; i < Rows::kCount; ++i) {
      const bool present = windows_[i].holds(p.geometry, chunk);
      cuda::copy_async(stage + Rows::offset(i), present ? windows_[i].address(chunk) : p.x,
                       present);
    }
  }

  __device__ void deposit(std::byte* /*stage*/) const {}

 private:
  using Rows = Bands<Shape, Shape::kRows>;
  PixelWindow windows_[Rows::kCount];
};

// A thread keeps to one pixel, so a warp's loads run along a row of an NCHW plane, and the
// transposition costs nothing: each thread writes a whole chunk.
template <class T, class Shape>
class ImageLoader<T, Shape, Loader::kGather> {
 public:
  __device__ ImageLoader(const GemmParameters& p, const Corner& corner)
      : window_(p, corner.product, corner.row + row()) {}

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
  static constexpr int kChunks = kStepChunks * Shape::kRows / Shape::kThreads;

  __device__ static int row() { return thread_number() % Shape::kRows; }
  __device__ static int chunk(int i) {
    return (Shape::kThreads > Shape::kRows ? thread_number() / Shape::kRows * kChunks : 0) + i;
  }

  PixelWindow window_;
  uint32_t elements_[kChunks][kCount];
};

// A stage is [input][pixel], as the planes lie.
template <class T, class Shape>
class ImageLoader<T, Shape, Loader::kPlanes> {
 public:
  __device__ ImageLoader(const GemmParameters& p, const Corner& corner) {
    const Geometry& g = p.geometry;
    const auto at = p.locate(std::min(corner.row + int64_t{8} * octet(), p.rows - 8));
    origin_ = p.x + g.x.at_pixel(at.sample, at.row, at.column) +
              int64_t{corner.product} * g.inputs * g.x.channel;
  }

  __device__ void fetch(const GemmParameters& p, const StepChunks& chunks, std::byte* stage) const {
    const Terms::Chunk first = chunks[0];
    TILEWORK_UNROLL_ALL
    for (int band = 0; band < kInputs; band += Shape::kThreads / kOctets) {
      const int row = band + thread_number() / kOctets;
      const bool present = row < first.inputs;
      cuda::copy_async(stage + gemm::transposed_offset<Shape>(row, octet()),
                       present ? origin_ + first.offset + row * p.geometry.x.channel : origin_,
                       present);
    }
  }

  __device__ void deposit(std::byte* /*stage*/) const {}

 private:
  static constexpr int kInputs = kStepBytes / 2, kOctets = Shape::kRows / 8;

  __device__ static int octet() { return thread_number() % kOctets; }

  const std::byte* origin_;
};

template <class T, class Shape, Loader Kind>
class ConvolutionLoaders {
 public:
  using Parameters = GemmParameters;
  static constexpr bool kTransposesA = Kind == Loader::kPlanes;

  __device__ ConvolutionLoaders(const Parameters& p, const Corner& corner, int first_step)
      : image_(p, corner), filter_(p, corner) {
    locate(p, first_step);
  }

  __device__ void fetch(const Parameters& p, int step, std::byte* x_stage,
                        std::byte* filter_stage) {
    filter_.fetch(chunks(step), filter_stage);
    image_.fetch(p, chunks(step), x_stage);
    locate(p, step + 1);
  }

  __device__ void deposit(std::byte* x_stage) const { image_.deposit(x_stage); }

 private:
  __device__ static StepChunks& chunks(int step) {
    return reinterpret_cast<StepChunks*>(cuda::shared_memory() +
                                         Shape::kStages * Shape::kStageBytes)[step & 1];
  }

  __device__ static void locate(const Parameters& p, int step) {
    const int chunk = thread_number();
    if (chunk < kStepChunks)
      chunks(step)[chunk] = p.terms.locate(p.geometry, step * kStepChunks + chunk);
  }

  ImageLoader<T, Shape, Kind> image_;
  FilterLoader<Shape> filter_;
};

template <class T, class Shape, Loader Kind>
constexpr GemmKernel kernel_of() {
  return gemm::gemm_kernel<T, Shape, ConvolutionLoaders<T, Shape, Kind>>;
}

template <class T>
GemmKernel gemm_kernel_for(size_t tile, Loader loader) {
  const auto choose = [&]<class Shape>(Shape) {
    if constexpr (sizeof(T) == 2) {
      if (loader == Loader::kPlanes) return kernel_of<T, Shape, Loader::kPlanes>();
    }
    return loader == Loader::kChannels ? kernel_of<T, Shape, Loader::kChannels>()
                                       : kernel_of<T, Shape, Loader::kGather>();
  };
  using gemm::TileShape;
  return std::array{choose(TileShape<0>{}), choose(TileShape<1>{}), choose(TileShape<2>{}),
                    choose(TileShape<3>{}), choose(TileShape<4>{})}[tile];
}

}  // namespace tilework::conv2d::on_gpu
