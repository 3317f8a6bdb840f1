// The device on which descriptors are planned.
#pragma once

#include <cstring>

#include "cpu/threads.h"
#include "ops/target.h"
#include "tilework/core.h"

struct infiniopHandle : tilework::Target {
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
