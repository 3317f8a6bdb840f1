#include "cpu/threads.h"

#include <omp.h>
#include <pthread.h>

#include <chrono>
#include <cstdlib>
#include <utility>

#include "cpu/quota.h"
#include "cpu/team.h"

namespace tilework::cpu {
namespace {

using Clock = std::chrono::steady_clock;
using namespace std::chrono_literals;

std::atomic<int> chosen_threads{0};

bool is_count_given = false;
int quota = kMaxThreads;
[[gnu::constructor]] void read_limits() {
  const char* setting = std::getenv("OMP_NUM_THREADS");
  is_count_given = setting != nullptr && std::strtol(setting, nullptr, 10) > 0;
  quota = read_quota("");
}

struct Caller {
  int own_threads = 0;
  bool shares_openmp = false;
  bool is_ending = false;  // its team is gone, but destructors may still call
  Clock::time_point openmp_resumes;
};
constinit thread_local Caller caller;  // NOLINT(bugprone-throwing-static-initialization)

// No thread survives a fork but the one that called it: neither OpenMP's nor a team's.
std::atomic<bool> forked{false};
[[gnu::constructor]] void watch_for_fork() {
  pthread_atfork(nullptr, nullptr, [] { forked = true; });
}

Team& own_team() {
  union Holder {
    Holder() : team() {}
    Holder(const Holder&) = delete;
    Holder& operator=(const Holder&) = delete;
    ~Holder() {
      caller.is_ending = true;
      if (!forked) team.~Team();
    }
    Team team;
  };
  static thread_local Holder holder;
  return holder.team;
}

// What has been asked for, whatever the cores.
int requested_threads() {
  if (forked || caller.is_ending) return 1;
  if (caller.own_threads > 0) return caller.own_threads;
  const int chosen = chosen_threads.load(std::memory_order_relaxed);
  return chosen > 0 ? chosen : std::min(omp_get_max_threads(), kMaxThreads);
}

// An OpenMP region waits for every thread of its team, and so for a whole time slice if one has no
// core. After such a stall, OpenMP is left alone for so long that stalls cost a percent at most.
void run_on_openmp(Job& job, Clock::time_point start) {
  Clock::duration working{};
  int64_t done = 0;
#pragma omp parallel num_threads(job.threads())
  if (const int thread = omp_get_thread_num(); thread != 0) {
    job.work(thread);
  } else {
    const Clock::time_point begun = Clock::now();
    done = job.work(0);
    working = Clock::now() - begun;
  }
  const Clock::time_point end = Clock::now();
  const Clock::duration stall = end - start - working - 2 * working / std::max<int64_t>(done, 1);
  if (stall > 1ms) caller.openmp_resumes = end + 100 * std::min<Clock::duration>(stall, 20ms);
}

}  // namespace

int thread_count() {
  const int threads = requested_threads();
  if (threads == 1 || caller.own_threads > 0 || chosen_threads > 0 || is_count_given)
    return threads;
  return std::min({threads, omp_get_num_procs(), quota});
}

void set_thread_count(int threads) { chosen_threads = threads; }

OwnThreadCount::OwnThreadCount(int threads)
    : previous_(std::exchange(caller.own_threads, threads)) {}

OwnThreadCount::~OwnThreadCount() { caller.own_threads = previous_; }

void share_openmp_threads(bool share) { caller.shares_openmp = share; }

std::string describe_split(int64_t items, int threads) {
  return text(items, items == 1 ? " item on " : " items on ", threads,
              threads == 1 ? " thread" : " threads");
}

void run_items(int threads, int64_t items, ItemFunction function, const void* context) {
  // All the threads or none: libgomp ends and restarts threads when team sizes vary.
  const int count = items > 1 && threads > 1 ? std::min(threads, requested_threads()) : 1;
  if (count == 1 || omp_in_parallel() != 0) {
    for (int64_t item = 0; item < items; ++item) function(context, item, 0);
    return;
  }
  Job job(count, items, function, context);
  // OMP_PROC_BIND ties the caller to one core, and with it any thread that the caller starts.
  const bool is_bound = omp_get_proc_bind() != omp_proc_bind_false;
  if (caller.shares_openmp || is_bound) {
    const Clock::time_point now = Clock::now();
    if (is_bound || now >= caller.openmp_resumes) return run_on_openmp(job, now);
  }
  own_team().run(job);
}

}  // namespace tilework::cpu
