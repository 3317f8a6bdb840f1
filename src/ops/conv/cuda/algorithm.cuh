// What Conv2D's GPU algorithms share: a packed filter.
#pragma once

#include "core/fold.h"
#include "core/workspace.h"
#include "cuda/epilogue.cuh"
#include "cuda/gemm/packing.h"
#include "cuda/launch.cuh"
#include "ops/conv/conv2d_plan.h"
#include "ops/conv/cuda/geometry.h"

namespace tilework::conv2d::on_gpu {

namespace gemm = cuda::gemm;
using gemm::Packing, gemm::SourceAxis;

// [output][tap row][tap column][input]
std::vector<SourceAxis> channels_last_axes(const Tensor& filter);

class Algorithm : public Plan {
 public:
  std::span<const PackedInput> packed_inputs() const final {
    return {&filter_, takes_packed_ ? 1U : 0U};
  }
  std::shared_ptr<const void> pack_input(size_t index, const void* filter,
                                         void* stream) const final;
  int64_t workspace_bytes() const final { return workspace_.bytes(); }

 protected:
  Algorithm(const Problem& problem, const cuda::Gpu& gpu, Packing packing);

  // With a packed filter, which this may queue the packing of, unless `reads_plain_filter`.
  Pointers prepare(const Call& call, bool reads_plain_filter = false) const;

  Reservation workspace_;

 private:
  std::shared_ptr<const cuda::Gpu> gpu_;
  bool takes_packed_;
  Packing packing_;
  PackedInput filter_;
  Slot<std::byte> packed_;
};

// These give null if they decline, but for the last, which takes everything.
std::unique_ptr<Plan> plan_wgmma(const Problem& problem, const cuda::Gpu& gpu);
std::unique_ptr<Plan> plan_direct(const Problem& problem, const cuda::Gpu& gpu);
std::unique_ptr<Plan> plan_gemm(const Problem& problem, const cuda::Gpu& gpu);

}  // namespace tilework::conv2d::on_gpu
