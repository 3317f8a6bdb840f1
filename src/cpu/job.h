// The items of one parallel call, which any number of threads may work through together.
#pragma once

#include <array>

#include "core/integer.h"
#include "core/workspace.h"
#include "cpu/threads.h"

namespace tilework::cpu {

class Job {
 public:
  Job(int threads, int64_t items, ItemFunction function, const void* context)
      : threads_(threads),
        queue_count_(static_cast<int>(std::min<int64_t>({threads, kMaxQueues, items}))),
        function_(function),
        context_(context) {
    for (int i = 0; i < queue_count_; ++i) {
      const Range range = share(items, queue_count_, i);
      queues_[i] = {range.begin, range.end};
    }
  }

  int threads() const { return threads_; }

  // Runs items until none is left to take, and returns how many this thread ran.
  int64_t work(int thread) {
    int64_t done = 0;
    for (int i = 0; i < queue_count_; ++i) {
      Queue& queue = queues_[(thread + i) % queue_count_];
      for (int64_t item = queue.take(); item < queue.end; item = queue.take(), ++done)
        function_(context_, item, thread);
    }
    return done;
  }

 private:
  // A run of consecutive items. A thread starts on its own, so that it sees the same data from call
  // to call, and then helps with the others, so that a slow core does not hold up the call.
  struct alignas(kCacheLine) Queue {
    int64_t next;
    int64_t end;

    int64_t take() { return __atomic_fetch_add(&next, 1, __ATOMIC_RELAXED); }
  };
  static constexpr int kMaxQueues = 64;

  int threads_, queue_count_;
  ItemFunction function_;
  const void* context_;
  std::array<Queue, kMaxQueues> queues_;
};

}  // namespace tilework::cpu
