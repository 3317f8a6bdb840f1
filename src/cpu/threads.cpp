#include "cpu/threads.h"

#include <chrono>
#include <cstdlib>
#include <memory>
#include <utility>

#include "cpu/openmp_backoff.h"
#include "cpu/team.h"
#include "os/cores.h"
#include "os/fork_safe_mutex.h"
#include "os/openmp.h"
#include "os/process.h"
#include "os/quota.h"

namespace tilework::cpu {
namespace {

using Clock = std::chrono::steady_clock;
using namespace std::chrono_literals;

std::atomic<int> chosen_threads{0};

// 0 unless it is a count.
int read_omp_num_threads() {
  const char* setting = std::getenv("OMP_NUM_THREADS");
  const int64_t count = setting != nullptr ? std::strtol(setting, nullptr, 10) : 0;
  return static_cast<int>(std::clamp<int64_t>(count, 0, kMaxThreads));
}

int count_at_load = 0;
static_assert(os::kMostCores <= kMaxThreads);
int quota = os::kMostCores;
[[gnu::constructor]] void read_limits() {
  count_at_load = read_omp_num_threads();
  quota = os::processor_quota();
}

bool binds_threads(const os::OpenMp* openmp) {
  return openmp != nullptr && openmp->proc_bind() != 0;
}

// Those that calls may use. OMP_PROC_BIND ties the caller to the first of OpenMP's places.
int available_cores() {
  os::Processors processors = os::Processors::of_this_thread();
  if (const os::OpenMp* const openmp = os::openmp(); binds_threads(openmp)) {
    std::array<int, os::kMostCores> numbers;
    for (int place = 0; place < openmp->place_count(); ++place) {
      const int count = openmp->place_size(place);
      if (count > std::ssize(numbers)) continue;
      openmp->place_processors(place, numbers.data());
      for (int i = 0; i < count; ++i) processors.add(numbers[i]);
    }
  }
  const int cores = os::count_cores(processors);
  return std::clamp(cores > 0 ? cores : static_cast<int>(std::thread::hardware_concurrency()), 1,
                    quota);
}

// OMP_NUM_THREADS as it was at the first call, or else when the library loaded, or else 0.
int setting() {
  static std::once_flag once;
  static int count = 0;
  std::call_once(once, [] {
    const int now = read_omp_num_threads();
    count = now > 0 ? now : count_at_load;
  });
  return count;
}

// What OpenMP started with: only a new thread is sure to have it still.
int initial_count(const os::OpenMp& openmp) {
  int count = openmp.max_threads();
  try {
    std::thread([&] { count = openmp.max_threads(); }).join();
  } catch (const std::exception&) {  // NOLINT(bugprone-empty-catch)
  }
  return std::min(count, kMaxThreads);
}

// OpenMP reads OMP_NUM_THREADS when it loads, which may be with PyTorch, before the variable is
// set. If it has missed it, a thread's count below this one has been lowered on purpose. Else 0.
int default_without_setting(const os::OpenMp& openmp) {
  static std::once_flag once;
  static int count = 0;
  std::call_once(once, [&] {
    if (setting() == 0) return;
    const int initial = initial_count(openmp);
    if (initial != setting()) count = std::min(initial, available_cores());
  });
  return count;
}

// Each links to the one before, which a running call may still be reading.
struct ProcessPool {
  HostPool pool;
  const ProcessPool* earlier;
};
std::atomic<const ProcessPool*> process_pool{nullptr};

struct Caller {
  int own_threads = 0;
  HostPool pool;
  Tally* tally = nullptr;
  bool shares_openmp = false;
  bool is_exiting = false;  // its team is gone, but destructors may still call
  OpenMpBackoff backoff;
};
constinit thread_local Caller caller;  // NOLINT(bugprone-throwing-static-initialization)

// No thread survives a fork but the one that called it: neither OpenMP's nor a team's.
std::atomic<bool> forked{false};
[[gnu::constructor]] void watch_for_fork() {
  os::at_fork(nullptr, nullptr, [] { forked = true; });
}

// Workers inherit their affinity mask, so the callers that have one mask share one team. It ends
// with the last of them.
std::shared_ptr<Team> team_for(const os::Processors& mask) {
  struct Entry {
    os::Processors mask;
    std::weak_ptr<Team> team;
  };
  static std::mutex mutex;
  static std::vector<Entry>* teams = nullptr;  // kept for threads that outlive the statics
  const std::scoped_lock lock(mutex);
  if (teams == nullptr) teams = new std::vector<Entry>;
  std::erase_if(*teams, [](const Entry& entry) { return entry.team.expired(); });
  for (const Entry& entry : *teams) {
    if (auto team = entry.mask == mask ? entry.team.lock() : nullptr) return team;
  }
  auto team = std::make_shared<Team>(std::min(os::count_cores(mask), quota));
  teams->push_back({mask, team});
  return team;
}

// A calling thread's reference to its team.
class TeamHandle {
 public:
  TeamHandle() : team_() {}
  TeamHandle(const TeamHandle&) = delete;
  TeamHandle& operator=(const TeamHandle&) = delete;
  ~TeamHandle() {
    caller.is_exiting = true;
    if (!forked && os::kMayJoinAtThreadExit) team_.~shared_ptr();
  }

