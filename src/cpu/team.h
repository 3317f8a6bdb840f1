// The workers that help any number of calling threads, on cores that other programs may be using.
//
// A caller starts on its job at once, and waits only for items that a worker has taken: never for a
// worker that has no core, or that is helping another caller. Between jobs a worker offers its core
// to whatever else wants it, so it is seldom preempted in the middle of an item. It polls briefly,
// and then sleeps.
#pragma once

#include <atomic>
#include <bit>
#include <chrono>
#include <mutex>
#include <thread>
#include <vector>

#include "cpu/job.h"

namespace tilework::cpu {

class Team {
 public:
  // It grows to the most helpers that one job asks for. For jobs that run at once it grows further,
  // as long as their callers and its workers together have no more than `cores`.
  explicit Team(int cores) : cores_(cores) {}
  Team(const Team&) = delete;
  Team& operator=(const Team&) = delete;
  ~Team();

  // If the system refuses more threads, the job runs on those that there are.
  void run(Job& job);

 private:
  // Where workers find a job. Above these bits, the state counts the workers that are inside.
  enum State : uint8_t { kOpen = 1, kCallerSleeps = 2, kWorker = 4 };
  struct alignas(kCacheLine) JobSlot {
    std::atomic<uint32_t> state{0};
    Job* job = nullptr;  // valid for a worker that is inside

    bool enter();  // false unless the slot is open
    void leave();
  };
  static constexpr int kSlots = 64;  // further callers work alone

  // Worker w is in tier bit_width(w). A job of few items leaves the higher tiers asleep.
  struct alignas(kCacheLine) Tier {
    std::atomic<uint32_t> epoch{0};  // advances with each job that needs the tier, and at the end
    std::atomic<int> sleepers{0};

    // Spins and then sleeps until the epoch is no longer `seen`, and returns the new one.
    uint32_t wait(uint32_t seen);
  };
  static constexpr size_t kTiers = std::bit_width(unsigned{kMaxThreads}) + 1;
  Tier& tier_of(unsigned worker) {
    return tiers_[std::min<size_t>(std::bit_width(worker), kTiers - 1)];
  }

  static void wait_for_workers(JobSlot& slot, std::chrono::steady_clock::time_point spin_until);
  int acquire_slot();
  void spawn_workers(int count);
  void notify_workers(int count);
  void worker_loop(int worker, uint32_t seen);

  std::array<Tier, kTiers> tiers_;
  std::atomic<uint64_t> busy_slots_{0};    // a bit for each slot
  std::atomic<int> requested_workers_{0};  // by all the running jobs together
  std::atomic<int> worker_count_{0};
  std::atomic<bool> stopping_{false};
  int cores_;
  std::array<JobSlot, kSlots> slots_;

  std::mutex spawn_mutex_;  // a forked child has no use for a team, and so never takes it
  std::vector<std::thread> workers_;
};

}  // namespace tilework::cpu
