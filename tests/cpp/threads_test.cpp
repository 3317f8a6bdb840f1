// The threads under a parallel call: how many there are, and that none is waited for in vain.
#include <gtest/gtest.h>

#include <cfenv>
#include <latch>
#include <set>
#include <thread>

#include "cpu/openmp_backoff.h"
#include "cpu/team.h"
#include "os/openmp.h"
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

#ifdef _OPENMP
TEST(OpenMp, IsFoundInTheHostAndItsThreadsAreShared) {
  const Threads two(2);
  for (const int share : {1, 0}) {
    std::thread([&] {
      infiniopShareOpenMPThreads(share);
      ASSERT_NE(os::openmp(), nullptr);
      std::atomic<int> inside = 0;
      cpu::parallel_for(2, 2, [&](int64_t, int) { inside += os::openmp()->in_parallel(); });
      EXPECT_EQ(inside, 2 * share);
    }).join();
  }
}
#endif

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

}  // namespace
}  // namespace tests
