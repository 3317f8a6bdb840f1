// Takes a consumer's sums to y. They pass through a slab in shared memory, whose rows run along y's
// closest axis. Where at most a clip remains, 16-bit results are rounded before they go there.
// Otherwise the slab is wide: it holds f32, to which the residual and the other blocks' slabs are
// added.
#pragma once

#include "cuda/hopper/instructions.cuh"
#include "ops/conv/cuda/algorithm.cuh"
#include "ops/conv/cuda/hopper/parameters.cuh"
#include "ops/conv/cuda/hopper/tf32.cuh"

namespace tilework::conv2d::on_gpu::hopper {

// Offsets in shared memory are meant to have 32 bits.
// NOLINTBEGIN(bugprone-implicit-widening-of-multiplication-result)

template <class T, int Bands, int Positions>
class Epilogue {
 public:
  // Starts to load the bias, which then arrives during the products.
  __device__ Epilogue(const Parameters& p, int consumer, const Corner& corner)
      : p_(p),
        consumer_(consumer),
        position_(corner.position),
        channel_(corner.group * p.product.outputs + corner.channel),
        channels_(p.product.outputs - corner.channel) {
    TILEWORK_UNROLL_ALL
    for (int i = 0; i < 2 * Bands; ++i) {
      const int channel = i / 2 * kBandChannels + i % 2 * 8 + warp() * 16 + lane() / 4;
      bias_[i] =
          cuda::load_or_zero<T>(p.data.bias + (channel_ + channel) * p.geometry.bias_stride,
                                p.data.bias != nullptr && channel < channels_ && p.split() == 0);
    }
  }

  __device__ void finish(const float (&sums)[Bands][Positions / 2]) {
    const bool suspect = p_.product.bundle > 1 && has_nan(sums[0]);
    if constexpr (sizeof(T) == 2) {
      if (!p_.tiling.wide) {
        return p_.along_channels ? finish<T, true>(sums, suspect) : finish<T, false>(sums, suspect);
      }
    }
    p_.along_channels ? finish<float, true>(sums, suspect) : finish<float, false>(sums, suspect);
  }

 private:
  static constexpr int kPositions = Positions < kSlabPositions ? Positions : kSlabPositions;
  static constexpr int kAcross = Positions / kPositions;  // slabs in a band
  static constexpr int64_t kIdle = std::numeric_limits<int64_t>::min();

  // In bytes. The padding spreads a warp's writes over all banks.
  template <class S, bool AlongChannels>
  static constexpr int kPitch = (sizeof(S) == 4 && AlongChannels ? 68 : 72) * sizeof(S);

  struct alignas(16) Pixel {
    int64_t y, residual;

    __device__ bool is_idle() const { return y >> 32 == kIdle >> 32; }
  };

  __device__ int thread() const { return thread_ % kWarpgroup; }
  __device__ int warp() const { return thread() / cuda::kWarp; }
  __device__ int lane() const { return thread() % cuda::kWarp; }

  __device__ std::byte* slab() const {
    return cuda::shared_memory() + p_.tiling.shared.slabs + consumer_ * p_.tiling.shared.slab_bytes;
  }

  template <class S, bool AlongChannels>
  __device__ std::byte* in_slab(int channel, int position) const {
    return slab() + (AlongChannels ? position : channel) * kPitch<S, AlongChannels> +
           (AlongChannels ? channel : position) * int{sizeof(S)};
  }

  __device__ Pixel* pixels() const {
    return reinterpret_cast<Pixel*>(cuda::shared_memory() + p_.tiling.shared.pixels) +
           consumer_ * kSlabPositions;
  }

  __device__ bool is_output(const Position& at) const {
    return at.sample < p_.batch && at.row < p_.tiling.rows.output &&
           at.column < p_.tiling.columns.output;
  }

  __device__ static bool has_nan(const float (&sums)[Positions / 2]) {
    float largest[4] = {};
    TILEWORK_UNROLL_ALL
    for (int i = 0; i < Positions / 2; ++i) largest[i % 4] = cuda::maximum(largest[i % 4], sums[i]);
    return __any_sync(~0U, cuda::is_nan(largest[0] + largest[1] + largest[2] + largest[3])) != 0;
  }

  template <class S>
  __device__ void synchronize() const {
    sizeof(S) == 4 && p_.tiling.splits > 1 ? cuda::sync_cluster() : cuda::sync_warpgroup(consumer_);
  }

