// What Conv2D's GPU algorithms share: a packed filter, which is the filter with its axes in another
// order and its innermost one padded with zeros, and the last step of every sum.
#pragma once

#include "core/fold.h"
#include "core/workspace.h"
#include "cuda/launch.cuh"
#include "cuda/pack.cuh"
#include "ops/conv2d/cuda/geometry.h"
#include "ops/conv2d/plan.h"

namespace tilework::conv2d::on_gpu {

class Algorithm : public Conv2DPlan {
 public:
  bool takes_packed_filter() const final { return takes_packed_; }
  const std::string& filter_form() const final { return form_; }
  int64_t packed_bytes() const final { return packed_bytes_; }
  PackedFilter pack_filter(const void* filter, void* stream) const final;
  int64_t workspace_bytes() const final { return workspace_.bytes(); }

 protected:
  struct FilterAxis {
    int64_t size, stride;  // in the filter as it lies
  };

  // The packed filter has `axes`, outermost first; the last is padded to a multiple of `unit`,
  // which is 4 elements or 16 bytes.
  Algorithm(const Problem& problem, const cuda::Gpu& gpu, std::string_view name,
            const std::vector<FilterAxis>& axes, int unit);

  // With a packed filter, which this may queue the packing of, unless `reads_plain_filter`.
  Pointers prepare(const Call& call, bool reads_plain_filter = false) const;

  Booking workspace_;

 private:
  std::shared_ptr<const cuda::Gpu> gpu_;
  bool takes_packed_;
  bool lies_packed_ = true;  // but for the alignment of its address
  int64_t packed_bytes_;
  std::string form_;
  Slot<std::byte> packed_;
  std::unique_ptr<Plan> pack_;
};

// The first gives null if it declines; the second takes everything.
std::unique_ptr<Conv2DPlan> plan_direct(const Problem& problem, const cuda::Gpu& gpu);
std::unique_ptr<Conv2DPlan> plan_gemm(const Problem& problem, const cuda::Gpu& gpu);

template <class T>
__device__ T activate(float sum, Clamp activation) {
  return cuda::narrow<T>(cuda::minimum(cuda::maximum(sum, activation.low), activation.high));
}

}  // namespace tilework::conv2d::on_gpu
