// The device that the suite runs on: TILEWORK_TEST_DEVICE is "cuda", or else it is the CPU.
//
// Test tensors stay in the host's guarded pages, which a GPU maps at the same addresses. A stray
// access faults on either device, and no test has to copy.
#pragma once

#include <cstddef>
#include <cstdint>
#include <cstdlib>
#include <string_view>

namespace tests {

inline bool on_gpu() {
  static const char* const setting = std::getenv("TILEWORK_TEST_DEVICE");
  return setting != nullptr && std::string_view(setting) == "cuda";
}

// How many random problems a test draws.
inline int64_t case_count() {
  const char* setting = std::getenv("TILEWORK_TEST_CASES");
  return setting != nullptr ? std::strtoll(setting, nullptr, 10) : 250;
}

// In cuda/memory.cpp, and called only on a GPU.
[[gnu::weak]] void share_with_gpu(std::byte* pages, size_t bytes);
[[gnu::weak]] void take_from_gpu(std::byte* pages);
[[gnu::weak]] void wait_for_gpu();

}  // namespace tests

#define TILEWORK_CPU_ONLY() \
  if (tests::on_gpu()) GTEST_SKIP() << "this is about the CPU"
#define TILEWORK_GPU_ONLY() \
  if (!tests::on_gpu()) GTEST_SKIP() << "this is about the GPU"
