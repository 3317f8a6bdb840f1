// The items of one parallel call, which any number of threads may work through together.
#pragma once

#include <array>
#include <atomic>

#include "core/integer.h"
#include "core/workspace.h"
#include "cpu/float_mode.h"
#include "cpu/threads.h"

namespace tilework::cpu {

class Job {
 public:
  Job(int threads, int64_t items, ItemFunction function, const void* context)
      : threads_(threads),
        helpers_(static_cast<int>(std::min<int64_t>(threads, items)) - 1),
        queue_count_(std::min(helpers_ + 1, kMaxQueues)),
        function_(function),
        context_(context) {
    for (int i = 0; i < queue_count_; ++i) {
      const Range range = share(items, queue_count_, i);
      queues_[i] = {range.begin, range.end};
    }
  }

  int threads() const { return threads_; }
  int helpers() const { return helpers_; }  // that can have an item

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

  // The same for a thread other than the caller, whose floating-point settings it takes meanwhile.
  void help(int thread) {
    const uint64_t own = float_mode();
    if (own != float_mode_) set_float_mode(float_mode_);
    work(thread);
    if (own != float_mode_) set_float_mode(own);
  }

  // A thread number that no other helper has had, or 0 if none is left. It is `worker` + 1 if it
  // can be.
  int claim_thread(int worker) {
    for (int i = 0; i < threads_ - 1; ++i) {
      const int helper = (worker + i) % (threads_ - 1);
      const uint64_t bit = uint64_t{1} << helper % 64;
      std::atomic<uint64_t>& word = claimed_[helper / 64];
      if ((word.fetch_or(bit, std::memory_order_relaxed) & bit) == 0) return helper + 1;
    }
    return 0;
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

  int threads_, helpers_, queue_count_;
  ItemFunction function_;
  const void* context_;
  uint64_t float_mode_ = float_mode();
  std::array<std::atomic<uint64_t>, kMaxThreads / 64> claimed_{};
  std::array<Queue, kMaxQueues> queues_;
};

}  // namespace tilework::cpu
