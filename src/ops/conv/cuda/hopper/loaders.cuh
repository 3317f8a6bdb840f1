// The warps that fill shared memory. They run ahead of the consumers, from one tile into the next.
#pragma once

#include "cuda/hopper/ring.cuh"
#include "cuda/pack.cuh"
#include "ops/conv/cuda/hopper/parameters.cuh"
#include "ops/conv/cuda/hopper/tf32.cuh"

namespace tilework::conv2d::on_gpu::hopper {

// Offsets in shared memory are meant to have 32 bits.
// NOLINTBEGIN(bugprone-implicit-widening-of-multiplication-result)

__device__ inline uint32_t shared_at(int offset) {
  return cuda::shared_address(cuda::shared_memory()) + offset;
}

__device__ inline cuda::Ring filter_ring(const SharedLayout& s) {
  return {shared_at(s.barriers), s.filter_stages};
}

__device__ inline cuda::Ring image_ring(const SharedLayout& s) {
  return {shared_at(s.barriers + kMostStages * cuda::Ring::kBytesOfStage), s.image_stages};
}

template <class T>
__device__ bool uses_tma(const Parameters& p) {
  return sizeof(T) == 2 && p.tiling.loader == Loader::kChannels;
}

// By one thread.
template <class T>
__device__ void load_filter(const Parameters& p) {
  // Tensor cores round toward zero, so f32 sums leave them after this many steps.
  constexpr int kChainSteps = 4, kDepth = 32 / sizeof(T);
  const Product& product = p.product;
  const Sweep &rows = p.tiling.rows, &columns = p.tiling.columns;
  const SharedLayout& s = p.tiling.shared;
  cuda::Ring ring = filter_ring(s);
  p.for_each_tile([&](const Corner& corner) {
    int done = 0;
    p.for_each_stage([&](const Stage& stage) {
      const int inputs = std::min(product.inputs - stage.input, product.block_inputs);
      TILEWORK_UNROLL_NONE
      for (int row = stage.row_view, down = 0; row < rows.taps;
           row += rows.views, down += rows.shift) {
        TILEWORK_UNROLL_NONE
        for (int column = stage.column_view, right = 0; column < columns.taps;
             column += columns.views, right += columns.shift) {
          const bool last = row + rows.views >= rows.taps && column + columns.views >= columns.taps;
          const int ends = (last ? Step::kStage : 0) |
                           (last && stage.last ? Step::kChain | Step::kTile : 0) |
                           (sizeof(T) == 4 && ++done % kChainSteps == 0 ? Step::kChain : 0);
          const Step step{static_cast<uint16_t>(down * columns.size + right),
                          static_cast<uint8_t>((inputs + kDepth - 1) / kDepth),
                          static_cast<uint8_t>(ends)};
          ring.await_emptied();
          cuda::store(cuda::shared_memory() + s.steps + ring.stage() * 4, cuda::as<uint32_t>(step));
          cuda::arrive_expecting(ring.filled(), s.filter_stage_bytes);
          cuda::load_box(
              shared_at(ring.stage() * s.filter_stage_bytes), p.filter_map, ring.filled(),
              stage.input * (sizeof(T) == 4 ? 4 : 1),
              (rows.first_tap + row) * product.filter_columns + columns.first_tap + column,
              corner.group * product.outputs + corner.channel);
          ring.advance();
        }
      }
    });
  });
}

// By one thread.
__device__ inline void load_image_by_tma(const Parameters& p) {
  const Sweep &rows = p.tiling.rows, &columns = p.tiling.columns;
  const SharedLayout& s = p.tiling.shared;
  cuda::Ring ring = image_ring(s);
  p.for_each_tile([&](const Corner& corner) {
    p.for_each_stage([&](const Stage& stage) {
      ring.await_emptied();
      cuda::arrive_expecting(ring.filled(), s.image_stage_bytes);
      TILEWORK_UNROLL_NONE
      for (int first = 0; first < p.tiling.boxes * p.box_positions; first += p.box_positions) {
        const Position at = p.locate(corner.position + first);
        cuda::load_pixels(
            shared_at(s.image + ring.stage() * s.image_stage_bytes + first * cuda::kRowBytes),
            p.image_map, ring.filled(), corner.group * p.product.inputs + stage.input,
            columns.start(at.column), rows.start(at.row), at.sample,
            static_cast<uint16_t>(stage.column_view * columns.dilation),
            static_cast<uint16_t>(stage.row_view * rows.dilation));
      }
      ring.advance();
    });
  });
}

// One term of an unfolded window.
struct Term {
  int32_t offset;  // in x, from the window's corner
  uint32_t taps;   // a bit for its row and, 16 up, one for its column; all set past the last term
};

// By the whole block.
__device__ inline void list_terms(const Parameters& p) {
  const Geometry& g = p.geometry;
  const int term = cuda::thread_number();
  static_assert(Product::kMostUnfolded <= kThreads);
  if (p.tiling.shared.windows + term * 8 >= p.tiling.shared.barriers) return;
  const int input = term % g.inputs, tap = term / g.inputs;
  const uint32_t row = tap / g.columns.taps, column = tap % g.columns.taps;
  Term listed{0, ~0U};
  if (term < p.product.inputs) {
    listed = {static_cast<int32_t>(g.x.offset(0, input, int64_t{row} * g.rows.dilation,
                                              int64_t{column} * g.columns.dilation)),
              1U << row | 1U << (16 + column)};
  }
  cuda::store(cuda::shared_memory() + p.tiling.shared.windows + term * 8, listed);
}

// A warp's share of a stage: every input of the block, at a run of positions. All of its loads are
// in flight before it waits for the stage to be free.
template <class T>
class Patch {
 public:
  static constexpr int kLayers = sizeof(T) / 2;  // positions of each lane
  static constexpr int kInputs = sizeof(T) == 2 ? 64 : 16;

