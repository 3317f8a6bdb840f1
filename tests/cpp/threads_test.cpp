// The threads under a parallel call: how many there are, and that none is waited for in vain.
#include <gtest/gtest.h>
#include <pthread.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>
#include <filesystem>
#include <fstream>
#include <latch>
#include <thread>

#include "core/fork_safe_mutex.h"
#include "cpu/quota.h"
#include "support/fixtures.h"

namespace tests {
namespace {

using namespace tilework;
using namespace std::chrono_literals;

class ParallelFor : public testing::TestWithParam<bool> {
  void SetUp() override { infiniopShareOpenMPThreads(GetParam() ? 1 : 0); }
  void TearDown() override { infiniopShareOpenMPThreads(0); }
};

TEST_P(ParallelFor, RunsEachItemOnceWhateverTheCountWasBefore) {
  const Threads most(5);
  for (int call = 0; call < 400; ++call) {
    const int threads = 2 + call / 50 % 4;
    std::vector<int> runs(1 + call % 23), by_thread(threads);
    cpu::parallel_for(threads, std::ssize(runs), [&](int64_t item, int thread) {
      ++runs[item];
      ++by_thread.at(thread);
      // Long enough for the caller to fall asleep, or the workers.
      if (call % 40 == 3 && thread == call / 40 % 2) std::this_thread::sleep_for(2ms);
    });
    ASSERT_EQ(runs, std::vector(runs.size(), 1));
  }
}

INSTANTIATE_TEST_SUITE_P(SharingOpenMP, ParallelFor, testing::Bool());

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

int quota_with(const std::map<std::string, std::string>& files) {
  const std::string root = testing::TempDir() + "tilework_quota_" + std::to_string(getpid());
  for (const auto& [path, content] : files) {
    std::filesystem::create_directories(std::filesystem::path(root + path).parent_path());
    std::ofstream(root + path) << content << '\n';
  }
  const int quota = cpu::read_quota(root);
  std::filesystem::remove_all(root);
  return quota;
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
