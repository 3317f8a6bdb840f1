// Calls into CUDA's runtime, and launches kernels.
#pragma once

#include <cuda_runtime.h>

#include "core/error.h"
#include "cuda/gpu.h"

namespace tilework::cuda {

inline constexpr int kWarp = 32;

// `action` completes "could not ...".
void check(cudaError_t error, const char* action);

// Makes a device current, and lets this thread allocate and wait while some stream is captured.
class OnDevice {
 public:
  explicit OnDevice(int id) noexcept;
  OnDevice(const OnDevice&) = delete;
  OnDevice& operator=(const OnDevice&) = delete;
  ~OnDevice();

 private:
  int id_, previous_;
  cudaStreamCaptureMode mode_ = cudaStreamCaptureModeRelaxed;
};

// Every kernel takes one struct, as a __grid_constant__.
template <class Parameters>
class Kernel {
 public:
  Kernel() = default;

  // Loads the code now, since loading it at the first launch could wait for the device.
  Kernel(void (*function)(Parameters), int device, int threads, int shared_bytes = 0)
      : function_(function), device_(device), threads_(threads), shared_bytes_(shared_bytes) {
    static_assert(sizeof(Parameters) <= 4096);
    const OnDevice scope(device);
    cudaFuncAttributes attributes;
    check(cudaFuncGetAttributes(&attributes, function), "load a kernel");
    if (shared_bytes <= 48 * 1024) return;
    check(cudaFuncSetAttribute(function, cudaFuncAttributeMaxDynamicSharedMemorySize, shared_bytes),
          "give a kernel its shared memory");
  }

  explicit operator bool() const { return function_ != nullptr; }

  void launch(int64_t blocks, const Parameters& parameters, void* stream) const {
    if (blocks == 0) return;
    cudaLaunchConfig_t config{};
    config.gridDim = dim3(static_cast<unsigned>(blocks));
    config.blockDim = dim3(threads_);
    config.dynamicSmemBytes = shared_bytes_;
    config.stream = static_cast<cudaStream_t>(stream);
    const OnDevice scope(device_);
    check(cudaLaunchKernelEx(&config, function_, parameters), "launch a kernel");
  }

 private:
  void (*function_)(Parameters) = nullptr;
  int device_ = 0, threads_ = 0, shared_bytes_ = 0;
};

// For kernels whose blocks step through their work: enough to fill the GPU many times over, so that
// the last round matters little.
inline int64_t grid_for(int64_t blocks, const Gpu& gpu) {
  return std::min<int64_t>(blocks, int64_t{256} * gpu.multiprocessors);
}

inline std::string describe_grid(int64_t blocks, int threads) {
  return text(blocks, blocks == 1 ? " block of " : " blocks of ", threads, " threads");
}

// Calls body(item) for this thread's share of the items.
template <class Body>
__device__ void for_each_item(int64_t items, const Body& body) {
  const int64_t step = int64_t{gridDim.x} * blockDim.x;
  for (int64_t item = int64_t{blockIdx.x} * blockDim.x + threadIdx.x; item < items; item += step)
    body(item);
}

}  // namespace tilework::cuda