  __device__ Patch(const Parameters& p, const cuda::Ring& ring, const Corner& corner,
                   const Stage& stage, int first)
      : p_(p),
        ring_(ring),
        stage_(stage),
        position_(corner.position),
        first_(first),
        inputs_(p.product.inputs - stage.input),
        x_(p.data.x + (p.product.unfolded ? corner.group * p.geometry.inputs
                                          : corner.group * p.product.inputs + stage.input) *
                          p.geometry.x.channel) {}

  // Lanes lie along the positions, so the transposition of NCHW costs nothing.
  template <bool Whole>
  __device__ void gather() const {
    uint32_t values[kLayers][kInputs];
    bool present[kLayers];
    TILEWORK_UNROLL_ALL
    for (int layer = 0; layer < kLayers; ++layer) {
      const int64_t offset = find(layer * cuda::kWarp + lane());
      present[layer] = offset != kAbsent;
      const std::byte* from = x_ + (present[layer] ? offset : 0);
      TILEWORK_UNROLL_ALL
      for (int i = 0; i < kInputs; ++i, from = cuda::opaque(from + p_.geometry.x.channel))
        values[layer][i] = cuda::load_or_zero<T>(from, Whole || i < inputs_);
    }
    deposit(values, present);
  }

  __device__ void unfold() const {
    const Geometry& g = p_.geometry;
    const std::byte* const terms =
        cuda::shared_memory() + p_.tiling.shared.windows + stage_.input * 8;
    uint32_t values[kLayers][kInputs] = {};
    bool present[kLayers];
    TILEWORK_UNROLL_ALL
    for (int layer = 0; layer < kLayers; ++layer) {
      const Position at = p_.locate(position_ + first_ + layer * cuda::kWarp + lane());
      const int top = p_.tiling.rows.start(at.row), left = p_.tiling.columns.start(at.column);
      const uint32_t outside =
          at.sample < p_.batch ? ~(inside(g.rows, top) | inside(g.columns, left) << 16) : ~0U;
      const std::byte* const from = x_ + g.x.far_offset(at.sample * g.x.sample, top, left);
      present[layer] = true;
      TILEWORK_UNROLL_ALL
      for (int i = 0; i < kInputs; i += 2) {
        if (i % 16 == 0 && i >= inputs_) break;
        const auto pair = cuda::load<cuda::Pack<uint32_t>>(terms + i * 8);
        TILEWORK_UNROLL_ALL
        for (int j = 0; j < 2; ++j) {
          values[layer][i + j] = cuda::load_or_zero<T>(from + static_cast<int32_t>(pair[2 * j]),
                                                       (pair[2 * j + 1] & outside) == 0);
        }
      }
    }
    deposit(values, present);
  }

