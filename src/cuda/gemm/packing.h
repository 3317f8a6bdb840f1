// Reorders the right side of a product, such as a filter, for a kernel that reads whole chunks.
#pragma once

#include "cuda/gpu.h"

namespace tilework::cuda::gemm {

struct Packing {
  std::string name;
  int64_t bytes;
  bool is_identity;            // the tensor lies packed, but for the alignment of its address
  std::unique_ptr<Plan> plan;  // from the tensor to its packed form

  // Into new memory. Waits for the stream.
  std::shared_ptr<const void> pack(const Gpu& gpu, const void* data, void* stream) const;
};

struct SourceAxis {
  int64_t size, stride;  // in the tensor as it lies
};

bool is_dense(const std::vector<SourceAxis>& axes, int width);

// The packed form has `axes`, outermost first; the last is padded with zeros to a multiple of
// `unit`, which is 4 elements or 16 bytes.
Packing plan_reordering(std::string_view name, const std::vector<SourceAxis>& axes, int width,
                        int unit, const Gpu& gpu);

}  // namespace tilework::cuda::gemm
