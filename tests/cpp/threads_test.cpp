// The threads under a parallel call: how many there are, and that none is waited for in vain.
#include <gtest/gtest.h>
#include <pthread.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cfenv>
#include <csignal>
#include <filesystem>
#include <fstream>
#include <latch>
#include <set>
#include <thread>

#include "cpu/openmp_backoff.h"
#include "cpu/team.h"
#include "os/cores.h"
#include "os/fork_safe_mutex.h"
#include "os/quota.h"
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

TEST_P(ParallelFor, HelpersTakeTheCallersRoundingForOneCall) {
  const Threads two(2);
  for (const int mode : {FE_TONEAREST, FE_UPWARD, FE_TONEAREST}) {
    std::latch both(2);
    std::vector<float> sums(2);
    const volatile float tiny = 1e-20f;
    std::fesetround(mode);
    cpu::parallel_for(2, 2, [&](int64_t, int thread) {
      sums[thread] = 1 + tiny;
      both.arrive_and_wait();
    });
    std::fesetround(FE_TONEAREST);
    EXPECT_EQ(sums, std::vector(2, mode == FE_UPWARD ? 0x1.000002p0f : 1));
  }
}

INSTANTIATE_TEST_SUITE_P(SharingOpenMP, ParallelFor, testing::Bool());

TEST(OpenMpBackoff, IgnoresStallsThatTheWorkBetweenThemOutweighs) {
  cpu::OpenMpBackoff backoff;
  cpu::OpenMpBackoff::Clock::time_point now;
  for (int region = 0; region < 2000; ++region) {
    const auto stall = region % 100 == 0 ? 50ms : 0ms;
    backoff.record(now += 200us + stall, 200us, stall);
    ASSERT_TRUE(backoff.allows_openmp(now));
  }
}

TEST(OpenMpBackoff, KeepsConstantStallsToAPercentAndRecovers) {
  cpu::OpenMpBackoff backoff;
  cpu::OpenMpBackoff::Clock::time_point now;
  // Of 100,000 calls that work for 200 us, those that ran on OpenMP.
  const auto regions_with = [&](std::chrono::milliseconds stall) {
    int regions = 0;
    for (int call = 0; call < 100000; ++call, now += 200us) {
      if (!backoff.allows_openmp(now)) continue;
      backoff.record(now += stall, 200us, stall);
      ++regions;
    }
    return regions;
  };
  EXPECT_LT(regions_with(4ms) * 4ms, 20s * 0.012);
  EXPECT_GT(regions_with(0ms), 97000);
  backoff.record(now, 200us, 4ms);
  EXPECT_TRUE(backoff.allows_openmp(now));
}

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

TEST(Team, GivesEachThreadNumberOfAJobToOneThreadAmongManyCallers) {
  cpu::Team team(12);
  std::vector<std::jthread> callers(6);
  for (std::jthread& caller : callers) {
    caller = std::jthread([&] {
      for (int call = 0; call < 200; ++call) {
        struct Record {
          std::vector<int> runs;
          std::vector<std::set<std::thread::id>> users;
        } record{std::vector<int>(1 + call % 23), decltype(Record::users)(2 + call % 3)};
        const auto note = [](const void* context, int64_t item, int thread) {
          auto& into = *static_cast<Record*>(const_cast<void*>(context));
          ++into.runs[item];
          into.users.at(thread).insert(std::this_thread::get_id());
          std::this_thread::yield();
        };
        cpu::Job job(2 + call % 3, std::ssize(record.runs), note, &record);
        team.run(job);
        ASSERT_EQ(record.runs, std::vector(record.runs.size(), 1));
        for (const auto& users : record.users) ASSERT_LE(users.size(), 1U);
      }
    });
  }
}

TEST(Team, HelpsSeveralCallersAtOnceWhereThereAreCores) {
  cpu::Team team(6);
  std::latch all(6);
  const auto meet = [](const void* context, int64_t, int) {
    static_cast<std::latch*>(const_cast<void*>(context))->arrive_and_wait();
  };
  std::vector<std::jthread> callers(3);
  for (std::jthread& caller : callers) {
    caller = std::jthread([&] {
      cpu::Job job(2, 2, meet, &all);
      team.run(job);
    });
  }
  callers.clear();
  EXPECT_TRUE(all.try_wait());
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
  const std::string root = testing::TempDir() + "tilework_quota_" + std::to_string(getpid());
  for (const auto& [path, content] : files) {
    std::filesystem::create_directories(std::filesystem::path(root + path).parent_path());
    std::ofstream(root + path) << content << '\n';
  }
  auto result = read(root);
  std::filesystem::remove_all(root);
  return result;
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
