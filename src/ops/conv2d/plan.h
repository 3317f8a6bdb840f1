// What Conv2D's plans add to Plan, on every device: a filter that is packed once.
#pragma once

#include "ops/conv2d/spec.h"
#include "ops/target.h"

namespace tilework::conv2d {

struct PackedFilter {
  std::string form;
  std::shared_ptr<const void> data;  // in the device's memory
};

// With Attributes::packed_filter, run() takes PackedFilter::data in the place of the filter.
class Conv2DPlan : public Plan {
 public:
  virtual bool takes_packed_filter() const = 0;

  // Names the packed layout: plans of equal form can use each other's packed filters.
  virtual const std::string& filter_form() const = 0;

  virtual int64_t packed_bytes() const = 0;
  virtual PackedFilter pack_filter(const void* filter, void* stream) const = 0;
};

std::unique_ptr<Conv2DPlan> plan_on_cpu(const Problem& problem, const cpu::Machine& machine);
TILEWORK_WITH_CUDA std::unique_ptr<Conv2DPlan> plan_on_cuda(const Problem& problem,
                                                            const cuda::Gpu& gpu);

}  // namespace tilework::conv2d
