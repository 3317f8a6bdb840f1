#include "cuda/launch.cuh"

namespace tilework::cuda {

void check(cudaError_t error, const char* action) {
  if (error == cudaSuccess) return;
  cudaGetLastError();
  fail(error == cudaErrorMemoryAllocation ? Status::kNoMemory : Status::kExecutionFailed,
       "CUDA could not ", action, ": ", cudaGetErrorString(error));
}

// If one of these calls fails, so does the checked one that follows.
OnDevice::OnDevice(int id) noexcept : id_(id), previous_(id) {
  cudaThreadExchangeStreamCaptureMode(&mode_);
  cudaGetDevice(&previous_);
  if (previous_ != id_) cudaSetDevice(id_);
}

OnDevice::~OnDevice() {
  if (previous_ != id_) cudaSetDevice(previous_);
  cudaThreadExchangeStreamCaptureMode(&mode_);
}

}  // namespace tilework::cuda