  // Null if there is no memory for one. The mask takes a system call, and so is read seldom.
  Team* team(Clock::time_point now) try {
    if (team_ && now < next_mask_check_) return team_.get();
    next_mask_check_ = now + 100ms;
    const os::Processors mask = os::Processors::of_this_thread();
    if (!team_ || mask != mask_) team_ = team_for(mask);
    mask_ = mask;
    return team_.get();
  } catch (const std::bad_alloc&) {
    return nullptr;
  }

 private:
  union {
    std::shared_ptr<Team> team_;
  };
  os::Processors mask_;
  Clock::time_point next_mask_check_;
};

// What has been asked for, whatever the cores.
int requested_threads() {
  if (forked || caller.is_exiting) return 1;
  if (caller.own_threads > 0) return caller.own_threads;
  if (const int chosen = chosen_threads.load(std::memory_order_relaxed); chosen > 0) return chosen;
  const os::OpenMp* const openmp = os::openmp();
  if (openmp == nullptr) return setting() > 0 ? setting() : kMaxThreads;
  const int count = std::min(openmp->max_threads(), kMaxThreads);
  const int usual = default_without_setting(*openmp);
  if (usual == 0) return count;
  return count < usual ? std::min(count, setting()) : setting();
}

HostPool host_pool() {
  if (caller.pool.run != nullptr) return caller.pool;
  const ProcessPool* const latest = process_pool.load(std::memory_order_acquire);
  return latest != nullptr ? latest->pool : HostPool();
}

void run_on_openmp(const os::OpenMp& openmp, Job& job, Clock::time_point start) {
  Clock::duration working{};
  int64_t done = 0;
  auto region = [&] {
    if (const int thread = openmp.thread_number(); thread != 0) return job.help(thread);
    const Clock::time_point begun = Clock::now();
    done = job.work(0);
    working = Clock::now() - begun;
  };
  openmp.parallel([](void* body) { (*static_cast<decltype(region)*>(body))(); }, &region,
                  job.threads(), 0);
  const Clock::time_point end = Clock::now();
  const Clock::duration stall = end - start - working - 2 * working / std::max<int64_t>(done, 1);
  caller.backoff.record(end, working, stall);
}

void share_items(int threads, int64_t items, ItemFunction function, const void* context) {
  // All the threads or none: libgomp ends and restarts threads when team sizes vary.
  const int count = items > 1 && threads > 1 ? std::min(threads, requested_threads()) : 1;
  const os::OpenMp* const openmp = os::openmp();
  if (count == 1 || (openmp != nullptr && openmp->in_parallel() != 0)) {
    for (int64_t item = 0; item < items; ++item) function(context, item, 0);
    return;
  }
  Job job(count, items, function, context);
  if (const HostPool pool = host_pool(); pool.run != nullptr) {
    const auto task = [](void* data, uint64_t index) {
      static_cast<Job*>(data)->help(static_cast<int>(index));
    };
    return pool.run(pool.context, job.helpers() + 1, task, &job);
  }
  // OMP_PROC_BIND ties the caller to one core, and with it any thread that the caller starts.
  const Clock::time_point now = Clock::now();
  if (openmp != nullptr &&
      (binds_threads(openmp) || (caller.shares_openmp && caller.backoff.allows_openmp(now))))
    return run_on_openmp(*openmp, job, now);
  static thread_local TeamHandle handle;
  if (Team* const team = handle.team(now)) return team->run(job);
  job.work(0);
}

}  // namespace

int thread_count() {
  if (!forked) os::look_for_openmp();
  const int threads = requested_threads();
  if (threads == 1 || caller.own_threads > 0 || chosen_threads > 0 || setting() > 0) return threads;
  return std::min(threads, available_cores());
}

void set_thread_count(int threads) { chosen_threads = threads; }

void set_host_pool(HostPool pool) {
  const std::scoped_lock lock(innermost_mutex);
  process_pool = new ProcessPool{pool, process_pool};
}

ThreadScope::ThreadScope(int threads, HostPool pool)
    : previous_threads_(std::exchange(caller.own_threads, threads)),
      previous_pool_(std::exchange(caller.pool, pool)) {}

ThreadScope::~ThreadScope() {
  caller.own_threads = previous_threads_;
  caller.pool = previous_pool_;
}

TallyScope::TallyScope(Tally& tally) : previous_(std::exchange(caller.tally, &tally)) {}

TallyScope::~TallyScope() { caller.tally = previous_; }

void share_openmp_threads(bool share) {
  if (share && !forked) os::look_for_openmp();
  caller.shares_openmp = share;
}

std::string describe_split(int64_t items, int threads) {
  return text(items, items == 1 ? " item on " : " items on ", threads,
              threads == 1 ? " thread" : " threads");
}

void run_items(int threads, int64_t items, ItemFunction function, const void* context) {
  Tally* const tally = caller.tally;
  if (tally == nullptr || items < 2 || threads < 2)
    return share_items(threads, items, function, context);
  const Clock::time_point start = Clock::now();
  share_items(threads, items, function, context);
  ++tally->calls;
  tally->items += items;
  tally->seconds += std::chrono::duration<double>(Clock::now() - start).count();
}

}  // namespace tilework::cpu
