// The processor time and the memory that the machine, and any container, allow.
#pragma once

#include <cstdint>

namespace tilework::os {

inline constexpr int kMostCores = 1024;

// In cores, rounded up. It is kMostCores where nothing limits it.
int processor_quota();

// In bytes, with swap, as it was at the first call.
int64_t machine_memory() noexcept;

}  // namespace tilework::os
