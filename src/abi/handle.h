// The device on which descriptors are planned.
#pragma once

#include <cstring>

#include "cpu/threads.h"
#include "ops/target.h"
#include "tilework/core.h"

namespace tilework::abi {

class CallCache;
std::shared_ptr<CallCache> make_call_cache();

}  // namespace tilework::abi

struct infiniopHandle : tilework::Target {
  std::shared_ptr<tilework::abi::CallCache> calls = tilework::abi::make_call_cache();

  // With the thread count of this moment.
  tilework::Target now() const {
    tilework::Target target{machine, gpu};
    target.machine.threads = tilework::cpu::thread_count();
    return target;
  }
};

namespace tilework::abi {

// C callers can pass any int, which C++ may not read as the enumeration.
inline int read_device(const infiniopDevice_t& device) {
  int kind = 0;
  std::memcpy(&kind, &device, sizeof kind);
  return kind;
}

}  // namespace tilework::abi
