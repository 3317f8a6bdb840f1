#include "cpu/quota.h"

#include <fstream>

#include "core/integer.h"
#include "cpu/threads.h"

namespace tilework::cpu {
namespace {

// "No limit" is "max" in v2 and -1 in v1.
int64_t quota_of(const std::string& folder) {
  int64_t time = 0, period = 0;
  std::ifstream(folder + "/cpu.max") >> time >> period;
  std::ifstream(folder + "/cpu.cfs_quota_us") >> time;
  std::ifstream(folder + "/cpu.cfs_period_us") >> period;
  return time > 0 && period > 0 ? ceil_div(time, period) : kMaxThreads;
}

}  // namespace

int read_quota(const std::string& root) {
  int64_t cores = kMaxThreads;
  std::ifstream groups(root + "/proc/self/cgroup");
  for (std::string number, controllers, path; std::getline(groups, number, ':') &&
                                              std::getline(groups, controllers, ':') &&
                                              std::getline(groups, path);) {
    const bool unified = controllers.empty();
    if (!unified && ("," + controllers + ",").find(",cpu,") == std::string::npos) continue;
    const std::string mount = root + (unified ? "/sys/fs/cgroup" : "/sys/fs/cgroup/cpu");
    // A container may see its own group at the mount, whatever the path says.
    cores = std::min(cores, quota_of(mount));
    for (; path.starts_with('/'); path.erase(path.rfind('/')))
      cores = std::min(cores, quota_of(mount + path));
  }
  return static_cast<int>(cores);
}

}  // namespace tilework::cpu
