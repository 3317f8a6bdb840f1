// The processor time that a control group allows.
#pragma once

#include <string>

namespace tilework::cpu {

// In cores, rounded up: the least among the process's groups and their ancestors, in cgroup v1 and
// v2. It is kMaxThreads where nothing limits it. `root` stands before /proc and /sys.
int read_quota(const std::string& root);

}  // namespace tilework::cpu
