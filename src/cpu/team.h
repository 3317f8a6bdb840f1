// The workers that help one calling thread, on cores that other programs may be using.
//
// The caller starts on a job at once, and waits only for items that a worker has taken: never for a
// worker that has no core. Between jobs a worker offers its core to whatever else wants it, so it
// is seldom preempted in the middle of an item. It polls briefly, and then sleeps.
#pragma once

#include <atomic>
#include <thread>
#include <vector>

#include "cpu/job.h"

namespace tilework::cpu {

class Team {
 public:
  Team() = default;
  Team(const Team&) = delete;
  Team& operator=(const Team&) = delete;
  ~Team();

  // If the system refuses more threads, the job runs on those that there are.
  void run(Job& job);

 private:
  // The gate's bits. Above them it counts the workers that are inside the job.
  enum Gate : uint8_t { kOpen = 1, kCallerSleeps = 2, kWorker = 4 };

  void hire(int count);
  void announce();
  void serve(int thread, uint32_t seen);
  uint32_t await_news(uint32_t seen);
  bool enter();

  alignas(kCacheLine) std::atomic<uint32_t> announcements_{0};
  std::atomic<uint32_t> gate_{0};
  std::atomic<int> sleepers_{0};
  std::atomic<bool> dismissed_{false};
  Job* job_ = nullptr;  // valid for a worker that is inside the gate
  std::vector<std::thread> workers_;
};

}  // namespace tilework::cpu
