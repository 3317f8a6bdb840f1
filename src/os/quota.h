// The processor time and the memory that the machine and a control group allow.
#pragma once

#include <cstdint>
#include <string>

namespace tilework::os {

inline constexpr int kMostCores = 1024;

// In cores, rounded up: the least among the process's groups and their ancestors, in cgroup v1 and
// v2. It is kMostCores where nothing limits it. `root` stands before /proc and /sys.
int read_quota(const std::string& root);

// In bytes: `memory` and `swap` together, as far as those groups allow them.
int64_t read_memory_quota(const std::string& root, int64_t memory, int64_t swap);

// That, of this machine, as it was at the first call.
int64_t machine_memory() noexcept;

}  // namespace tilework::os
