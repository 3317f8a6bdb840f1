// Takes a warp's sums to y. They pass through shared memory, a slab of 32 pixels at a time, so that
// the residual is read and y written along whichever axis is contiguous.
#pragma once

#include "ops/conv2d/cuda/algorithm.cuh"
#include "ops/conv2d/cuda/gemm_loaders.cuh"

namespace tilework::conv2d::on_gpu {

// As the tensor cores leave them, in pieces of 16 pixels by 8 channels. Lane l has pixels l / 4 and
// 8 more, at channels 2 (l % 4) and the next.
template <class Shape>
struct Sums {
  static constexpr int kDown = Shape::kWarpPixels / 16, kAcross = Shape::kWarpChannels / 8;
  static constexpr int kCount = kDown * kAcross * 4;

  float pieces[kDown][kAcross][4];

  __device__ float& operator[](int i) { return pieces[i / 4 / kAcross][i / 4 % kAcross][i % 4]; }
  __device__ static int pixel(int i) { return i / 4 / kAcross * 16 + i % 4 / 2 * 8 + lane() / 4; }
  __device__ static int channel(int i) { return i / 4 % kAcross * 8 + lane() % 4 * 2 + i % 2; }
  __device__ static int lane() { return thread_number() % cuda::kWarp; }
};

template <class T, class Shape>
class GemmEpilogue {
 public:
  static constexpr int kPixels = 32, kChannels = Shape::kWarpChannels;
  static constexpr int kPitch = 36;  // keeps rows aligned, and spreads a piece over the banks
  static constexpr int kSlabBytes = kPixels * kPitch * 4;
  static_assert(Shape::kThreads / cuda::kWarp * kSlabBytes <= Shape::kStages * Shape::kStageBytes);

  __device__ GemmEpilogue(const GemmParameters& p, const Corner& corner, int split)
      : p_(p),
        slab_(reinterpret_cast<float*>(cuda::shared_memory() +
                                       ptrdiff_t{thread_number() / cuda::kWarp} * kSlabBytes)),
        pixel_(corner.pixel),
        channel_(int64_t{corner.group} * p.geometry.outputs + corner.channel),
        channels_(p.geometry.outputs - corner.channel),
        split_(split) {}

  __device__ void finish(Sums<Shape>& sums) {
    using S = Sums<Shape>;
    constexpr int kEach = kPixels * kChannels / cuda::kWarp;
    float bias[kChannels / 4];
    TILEWORK_UNROLL_ALL
    for (int i = 0; i < kChannels / 4; ++i) {
      const int channel = S::channel(i / 2 * 4 + i % 2);
      const bool present = p_.data.bias != nullptr && split_ == 0 && channel < channels_;
      bias[i] = present ? cuda::widen(cuda::load<T>(p_.data.bias +
                                                    (channel_ + channel) * p_.geometry.bias_stride))
                        : 0;
    }
    const int pixel_step = p_.along_channels ? kPitch : 1,
              channel_step = p_.along_channels ? 1 : kPitch;
    TILEWORK_UNROLL_NONE
    for (int done = 0; done < Shape::kWarpPixels && pixel_ < p_.pixels; done += kPixels) {
      TILEWORK_UNROLL_ALL
      for (int i = 0; i < kEach; ++i) {
        slab_[S::pixel(i) * pixel_step + S::channel(i) * channel_step] =
            sums[i] + bias[i / 4 % S::kAcross * 2 + i % 2];
        // The second slab moves down, so that this loop's code stands once.
        if constexpr (S::kCount > kEach) sums[i] = sums[i + kEach];
      }
      __syncwarp();
      if (p_.parts != nullptr) {
        write_part();
      } else if (p_.packs) {
        write<cuda::kPackCount<T>>();
      } else {
        write<1>();
      }
      __syncwarp();
      pixel_ += kPixels;
    }
  }

 private:
  // A place in the slab.
  struct Spot {
    int pixel, channel;
    bool live;
    const float* sums;
  };

  __device__ Spot spot(int element) const {
    const int row = p_.along_channels ? element / kChannels : element / kPixels;
    const int column = p_.along_channels ? element % kChannels : element % kPixels;
    const int pixel = p_.along_channels ? row : column, channel = p_.along_channels ? column : row;
    return {pixel, channel, pixel_ + pixel < p_.pixels && channel < channels_,
            &slab_[row * kPitch + column]};
  }

  __device__ void write_part() const {
    float* const part = p_.parts + split_ * p_.pixels * p_.channels;
    TILEWORK_UNROLL_NONE
    for (int element = Sums<Shape>::lane(); element < kPixels * kChannels; element += cuda::kWarp) {
      const Spot at = spot(element);
      const int64_t pixel = pixel_ + at.pixel, channel = channel_ + at.channel;
      if (at.live)
        part[p_.along_channels ? pixel * p_.channels + channel : channel * p_.pixels + pixel] =
            *at.sums;
    }
  }

  template <int Count>
  __device__ void write() const {
    using Values = cuda::Pack<T, Count>;
    constexpr int kRounds = kChannels / Count, kBatch = kRounds < 4 ? kRounds : 4;
    const Geometry& g = p_.geometry;
    const int lane = Sums<Shape>::lane();
    // Each lane finds one pixel, for all.
    const auto mine = p_.locate(std::min(pixel_ + lane, p_.pixels - 1));
    const int64_t in_y = g.y.at_pixel(mine.sample, mine.row, mine.column);
    const int64_t in_residual = g.residual.at_pixel(mine.sample, mine.row, mine.column);
    TILEWORK_UNROLL_NONE
    for (int round = 0; round < kRounds; round += kBatch) {
      const auto spot_of = [&](int i) { return spot(((round + i) * cuda::kWarp + lane) * Count); };
      // Loads first, since y may lie over the residual and no compiler would move them.
      Values residuals[kBatch] = {};
      if (p_.data.residual != nullptr) {
        TILEWORK_UNROLL_ALL
        for (int i = 0; i < kBatch; ++i) {
          const Spot at = spot_of(i);
          const int64_t offset = __shfl_sync(~0U, in_residual, at.pixel) +
                                 (channel_ + at.channel) * g.residual.channel;
          if (at.live) residuals[i] = cuda::load<Values>(p_.data.residual + offset);
        }
      }
      TILEWORK_UNROLL_ALL
      for (int i = 0; i < kBatch; ++i) {
        const Spot at = spot_of(i);
        const int64_t offset =
            __shfl_sync(~0U, in_y, at.pixel) + (channel_ + at.channel) * g.y.channel;
        const auto sums = *reinterpret_cast<const cuda::Pack<float, Count>*>(at.sums);
        const Values results = Values::of([&](int j) {
          return activate<T>(sums[j] + cuda::widen(residuals[i][j]), g.activation);
        });
        if (at.live) cuda::store(p_.data.y + offset, results);
      }
    }
  }

  const GemmParameters& p_;
  float* slab_;
  int64_t pixel_, channel_;  // the slab's first
  int channels_;             // from there to the end of the group
  int split_;
};

}  // namespace tilework::conv2d::on_gpu
