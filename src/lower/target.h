// The device that plans are made for.
#pragma once

#include "cpu/machine.h"
#include "cuda/gpu.h"

namespace tilework {

// The caller's guard opens the message with the operator's name.
[[noreturn]] inline void refuse_on_cuda() {
  fail(Status::kBadDevice, "the operator has no CUDA kernel; expected the CPU as the device");
}

struct Target {
  cpu::Machine machine;
  std::shared_ptr<cuda::Gpu> gpu;  // null for the CPU

  // Each *_plan.h declares plan_on_cpu beside its Problem, and plan_on_cuda if it has one.
  template <class Problem>
  std::unique_ptr<Plan> plan(const Problem& problem) const {
    if (!gpu) return plan_on_cpu(problem, machine);
    if constexpr (requires { plan_on_cuda(problem, *gpu); }) {
      return plan_on_cuda(problem, *gpu);
    } else {
      refuse_on_cuda();
    }
  }

  std::unique_ptr<Plan> plan_fill(const Tensor& output, uint64_t bits) const;
  std::unique_ptr<Plan> plan_copy(const Tensor& to, const Tensor& from) const;
  std::unique_ptr<Plan> plan_cast(const Tensor& to, const Tensor& from) const;  // with the operator

  // Uninitialised, and starting a cache line.
  std::shared_ptr<std::byte> allocate(int64_t bytes) const;

  // A copy of the host's bytes on the GPU, which any stream may read.
  std::shared_ptr<std::byte> upload(const void* data, int64_t bytes) const;

  // Copies to the host, after the stream's work.
  void read(void* to, const void* from, int64_t bytes, void* stream) const;

  // A kernel that touched the host's memory would end the whole CUDA context.
  bool reaches(const void* data) const { return !gpu || gpu->reaches(data); }
};

inline constexpr const char* kOutOfReach = " is in host memory; expected memory of the GPU";

}  // namespace tilework
