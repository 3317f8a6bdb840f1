// Calls into CUDA's runtime, and launches kernels.
#pragma once

#include <cuda_runtime.h>

#include "core/error.h"
#include "cuda/gpu.h"
#include "cuda/instructions.cuh"

struct CUctx_st;

namespace tilework::cuda {

inline constexpr int kWarp = 32;

// `action` completes "could not ...".
void check(cudaError_t error, const char* action);

// Makes a device current, and lets this thread allocate and wait while some stream is captured.
// It restores the thread's context and not its device, which would create one where it had none.
class OnDevice {
 public:
  explicit OnDevice(int id) noexcept;
  OnDevice(const OnDevice&) = delete;
  OnDevice& operator=(const OnDevice&) = delete;
  ~OnDevice();

 private:
  CUctx_st* previous_ = nullptr;
  bool switched_ = false;
  cudaStreamCaptureMode mode_ = cudaStreamCaptureModeRelaxed;
};

// While one lives, this thread's launches become a chain of nodes in `graph` instead of running.
// Unlike a stream capture, nothing that another thread does can invalidate it.
class GraphRecorder {
 public:
  explicit GraphRecorder(cudaGraph_t graph);
  GraphRecorder(const GraphRecorder&) = delete;
  GraphRecorder& operator=(const GraphRecorder&) = delete;
  ~GraphRecorder();

  void add(const cudaKernelNodeParams& launch, int cluster, bool starts_early);

 private:
  cudaGraph_t graph_;
  cudaGraphNode_t last_ = nullptr;
};

// A kernel of any parameter type.
class UntypedKernel {
 public:
  UntypedKernel() = default;

  // Loads the code now, since loading it at the first launch could wait for the device.
  UntypedKernel(const void* function, int device, int threads, int shared_bytes, int cluster);

  void launch(int64_t blocks, const void* parameters, void* stream) const;

  explicit operator bool() const { return function_ != nullptr; }

 private:
  const void* function_ = nullptr;
  int device_ = 0, threads_ = 0, shared_bytes_ = 0, cluster_ = 1;
  bool starts_early_ = false;
};

// Every kernel takes one struct, as a __grid_constant__. It may start before the kernel ahead of it
// in the stream has ended, so it calls await_prior_kernels() before it touches global memory.
template <class Parameters>
class Kernel : UntypedKernel {
 public:
  Kernel() = default;

  // A cluster's blocks run together, and can read each other's shared memory.
  Kernel(void (*function)(Parameters), int device, int threads, int shared_bytes = 0,
         int cluster = 1)
      : UntypedKernel(address_of(function), device, threads, shared_bytes, cluster) {
    static_assert(sizeof(Parameters) <= 4096);
  }

  using UntypedKernel::operator bool;

  void launch(int64_t blocks, const Parameters& parameters, void* stream) const {
    UntypedKernel::launch(blocks, &parameters, stream);
  }
};

// For kernels whose blocks step through their work: enough to fill the GPU many times over, so that
// the last round matters little.
inline int64_t grid_for(int64_t blocks, const Gpu& gpu) {
  return std::min<int64_t>(blocks, int64_t{256} * gpu.multiprocessors);
}

inline std::string describe_grid(int64_t blocks, int threads) {
  return text(blocks, blocks == 1 ? " block of " : " blocks of ", threads, " threads");
}

__device__ inline int thread_number() {
  // The mask tells the compiler that divisions of this are shifts.
  return static_cast<int>(threadIdx.x & 1023);
}

// Calls body(item) for this thread's share of the items.
template <class Body>
__device__ void for_each_item(int64_t items, const Body& body) {
  const int64_t step = int64_t{gridDim.x} * blockDim.x;
  for (int64_t item = int64_t{blockIdx.x} * blockDim.x + threadIdx.x; item < items; item += step)
    body(item);
}

}  // namespace tilework::cuda
