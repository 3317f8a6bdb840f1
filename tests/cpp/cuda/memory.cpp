#include <cuda_runtime.h>
#include <gtest/gtest.h>

#include "support/device.h"

namespace tests {

void share_with_gpu(std::byte* pages, size_t bytes) {
  ASSERT_EQ(cudaHostRegister(pages, bytes, cudaHostRegisterMapped), cudaSuccess);
}

void take_from_gpu(std::byte* pages) {
  wait_for_gpu();
  ASSERT_EQ(cudaHostUnregister(pages), cudaSuccess);
}

void wait_for_gpu() { ASSERT_EQ(cudaDeviceSynchronize(), cudaSuccess); }

}  // namespace tests
