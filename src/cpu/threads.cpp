#include "cpu/threads.h"

#include <omp.h>
#include <pthread.h>

#include <array>
#include <atomic>

#include "core/workspace.h"

namespace tilework::cpu {
namespace {

std::atomic<int> chosen_threads{0};

// libgomp's pool does not survive a fork, whichever library started it.
std::atomic<bool> forked{false};
[[gnu::constructor]] void watch_for_fork() {
  pthread_atfork(nullptr, nullptr, [] { forked = true; });
}

// A run of consecutive items. A thread starts on its own, so that it meets the same data from call
// to call, and then helps with the others, so that a slow core does not hold up the call.
struct alignas(kCacheLine) Queue {
  int64_t next;
  int64_t end;

  int64_t take() { return __atomic_fetch_add(&next, 1, __ATOMIC_RELAXED); }
};
constexpr int kMaxQueues = 64;

}  // namespace

int thread_count() {
  if (forked) return 1;
  const int chosen = chosen_threads.load(std::memory_order_relaxed);
  return chosen > 0 ? chosen : std::min(omp_get_max_threads(), kMaxThreads);
}

void set_thread_count(int threads) { chosen_threads = threads; }

std::string describe_split(int64_t items, int threads) {
  return text(items, items == 1 ? " item on " : " items on ", threads,
              threads == 1 ? " thread" : " threads");
}

void run_items(int threads, int64_t items, ItemFunction function, const void* context) {
  // The whole team or none of it: libgomp ends and restarts threads when team sizes vary.
  const int team = items > 1 && threads > 1 ? std::min(threads, thread_count()) : 1;
  if (team == 1 || omp_in_parallel() != 0) {
    for (int64_t item = 0; item < items; ++item) function(context, item, 0);
    return;
  }
  std::array<Queue, kMaxQueues> queues;
  const int count = static_cast<int>(std::min<int64_t>({team, kMaxQueues, items}));
  for (int i = 0; i < count; ++i) {
    const Range range = share(items, count, i);
    queues[i] = {range.begin, range.end};
  }
#pragma omp parallel num_threads(team)
  {
    const int thread = omp_get_thread_num();
    for (int i = 0; i < count; ++i) {
      Queue& queue = queues[(thread + i) % count];
      for (int64_t item = queue.take(); item < queue.end; item = queue.take()) {
        function(context, item, thread);
      }
    }
  }
}

}  // namespace tilework::cpu
