// The device on which descriptors are planned.
#pragma once

#include "cpu/machine.h"
#include "cpu/threads.h"
#include "tilework/core.h"

struct infiniopHandle {
  infiniopDevice_t device;
  int device_id;
  tilework::cpu::Machine processor;

  // The processor with the thread count of this moment.
  tilework::cpu::Machine machine() const {
    tilework::cpu::Machine now = processor;
    now.threads = tilework::cpu::thread_count();
    return now;
  }
};