  template <class S, bool AlongChannels>
  __device__ void finish(const float (&sums)[Bands][Positions / 2], bool suspect) {
    TILEWORK_UNROLL_NONE
    for (int slab = 0; slab < Bands * kAcross; ++slab) {
      thread_ = cuda::fresh_thread_number();
      const int channel = slab / kAcross * kBandChannels;
      const int position = position_ + slab % kAcross * kPositions;
      // Registers have no addresses, so this much stands once for each slab.
      TILEWORK_UNROLL_ALL
      for (int i = 0; i < Bands * kAcross; ++i) {
        if (i == slab) {
          fill<S, AlongChannels>(&sums[i / kAcross][i % kAcross * kPositions / 2],
                                 &bias_[i / kAcross * 2]);
        }
      }
      if (thread() < kPositions) {
        const Position at = p_.locate(position + thread());
        const Geometry& g = p_.geometry;
        Pixel& pixel = pixels()[thread()];
        pixel.y = is_output(at) ? g.y.at_pixel(at.sample, at.row, at.column) : kIdle;
        if (sizeof(S) == 4) pixel.residual = g.residual.at_pixel(at.sample, at.row, at.column);
      }
      if (Bands == 1 && suspect) recompute_nans<S, AlongChannels>(position);
      synchronize<S>();
      thread_ = cuda::fresh_thread_number();
      drain_widest<S, AlongChannels, 16 / sizeof(S)>(channel);
      synchronize<S>();
    }
  }

  template <class S, bool AlongChannels>
  __device__ void fill(const float* sums, const uint32_t* bias_bits) const {
    const float bias[2] = {cuda::widen(cuda::from_bits<T>(bias_bits[0])),
                           cuda::widen(cuda::from_bits<T>(bias_bits[1]))};
    if constexpr (sizeof(S) == 2) {
      const cuda::PairClip<T> clip(p_.geometry.activation);
      const int channel = warp() * 16 + (lane() & 8), position = lane() / 16 * 8;
      TILEWORK_UNROLL_ALL
      for (int first = 0; first < kPositions; first += 16, sums += 8) {
        uint32_t pairs[4];
        TILEWORK_UNROLL_ALL
        for (int i = 0; i < 4; ++i)
          pairs[i] = clip(sums[2 * i] + bias[i % 2], sums[2 * i + 1] + bias[i % 2]);
        cuda::store_matrices<AlongChannels>(
            AlongChannels ? in_slab<S, true>(channel, first + position + lane() % 8)
                          : in_slab<S, false>(channel + lane() % 8, first + position),
            pairs);
      }
    } else {
      TILEWORK_UNROLL_ALL
      for (int i = 0; i < kPositions / 2; i += 2) {
        const int channel = warp() * 16 + i % 4 * 4 + lane() / 4;
        const int position = i / 4 * 8 + lane() % 4 * 2;
        const auto pair =
            cuda::Pack<float, 2>::of([&](int j) { return sums[i + j] + bias[i / 2 % 2]; });
        if constexpr (AlongChannels) {
          cuda::store(in_slab<S, true>(channel, position), pair[0]);
          cuda::store(in_slab<S, true>(channel, position + 1), pair[1]);
        } else {
          cuda::store(in_slab<S, false>(channel, position), pair);
        }
      }
    }
  }

  // A bundle's zeros turn one group's infinity into another's NaN. So a warp that has a NaN takes
  // each of them again, from the inputs of its own group alone.
  template <class S, bool AlongChannels>
  __device__ void recompute_nans(int first_position) const {
    __syncwarp();
    TILEWORK_UNROLL_NONE
    for (int i = lane(); i < 16 * kPositions; i += cuda::kWarp) {
      const int channel = warp() * 16 + i / kPositions;
      const Position at = p_.locate(first_position + i % kPositions);
      std::byte* const place = in_slab<S, AlongChannels>(channel, i % kPositions);
      if (channel >= channels_ || !is_output(at) || !cuda::is_nan(cuda::load<S>(place))) continue;
      const float sum = convolve(channel_ + channel, at);
      if constexpr (sizeof(S) == 2) {
        cuda::store(place,
                    static_cast<uint16_t>(cuda::PairClip<T>(p_.geometry.activation)(sum, sum)));
      } else {
        cuda::store(place, sum);
      }
    }
  }

  __device__ float convolve(int channel, const Position& at) const {
    const Geometry& g = p_.geometry;
    const int first = channel / g.outputs * g.inputs, in_bundle = first % p_.product.inputs;
    const auto taps = static_cast<int>(g.rows.taps * g.columns.taps);
    float sum = 0;
    TILEWORK_UNROLL_NONE
    for (int tap = 0; tap < taps; ++tap) {
      const auto h =
          static_cast<uint32_t>(g.rows.start(at.row)) + tap / g.columns.taps * g.rows.dilation;
      const auto w = static_cast<uint32_t>(g.columns.start(at.column)) +
                     tap % g.columns.taps * g.columns.dilation;
      if (h >= g.rows.input || w >= g.columns.input) continue;
      const std::byte* const weights =
          p_.data.filter + (int64_t{channel} * taps + tap) * p_.product.tap_bytes;
      TILEWORK_UNROLL_NONE
      for (int i = 0; i < g.inputs; ++i) {
        const int k = in_bundle + i;
        const std::byte* const at_weight =
            weights + (sizeof(T) == 2 ? 2 * k : 4 * high_half_index(k));
        const float weight = cuda::widen(cuda::load<T>(at_weight)) +
                             (sizeof(T) == 2 ? 0 : cuda::load<float>(at_weight + kLowHalf));
        sum = fmaf(cuda::widen(cuda::load<T>(p_.data.x + g.x.offset(at.sample, first + i, h, w))),
                   weight, sum);
      }
    }
    if (p_.data.bias == nullptr) return sum;
    return sum + cuda::widen(cuda::load<T>(p_.data.bias + channel * g.bias_stride));
  }

