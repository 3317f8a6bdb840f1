#include "os/quota.h"

#include <sys/sysinfo.h>

#include <fstream>
#include <mutex>

#include "core/integer.h"
#include "core/text.h"

namespace tilework::os {
namespace {

// "No limit" is "max" in v2 and -1 in v1.
int64_t quota_of(const std::string& folder) {
  int64_t time = 0, period = 0;
  std::ifstream(folder + "/cpu.max") >> time >> period;
  std::ifstream(folder + "/cpu.cfs_quota_us") >> time;
  std::ifstream(folder + "/cpu.cfs_period_us") >> period;
  return time > 0 && period > 0 ? ceil_div(time, period) : kMostCores;
}

// Lowers `bytes` to the file's number, if it has one.
void lower_to_file(int64_t& bytes, const std::string& path) {
  if (int64_t limit = 0; std::ifstream(path) >> limit && limit >= 0) bytes = std::min(bytes, limit);
}

// Visits the folders of the process's groups that have the controller, and of their ancestors.
template <class Visit>
void for_each_group(const std::string& root, const std::string& controller, const Visit& visit) {
  std::ifstream groups(root + "/proc/self/cgroup");
  for (std::string number, controllers, path; std::getline(groups, number, ':') &&
                                              std::getline(groups, controllers, ':') &&
                                              std::getline(groups, path);) {
    const bool unified = controllers.empty();
    if (!unified &&
        text(",", controllers, ",").find(text(",", controller, ",")) == std::string::npos)
      continue;
    const std::string mount = text(root, "/sys/fs/cgroup", unified ? "" : "/" + controller);
    // A container may see its own group at the mount, whatever the path says.
    visit(mount);
    for (; path.starts_with('/'); path.erase(path.rfind('/'))) visit(mount + path);
  }
}

}  // namespace

int read_quota(const std::string& root) {
  int64_t cores = kMostCores;
  for_each_group(root, "cpu",
                 [&](const std::string& folder) { cores = std::min(cores, quota_of(folder)); });
  return static_cast<int>(cores);
}

int64_t read_memory_quota(const std::string& root, int64_t memory, int64_t swap) {
  int64_t both = kSizeLimit;
  for_each_group(root, "memory", [&](const std::string& folder) {
    lower_to_file(memory, folder + "/memory.max");
    lower_to_file(swap, folder + "/memory.swap.max");
    lower_to_file(memory, folder + "/memory.limit_in_bytes");
    lower_to_file(both, folder + "/memory.memsw.limit_in_bytes");
  });
  return std::min(memory + swap, both);
}

int64_t machine_memory() noexcept try {
  static std::once_flag once;
  static int64_t bytes = kSizeLimit;
  std::call_once(once, [] {
    struct sysinfo machine{};
    if (sysinfo(&machine) != 0) return;
    const auto memory = static_cast<int64_t>(machine.totalram * machine.mem_unit);
    const auto swap = static_cast<int64_t>(machine.totalswap * machine.mem_unit);
    bytes = read_memory_quota("", memory, swap);
  });
  return bytes;
} catch (const std::exception&) {
  return 0;  // there was no memory even to read the files
}

}  // namespace tilework::os