  // Channels-last f32: four neighbouring lanes take the 64 bytes of a position.
  __device__ void load_channels() const {
    const int64_t offsets[2] = {find(lane()), find(cuda::kWarp + lane())};
    const int chunk = lane() % 4;
    cuda::Pack<uint32_t> values[8];
    TILEWORK_UNROLL_ALL
    for (int i = 0; i < 8; ++i) {
      const int64_t offset = __shfl_sync(~0U, offsets[i / 4], i % 4 * 8 + spread(lane() / 4));
      values[i] = offset != kAbsent && 4 * chunk < inputs_
                      ? cuda::load<cuda::Pack<uint32_t>>(x_ + offset + 16 * chunk)
                      : cuda::Pack<uint32_t>{};
    }
    ring_.await_emptied();
    TILEWORK_UNROLL_ALL
    for (int i = 0; i < 8; ++i) store_halves(first_ + 8 * i + spread(lane() / 4), chunk, values[i]);
  }

  // A panel of 64 positions, `Count` of them in each copy.
  template <int Count>
  __device__ void copy_planes() const {
    constexpr int kAcross = 64 / Count, kDown = cuda::kWarp / kAcross;
    const int column = lane() % kAcross * Count, row = lane() / kAcross;
    const int64_t offset = find(column);
    const int64_t stride = p_.geometry.x.channel;
    const std::byte* from = x_ + (offset != kAbsent ? offset + row * stride : 0);
    int inputs = offset != kAbsent ? inputs_ - row : 0;
    ring_.await_emptied();
    std::byte* to = staged() + first_ * cuda::kRowBytes;
    TILEWORK_UNROLL_NONE
    for (int done = 0; done < std::min(inputs_, +kInputs);
         done += 16, inputs -= 16, to += 16 * cuda::kRowBytes) {
      TILEWORK_UNROLL_ALL
      for (int i = 0; i < 16; i += kDown, from += kDown * stride) {
        cuda::copy_async<2 * Count>(
            to + cuda::swizzled(row + i % 8, 2 * column) + i / 8 * 8 * cuda::kRowBytes, from,
            i < inputs);
      }
    }
    cuda::hold_for_copies(ring_.filled());
  }

  __device__ bool is_whole() const { return inputs_ >= kInputs; }

 private:
  static constexpr int64_t kAbsent = std::numeric_limits<int64_t>::min();

  __device__ static int lane() { return cuda::fresh_thread_number() % cuda::kWarp; }

  // Puts the rows of neighbouring lanes 4 apart, where their swizzles share no bank.
  __device__ static int spread(int row) { return row % 2 * 4 + row / 2; }

  // A bit for each tap that lies in the image.
  __device__ static uint32_t inside(const WindowAxis& axis, int start) {
    if (axis.dilation == 1) {
      const auto below = [&](int limit) {
        return (1U << std::clamp(limit - start, 0, static_cast<int>(axis.taps))) - 1;
      };
      return below(static_cast<int>(axis.input)) & ~below(0);
    }
    uint32_t bits = 0;
    TILEWORK_UNROLL_NONE
    for (uint32_t tap = 0; tap < axis.taps; ++tap)
      bits |= (start + tap * axis.dilation < axis.input ? 1U : 0U) << tap;
    return bits;
  }

  // The offset in x of the patch's position `index`.
  __device__ int64_t find(int index) const {
    const Sweep &rows = p_.tiling.rows, &columns = p_.tiling.columns;
    const Position at = p_.locate(position_ + first_ + index);
    const uint32_t h = rows.start(at.row) + stage_.row_view * rows.dilation;
    const uint32_t w = columns.start(at.column) + stage_.column_view * columns.dilation;
    const bool present = first_ + index < p_.tiling.staged && at.sample < p_.batch &&
                         h < p_.geometry.rows.input && w < p_.geometry.columns.input;
    return present ? p_.geometry.x.at_pixel(at.sample, h, w) : kAbsent;
  }

  __device__ std::byte* staged() const {
    const SharedLayout& s = p_.tiling.shared;
    return cuda::shared_memory() + s.image + ring_.stage() * s.image_stage_bytes;
  }

