// The main loop of a matrix product, for any source of its operands.
//
// A block keeps a ring of steps in shared memory: while it multiplies one, the next ones are on
// their way, and one barrier a step suffices. Loaders bring the steps there, and have:
//
//   Parameters, kTransposesA            the kernel's, and whether a's stages are [term][row]
//   Loaders(p, corner, first_step)      which must not touch global memory
//   fetch(p, step, a_stage, b_stage)    starts the loads, for each step in order
//   deposit(a_stage)                    finishes those that pass through registers
//
// A step's products come between the last two. Rows and columns past the end of y may hold
// anything.
#pragma once

#include <utility>

#include "core/matrix_product.h"
#include "core/workspace.h"
#include "cuda/gemm/output.cuh"

namespace tilework::cuda::gemm {

template <class T, class Shape, class Loaders>
__global__ void __launch_bounds__(Shape::kThreads, Shape::kResident)
    gemm_kernel(const __grid_constant__ typename Loaders::Parameters p) {
  using S = Sums<Shape>;
  // A long sum is set aside now and then, in local memory, before its error can build up.
  constexpr int kChainSteps = sizeof(T) == 4 ? 128 : 512;

  const auto across = p.column_tiles.divide(static_cast<int>(blockIdx.x));
  const auto product = p.products.divide(across.quotient),
             down = p.row_tiles.divide(product.quotient);
  const Corner corner{int64_t{down.remainder} * Shape::kRows, product.remainder,
                      across.remainder * Shape::kColumns};
  const int split = down.quotient, first = split * p.split_steps;
  const int steps = std::min(p.split_steps, p.steps - first);

  constexpr int kWarpsDown = Shape::kRows / Shape::kWarpRows;
  const int warp = thread_number() / kWarp;
  const int row = warp % kWarpsDown * Shape::kWarpRows;
  const int column = warp / kWarpsDown * Shape::kWarpColumns;

  constexpr int kRightAt = Shape::kRows * kStepBytes;
  const auto stage = [](int step) {
    return shared_memory() + static_cast<unsigned>(step) % Shape::kStages * Shape::kStageBytes;
  };
  Loaders loaders(p, corner, first);
  await_prior_kernels();

  S sums{};
  float set_aside[S::kCount];
  // The first rounds only fill the ring.
  TILEWORK_UNROLL_NONE
  for (int step = 1 - Shape::kStages; step < steps; ++step) {
    const int ahead = step + Shape::kStages - 1;
    await_copies<Shape::kStages - 2>();
    __syncthreads();
    if (ahead < steps) loaders.fetch(p, first + ahead, stage(ahead), stage(ahead) + kRightAt);
    commit_copies();
    if (step >= 0)
      multiply_step<T, Shape, Loaders::kTransposesA>(stage(step), stage(step) + kRightAt, row,
                                                     column, sums);
    if (ahead < steps) loaders.deposit(stage(ahead));
    if (step > 0 && step % kChainSteps == 0) {
      float* const aside = opaque(set_aside);
      TILEWORK_UNROLL_ALL
      for (int i = 0; i < S::kCount && step > kChainSteps; ++i) sums[i] += aside[i];
      TILEWORK_UNROLL_ALL
      for (int i = 0; i < S::kCount; ++i) aside[i] = std::exchange(sums[i], 0);
    }
  }
  if (steps > kChainSteps) {
    const float* const aside = opaque(set_aside);
    TILEWORK_UNROLL_ALL
    for (int i = 0; i < S::kCount; ++i) sums[i] += aside[i];
  }
  __syncthreads();
  if (column < p.columns - corner.column)
    WarpOutput<T, Shape, typename Loaders::Parameters>(
        p, {corner.row + row, corner.product, corner.column + column}, split)
        .finish(sums);
}

// The host's side: launches such a kernel, and add_parts after it if the steps are split.
template <class Parameters>
class Launcher {
 public:
  using Function = void (*)(Parameters);

  Launcher(DataType type, const Extent& extent, const Tiling& tiling, const Gpu& gpu,
           Reservation& workspace)
      : tiling_(tiling),
        device_(gpu.id),
        add_blocks_(
            grid_for(ceil_div(extent.batch * extent.rows * extent.columns, kAddThreads), gpu)) {
    if (tiling.splits == 1) return;
    add_ = {with_float(type, []<class T>(T) -> Function { return add_parts<T, Parameters>; }),
            gpu.id, kAddThreads};
    parts_ = workspace.reserve<float>({tiling.splits, extent.batch, extent.rows, extent.columns});
  }

  Kernel<Parameters> load(Function function) const {
    return {function, device_, tile().threads(), tile().shared_bytes()};
  }

  void launch(const Kernel<Parameters>& kernel, Parameters& p, const MatrixOperands& data,
              const Call& call) const {
    if (tiling_.blocks == 0) return;
    p.output.y = data.y;
    p.output.bias = data.bias;
    p.output.residual = data.residual;
    p.output.packs &= is_aligned(data.y) && is_aligned(data.residual);
    if (add_) p.parts = parts_.in(call.workspace);
    kernel.launch(tiling_.blocks, p, call.stream);
    if (add_) add_.launch(add_blocks_, p, call.stream);
  }

  std::string describe(std::string_view loading) const {
    return text(tiling_.name(), ", cuda, ", loading,
                add_ ? text(", split in ", tiling_.splits, ", ") : ", ",
                describe_grid(tiling_.blocks, tile().threads()));
  }

 private:
  const Tile& tile() const { return kTiles[tiling_.tile]; }

  Tiling tiling_;
  int device_;
  int64_t add_blocks_;
  Kernel<Parameters> add_;
  Slot<float> parts_;
};

}  // namespace tilework::cuda::gemm
