// Runs a kernel's threads, one at a time, each until it has to wait for others.
#pragma once

#include <cuda_runtime.h>

namespace emulator {

void run_grid(const cudaLaunchConfig_t& config, const std::function<void()>& thread);

// What would be undefined on a GPU ends the process.
void demand(bool holds, const char* rule);

void demand_shared(const std::byte* sixteen_bytes);

}  // namespace emulator
