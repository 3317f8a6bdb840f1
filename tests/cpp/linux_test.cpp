// Signals, forks, and what /proc and /sys say.
#ifdef __linux__
#include <pthread.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>
#include <fstream>
#include <latch>
#include <thread>

#include "os/cores.h"
#include "os/fork_safe_mutex.h"
#include "os/linux/files.h"
#include "support/fixtures.h"
#include "support/system.h"

namespace tests {
namespace {

using namespace tilework;
using namespace std::chrono_literals;

std::atomic<bool> is_held{false};

TEST(Team, DoesNotWaitForAWorkerThatCannotRun) {
  const Threads two(2);
  std::latch both(2);
  pthread_t worker{};
  cpu::parallel_for(2, 2, [&](int64_t, int thread) {
    if (thread == 1) worker = pthread_self();
    both.arrive_and_wait();
  });
  const auto previous = std::signal(SIGUSR1, [](int) {
    is_held = true;
    while (is_held) sched_yield();
  });
  pthread_kill(worker, SIGUSR1);
  while (!is_held) sched_yield();
  std::vector<int> threads(8, -1);
  cpu::parallel_for(2, 8, [&](int64_t item, int thread) { threads[item] = thread; });
  is_held = false;
  EXPECT_NE(std::signal(SIGUSR1, previous), SIG_ERR);
  EXPECT_EQ(threads, std::vector(8, 0));
}

TEST(ForkSafeMutex, IsFreeInAChild) {
  TILEWORK_CPU_ONLY();
  ForkSafeMutex outer, inner;
  std::latch locked(1);
  const std::jthread holder([&] {
    const std::scoped_lock first(outer);
    locked.count_down();
    std::this_thread::sleep_for(20ms);
    const std::scoped_lock second(inner);
  });
  locked.wait();
  const pid_t child = fork();
  if (child == 0) {
    alarm(60);
    outer.lock();
    inner.lock();
    _exit(0);
  }
  int status = -1;
  waitpid(child, &status, 0);
  EXPECT_EQ(status, 0);
}

using Files = std::map<std::string, std::string>;

template <class Read>
auto read_from(const Files& files, const Read& read) {
  const TemporaryFolder folder("tilework_quota_");
  const std::string root = folder.path;
  for (const auto& [path, content] : files) {
    std::filesystem::create_directories(std::filesystem::path(root + path).parent_path());
    std::ofstream(root + path) << content << '\n';
  }
  return read(root);
}

int quota_with(const Files& files) { return read_from(files, os::read_quota); }

TEST(Cores, SiblingsCountOnce) {
  Files files;
  const std::array lists{"0,4", "1,5", "2-3", "2-3", "0,4", "1,5"};
  for (size_t i = 0; i < lists.size(); ++i)
    files[text("/sys/devices/system/cpu/cpu", i, "/topology/thread_siblings_list")] = lists[i];
  const std::vector<int> core_of =
      read_from(files, [](const std::string& root) { return os::read_cores(root, 7); });
  const auto cores = [&](std::initializer_list<int> numbers) {
    os::Processors processors;
    for (const int number : numbers) processors.add(number);
    return processors.count_cores(core_of);
  };
  EXPECT_EQ(cores({0, 1, 2, 3, 4, 5}), 3);
  EXPECT_EQ(cores({0, 4}), 1);
  EXPECT_EQ(cores({3, 4, 5}), 3);
  EXPECT_EQ(cores({0, 6, 2000}), 3);
}

TEST(Quota, OfMemoryIsTheLeastOfTheMachineAndItsGroups) {
  const auto bytes_with = [](const Files& files) {
    return read_from(
        files, [](const std::string& root) { return os::read_memory_quota(root, 9000, 500); });
  };
  EXPECT_EQ(bytes_with({}), 9500);
  EXPECT_EQ(bytes_with({{"/proc/self/cgroup", "0::/pod/a"},
                        {"/sys/fs/cgroup/pod/memory.max", "4000"},
                        {"/sys/fs/cgroup/pod/a/memory.max", "max"},
                        {"/sys/fs/cgroup/pod/a/memory.swap.max", "0"}}),
            4000);
  EXPECT_EQ(bytes_with({{"/proc/self/cgroup", "4:memory:/a"},
                        {"/sys/fs/cgroup/memory/memory.limit_in_bytes", "9223372036854771712"},
                        {"/sys/fs/cgroup/memory/a/memory.limit_in_bytes", "3000"},
                        {"/sys/fs/cgroup/memory/a/memory.memsw.limit_in_bytes", "3200"}}),
            3200);
}

TEST(Quota, IsTheLeastOfAGroupAndItsAncestorsRoundedUp) {
  EXPECT_EQ(quota_with({}), cpu::kMaxThreads);
  EXPECT_EQ(quota_with({{"/proc/self/cgroup", "0::/"}, {"/sys/fs/cgroup/cpu.max", "max 100000"}}),
            cpu::kMaxThreads);
  EXPECT_EQ(quota_with({{"/proc/self/cgroup", "0::/pod/a:b"},
                        {"/sys/fs/cgroup/pod/cpu.max", "250000 100000"},
                        {"/sys/fs/cgroup/pod/a:b/cpu.max", "800000 100000"},
                        {"/sys/fs/cgroup/other/cpu.max", "100000 100000"}}),
            3);
  EXPECT_EQ(quota_with({{"/proc/self/cgroup", "5:cpuset:/set\n4:cpu,cpuacct:/docker/1"},
                        {"/sys/fs/cgroup/cpu/set/cpu.cfs_quota_us", "1000"},
                        {"/sys/fs/cgroup/cpu/set/cpu.cfs_period_us", "50000"},
                        {"/sys/fs/cgroup/cpu/cpu.cfs_quota_us", "100000"},
                        {"/sys/fs/cgroup/cpu/cpu.cfs_period_us", "50000"}}),
            2);
}

}  // namespace
}  // namespace tests
#endif
