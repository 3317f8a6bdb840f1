#include "cuda/launch.cuh"

#include "cuda/driver.cuh"

namespace tilework::cuda {
namespace {

thread_local GraphRecorder* recorder = nullptr;

}  // namespace

void check(cudaError_t error, const char* action) {
  if (error == cudaSuccess) return;
  cudaGetLastError();
  fail(error == cudaErrorMemoryAllocation ? Status::kNoMemory : Status::kExecutionFailed,
       "CUDA could not ", action, ": ", cudaGetErrorString(error));
}

// If one of these calls fails, so does the checked one that follows.
OnDevice::OnDevice(int id) noexcept {
  int current = -1;
  TILEWORK_DRIVER(cuCtxGetCurrent)(&previous_);
  if (previous_ != nullptr) cudaGetDevice(&current);
  switched_ = current != id;
  if (switched_) cudaSetDevice(id);
  cudaThreadExchangeStreamCaptureMode(&mode_);
}

OnDevice::~OnDevice() {
  cudaThreadExchangeStreamCaptureMode(&mode_);
  if (switched_) TILEWORK_DRIVER(cuCtxSetCurrent)(previous_);
}

GraphRecorder::GraphRecorder(cudaGraph_t graph) : graph_(graph) { recorder = this; }

GraphRecorder::~GraphRecorder() { recorder = nullptr; }

void GraphRecorder::add(const cudaKernelNodeParams& launch) {
  cudaGraphNode_t node = nullptr;
  const size_t after = last_ != nullptr ? 1 : 0;
  check(cudaGraphAddKernelNode(&node, graph_, after > 0 ? &last_ : nullptr, after, &launch),
        "add a kernel to a graph");
  last_ = node;
}

UntypedKernel::UntypedKernel(const void* function, int device, int threads, int shared_bytes)
    : function_(function), device_(device), threads_(threads), shared_bytes_(shared_bytes) {
  const OnDevice scope(device);
  cudaFuncAttributes attributes;
  check(cudaFuncGetAttributes(&attributes, function), "load a kernel");
  if (shared_bytes <= 48 * 1024) return;
  // The limit belongs to the function, which other plans launch with other sizes.
  int most = 0;
  check(cudaDeviceGetAttribute(&most, cudaDevAttrMaxSharedMemoryPerBlockOptin, device),
        "read the device's properties");
  check(cudaFuncSetAttribute(function, cudaFuncAttributeMaxDynamicSharedMemorySize, most),
        "give a kernel its shared memory");
}

void UntypedKernel::launch(int64_t blocks, const void* parameters, void* stream) const {
  if (blocks == 0) return;
  void* arguments = const_cast<void*>(parameters);
  const dim3 grid(static_cast<unsigned>(blocks)), block(threads_);
  const auto shared_bytes = static_cast<unsigned>(shared_bytes_);
  const OnDevice scope(device_);
  if (recorder != nullptr)
    return recorder->add({const_cast<void*>(function_), grid, block, shared_bytes, &arguments});
  const cudaLaunchConfig_t config{grid, block, shared_bytes, static_cast<cudaStream_t>(stream)};
  check(cudaLaunchKernelExC(&config, function_, &arguments), "launch a kernel");
}

}  // namespace tilework::cuda