  __device__ void store_halves(int row, int chunk, const cuda::Pack<uint32_t>& values) const {
    if (row >= p_.tiling.staged) return;
    cuda::store(staged() + cuda::swizzled(row, 16 * chunk), values);
    cuda::store(staged() + cuda::swizzled(row, 16 * chunk + kLowHalf),
                cuda::Pack<uint32_t>::of([&](int i) { return low_half(values[i]); }));
  }

  __device__ void deposit(const uint32_t (&values)[kLayers][kInputs],
                          const bool (&present)[kLayers]) const {
    ring_.await_emptied();
    TILEWORK_UNROLL_ALL
    for (int layer = 0; layer < kLayers; ++layer) {
      const int row = first_ + layer * cuda::kWarp + lane();
      const uint32_t* const from = values[layer];
      if constexpr (sizeof(T) == 4) {
        TILEWORK_UNROLL_ALL
        for (int chunk = 0; chunk < 4; ++chunk) {
          store_halves(row, chunk, cuda::Pack<uint32_t>::of([&](int i) {
                         return present[layer] ? from[4 * chunk + i] : 0;
                       }));
        }
      } else if (row < p_.tiling.staged) {
        // The values' upper bytes are zeros, so the permutation that pairs them can clear them too.
        const uint32_t order = present[layer] ? 0x5410 : 0x2222;
        TILEWORK_UNROLL_ALL
        for (int chunk = 0; chunk < 8; ++chunk) {
          if (chunk % 2 == 0 && 8 * chunk >= inputs_) break;
          cuda::store(
              staged() + cuda::swizzled(row, 16 * chunk), cuda::Pack<uint32_t>::of([&](int i) {
                return __byte_perm(from[8 * chunk + 2 * i], from[8 * chunk + 2 * i + 1], order);
              }));
        }
      }
    }
  }

  const Parameters& p_;
  const cuda::Ring& ring_;
  const Stage& stage_;
  int position_, first_;  // the tile's, and the patch's within the stage
  int inputs_;            // from the block's first to the group's end
  const std::byte* x_;
};

// The warps take patches in turn, regardless of where one stage ends and the next begins.
template <class T, int Positions, class Load>
__device__ void load_patches(const Parameters& p, int warp, const Load& load) {
  cuda::Ring ring = image_ring(p.tiling.shared);
  const int patches = (p.tiling.staged + Positions - 1) / Positions;
  int patch = warp;
  p.for_each_tile([&](const Corner& corner) {
    p.for_each_stage([&](const Stage& stage) {
      TILEWORK_UNROLL_NONE
      for (; patch < patches; patch += kImageWarps)
        load(Patch<T>(p, ring, corner, stage, patch * Positions));
      patch -= patches;
      // Even without a patch, or this warp's arrival could count for the stage's previous use.
      ring.await_emptied();
      if (p.tiling.loader != Loader::kPlanes) cuda::fence_async_proxy();
      __syncwarp();
      if (cuda::thread_number() % cuda::kWarp == 0) cuda::arrive(ring.filled());
      ring.advance();
    });
  });
}

template <class T>
__device__ void load_image(const Parameters& p, int warp) {
  using P = const Patch<T>&;
  constexpr int kPositions = Patch<T>::kLayers * cuda::kWarp;
  if (p.tiling.loader == Loader::kGather) {
    load_patches<T, kPositions>(p, warp, [](P patch) {
      patch.is_whole() ? patch.template gather<true>() : patch.template gather<false>();
    });
  } else if (p.tiling.loader == Loader::kWindows) {
    load_patches<T, kPositions>(p, warp, [](P patch) { patch.unfold(); });
  } else if constexpr (sizeof(T) == 4) {
    load_patches<T, kPositions>(p, warp, [](P patch) { patch.load_channels(); });
  } else if (p.tiling.loader == Loader::kPlanes) {
    load_patches<T, 64>(p, warp, [&](P patch) {
      p.plane_pack == 8   ? patch.template copy_planes<8>()
      : p.plane_pack == 4 ? patch.template copy_planes<4>()
                          : patch.template copy_planes<2>();
    });
    cuda::commit_copies();
    cuda::await_copies<0>();
  } else if (warp == 0 && cuda::thread_number() % cuda::kWarp == 0) {
    load_image_by_tma(p);
  }
}

// NOLINTEND(bugprone-implicit-widening-of-multiplication-result)

}  // namespace tilework::conv2d::on_gpu::hopper
