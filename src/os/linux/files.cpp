#include "os/linux/files.h"

#include <array>
#include <cinttypes>
#include <cstdio>
#include <memory>
#include <utility>

#include "core/integer.h"
#include "core/text.h"
#include "os/quota.h"

namespace tilework::os {
namespace {

// Streams would add a megabyte to a static program.
std::string read_small_file(const std::string& path) {
  const std::unique_ptr<std::FILE, int (*)(std::FILE*)> file(std::fopen(path.c_str(), "re"),
                                                             std::fclose);
  std::string content;
  std::array<char, 256> line{};
  while (file && std::fgets(line.data(), line.size(), file.get()) != nullptr)
    content += line.data();
  return content;
}

// The numbers that the file begins with, and -1 for those that it lacks.
std::pair<int64_t, int64_t> read_numbers(const std::string& path) {
  int64_t first = -1, second = -1;
  // NOLINTNEXTLINE(bugprone-unchecked-string-to-number-conversion)
  std::sscanf(read_small_file(path).c_str(), "%" SCNd64 " %" SCNd64, &first, &second);
  return {first, second};
}

// "No limit" is "max" in v2 and -1 in v1.
int64_t quota_of(const std::string& folder) {
  auto [time, period] = read_numbers(folder + "/cpu.max");
  if (time < 0) {
    time = read_numbers(folder + "/cpu.cfs_quota_us").first;
    period = read_numbers(folder + "/cpu.cfs_period_us").first;
  }
  return time > 0 && period > 0 ? ceil_div(time, period) : kMostCores;
}

// Lowers `bytes` to the file's number, if it has one.
void lower_to_file(int64_t& bytes, const std::string& path) {
  if (const int64_t limit = read_numbers(path).first; limit >= 0) bytes = std::min(bytes, limit);
}

// Removes and returns what comes before the first `end`.
std::string take_until(std::string& rest, char end) {
  std::string taken = rest.substr(0, rest.find(end));
  rest.erase(0, taken.size() + 1);
  return taken;
}

// Visits the folders of the process's groups that have the controller, and of their ancestors.
template <class Visit>
void for_each_group(const std::string& root, const std::string& controller, const Visit& visit) {
  for (std::string groups = read_small_file(root + "/proc/self/cgroup"); !groups.empty();) {
    take_until(groups, ':');
    const std::string controllers = take_until(groups, ':');
    std::string path = take_until(groups, '\n');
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

std::vector<int> read_cores(const std::string& root, int count) {
  std::vector<int> core_of;
  for (int processor = 0; processor < count; ++processor) {
    // A list such as "3,67" or "2-3", in rising order.
    const int64_t first = read_numbers(text(root, "/sys/devices/system/cpu/cpu", processor,
                                            "/topology/thread_siblings_list"))
                              .first;
    core_of.push_back(first >= 0 ? static_cast<int>(first) : processor);
  }
  return core_of;
}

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

}  // namespace tilework::os
