// Handles, thread counts and checks on statuses.
#pragma once

#include <gtest/gtest.h>

#include <memory>
#include <string>

#include "abi/handle.h"
#include "infini_operators.h"
#include "support/device.h"

namespace tests {

class Handle {
 public:
  Handle() {
    infiniopHandle_t made = nullptr;
    EXPECT_EQ(infiniopCreateHandle(&made, on_gpu() ? DevNvGpu : DevCpu, 0), STATUS_SUCCESS)
        << infiniopGetLastError();
    handle_.reset(static_cast<tilework::abi::Handle*>(made), infiniopDestroyHandle);
  }

  // NOLINTNEXTLINE(misc-explicit-constructor): it stands in for the C handle.
  operator infiniopHandle_t() const { return handle_.get(); }
  tilework::cpu::Machine& machine() const { return handle_->machine; }
  const tilework::Target& target() const { return *handle_; }

  // Makes the algorithm of this name take every problem that it can compute.
  void force(std::string_view algorithm) const {
    (on_gpu() ? handle_->gpu->forced_algorithm : machine().forced_algorithm) = algorithm;
  }

  // A small cache or a large GPU cuts a small problem into many pieces.
  void resize(int64_t l2_kibibytes, int multiprocessors) const {
    machine().l2_bytes = 1024 * l2_kibibytes;
    if (on_gpu()) handle_->gpu->multiprocessors = multiprocessors;
  }

  // The status of a call on the default stream, or of the bad values that it finds later.
  infiniopStatus_t outcome(infiniopStatus_t status) const {
    return status != STATUS_SUCCESS ? status : infiniopSynchronize(*this, nullptr);
  }

 private:
  std::shared_ptr<tilework::abi::Handle> handle_;
};

// Sets the thread count for a scope.
class Threads {
 public:
  explicit Threads(int count) { EXPECT_EQ(infiniopSetNumThreads(count), STATUS_SUCCESS); }
  Threads(const Threads&) = delete;
  Threads& operator=(const Threads&) = delete;
  ~Threads() { infiniopSetNumThreads(0); }
};

inline testing::AssertionResult succeeds(infiniopStatus_t status) {
  if (status == STATUS_SUCCESS) return testing::AssertionSuccess();
  return testing::AssertionFailure() << "status " << status << ": " << infiniopGetLastError();
}

inline testing::AssertionResult fails(infiniopStatus_t status, infiniopStatus_t expected,
                                      std::string_view message) {
  const std::string_view actual = infiniopGetLastError();
  if (status == expected && actual.find(message) != std::string_view::npos) {
    return testing::AssertionSuccess();
  }
  return testing::AssertionFailure() << "status " << status << ": " << actual;
}

inline std::string plan_of(const void* desc) {
  const char* text = "";
  EXPECT_TRUE(succeeds(infiniopDescribePlan(desc, &text)));
  return text;
}

// How often this process has called operator new.
int64_t allocations();

// Makes one later call of it throw, or none if `granted` is negative.
void fail_allocation_after(int64_t granted);

}  // namespace tests
