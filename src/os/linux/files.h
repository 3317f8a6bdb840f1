// What /proc and /sys say. `root` stands before those.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

namespace tilework::os {

// For each of the first `count` processors, the lowest one that shares its core.
std::vector<int> read_cores(const std::string& root, int count);

// In cores, rounded up: the least among the process's groups and their ancestors, in cgroup v1 and
// v2. It is kMostCores where nothing limits it.
int read_quota(const std::string& root);

// In bytes: `memory` and `swap` together, as far as those groups allow them.
int64_t read_memory_quota(const std::string& root, int64_t memory, int64_t swap);

}  // namespace tilework::os
