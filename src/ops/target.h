// The device that plans are made for.
#pragma once

#include "cpu/machine.h"
#include "cuda/gpu.h"

namespace tilework {

struct Target {
  cpu::Machine machine;
  std::shared_ptr<cuda::Gpu> gpu;  // null for the CPU

  // Each family's plan.h declares the two functions, beside its Problem.
  template <class Problem>
  auto plan(const Problem& problem) const {
    return gpu ? plan_on_cuda(problem, *gpu) : plan_on_cpu(problem, machine);
  }

  std::unique_ptr<Plan> plan_fill(const Tensor& output, uint64_t bits) const;
  std::unique_ptr<Plan> plan_copy(const Tensor& to, const Tensor& from) const;

  // Uninitialised, and starting a cache line.
  std::shared_ptr<std::byte> allocate(int64_t bytes) const;

  // Copies to the host, after the stream's work.
  void read(void* to, const void* from, int64_t bytes, void* stream) const;

  // A kernel that touched the host's memory would end the whole CUDA context.
  bool reaches(const void* data) const { return !gpu || gpu->reaches(data); }
};

inline constexpr const char* kOutOfReach = " is in host memory; expected memory of the GPU";

}  // namespace tilework