  template <class S, bool AlongChannels, int Count>
  __device__ void drain_widest(int channel) const {
    if (Count == 1 || p_.store_pack == Count) return drain<S, AlongChannels, Count>(channel);
    if constexpr (Count > 1) drain_widest<S, AlongChannels, AlongChannels ? 1 : Count / 2>(channel);
  }

  // A thread keeps to one column of packs. The blocks of a cluster take the rows in turn.
  template <class S, bool AlongChannels, int Count>
  __device__ void drain(int first_channel) const {
    using Values = cuda::Pack<T, Count>;
    constexpr int kColumns = (AlongChannels ? kBandChannels : kPositions) / Count;
    constexpr int kRows = AlongChannels ? kPositions : kBandChannels;
    constexpr int kStep = kWarpgroup / kColumns, kBatch = kRows / kStep < 4 ? kRows / kStep : 4;
    constexpr bool kWide = sizeof(S) == 4;
    const Geometry& g = p_.geometry;
    const int column = thread() % kColumns * Count, channels = channels_ - first_channel;
    const Pixel fixed = AlongChannels ? Pixel{} : pixels()[column];
    if (AlongChannels ? column >= channels : fixed.is_idle()) return;
    const int rows = AlongChannels ? kRows : std::min(+kRows, channels);
    const int64_t channel = channel_ + first_channel + (AlongChannels ? column : 0);
    std::byte* const y = cuda::opaque(p_.data.y + channel * g.y.channel + fixed.y);
    const std::byte* const residual =
        p_.data.residual + channel * g.residual.channel + fixed.residual;
    const std::byte* const from = slab() + column * int{sizeof(S)};
    const int splits = kWide ? p_.tiling.splits : 1, step = kStep * splits;

    TILEWORK_UNROLL_NONE
    for (int first = thread() / kColumns + (kWide ? p_.split() * kStep : 0); first < rows;
         first += kBatch * step) {
      const auto row = [&](int i) { return first + i * step; };
      const auto is_live = [&](int i) {
        if constexpr (AlongChannels)
          return (!kWide || row(i) < rows) && !pixels()[row(i)].is_idle();
        return row(i) < rows;
      };
      // Loads first, since y may lie over the residual and no compiler would move them.
      Values values[kBatch] = {};
      TILEWORK_UNROLL_ALL
      for (int i = 0; i < kBatch; ++i) {
        if constexpr (!kWide) {
          values[i] = cuda::load<Values>(from + row(i) * kPitch<S, AlongChannels>);
        } else if (p_.data.residual != nullptr && is_live(i)) {
          values[i] = cuda::load<Values>(
              residual + (AlongChannels ? pixels()[row(i)].residual : row(i) * g.residual.channel));
        }
      }
      TILEWORK_UNROLL_ALL
      for (int i = 0; i < kBatch; ++i) {
        if constexpr (kWide) {
          if (row(i) >= rows) break;
          const std::byte* const at = from + row(i) * kPitch<S, AlongChannels>;
          const auto sums =
              splits > 1 ? add_parts<Count>(at) : cuda::load<cuda::Pack<S, Count>>(at);
          values[i] = cuda::activate<T, Count>(
              g.activation, [&](int j) { return sums[j] + cuda::widen(values[i][j]); });
        }
        cuda::store_if(y + (AlongChannels ? pixels()[row(i)].y : row(i) * g.y.channel), values[i],
                       is_live(i));
      }
    }
  }

  // In the order of the blocks, so that results repeat.
  template <int Count>
  __device__ cuda::Pack<float, Count> add_parts(const std::byte* at) const {
    using Part = cuda::Pack<float, Count>;
    Part total{};
    TILEWORK_UNROLL_NONE
    for (int rank = 0; rank < p_.tiling.splits; rank += 2) {
      const auto one = cuda::load<Part>(cuda::in_block(at, rank));
      const auto two =
          rank + 1 < p_.tiling.splits ? cuda::load<Part>(cuda::in_block(at, rank + 1)) : Part{};
      total = Part::of([&](int i) { return total[i] + (one[i] + two[i]); });
    }
    return total;
  }

  const Parameters& p_;
  int consumer_;
  int position_, channel_;  // the consumer's first
  int channels_;            // from there to the end of the group
  int thread_ = cuda::fresh_thread_number();
  uint32_t bias_[2 * Bands];
};

// NOLINTEND(bugprone-implicit-widening-of-multiplication-result)

}  // namespace tilework::conv2d::on_gpu::hopper
