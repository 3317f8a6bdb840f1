// What Conv2D's GPU algorithms share: a packed filter, and the last step of every sum.
#pragma once

#include "core/fold.h"
#include "core/workspace.h"
#include "cuda/launch.cuh"
#include "cuda/pack.cuh"
#include "ops/conv2d/cuda/geometry.h"
#include "ops/conv2d/plan.h"

namespace tilework::conv2d::on_gpu {

struct Packing {
  std::string name;
  int64_t bytes;
  bool is_identity;            // the filter lies packed, but for the alignment of its address
  std::unique_ptr<Plan> plan;  // from the filter to its packed form
};

struct FilterAxis {
  int64_t size, stride;  // in the filter as it lies
};

// [output][tap row][tap column][input]
std::vector<FilterAxis> channels_last_axes(const Tensor& filter);

bool is_dense(const std::vector<FilterAxis>& axes, int width);

// The packed filter has `axes`, outermost first; the last is padded with zeros to a multiple of
// `unit`, which is 4 elements or 16 bytes.
Packing plan_reordering(std::string_view name, const std::vector<FilterAxis>& axes, int width,
                        int unit, const cuda::Gpu& gpu);

class Algorithm : public Conv2DPlan {
 public:
  bool takes_packed_filter() const final { return takes_packed_; }
  const std::string& filter_form() const final { return form_; }
  int64_t packed_bytes() const final { return packing_.bytes; }
  PackedFilter pack_filter(const void* filter, void* stream) const final;
  int64_t workspace_bytes() const final { return workspace_.bytes(); }

 protected:
  Algorithm(const Problem& problem, const cuda::Gpu& gpu, Packing packing);

  // With a packed filter, which this may queue the packing of, unless `reads_plain_filter`.
  Pointers prepare(const Call& call, bool reads_plain_filter = false) const;

  Booking workspace_;

 private:
  std::shared_ptr<const cuda::Gpu> gpu_;
  bool takes_packed_;
  Packing packing_;
  std::string form_;
  Slot<std::byte> packed_;
};

// These give null if they decline, but for the last, which takes everything.
std::unique_ptr<Conv2DPlan> plan_wgmma(const Problem& problem, const cuda::Gpu& gpu);
std::unique_ptr<Conv2DPlan> plan_direct(const Problem& problem, const cuda::Gpu& gpu);
std::unique_ptr<Conv2DPlan> plan_gemm(const Problem& problem, const cuda::Gpu& gpu);

template <class T>
__device__ T activate(float sum, Clamp activation) {
  return cuda::narrow<T>(cuda::minimum(cuda::maximum(sum, activation.low), activation.high));
}

}  // namespace tilework::conv2d::on_gpu
