// The device on which descriptors are planned.
#pragma once

#include <cstring>

#include "abi/boundary.h"
#include "cpu/threads.h"
#include "lower/target.h"
#include "tilework/core.h"

namespace tilework::abi {

class CallCache;
std::shared_ptr<CallCache> make_call_cache();

// NOLINTNEXTLINE(misc-multiple-inheritance): the first base is what C sees
struct Handle : infiniopHandle, Target {
  std::shared_ptr<CallCache> calls = make_call_cache();

  static Handle& of(infiniopHandle_t handle) {
    return static_cast<Handle&>(non_null(handle, "handle"));
  }

  // With the thread count of this moment.
  Target now() const {
    Target target{machine, gpu};
    target.machine.threads = cpu::thread_count();
    return target;
  }
};

// C callers can pass any int, which C++ may not read as the enumeration.
inline int read_device(const infiniopDevice_t& device) {
  int kind = 0;
  std::memcpy(&kind, &device, sizeof kind);
  return kind;
}

}  // namespace tilework::abi
