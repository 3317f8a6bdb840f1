// The workers that help any number of calling threads, on cores that other programs may be using.
//
// A caller starts on its job at once, and waits only for items that a worker has taken: never for a
// worker that has no core, or that is helping another caller. Between jobs a worker offers its core
// to whatever else wants it, so it is seldom preempted in the middle of an item. It polls briefly,
// and then sleeps.
#pragma once

#include <atomic>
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
  struct alignas(kCacheLine) Gate {
    std::atomic<uint32_t> state{0};
    Job* job = nullptr;  // valid for a worker that is inside

    bool enter();
    void leave();
  };
  static constexpr int kGates = 64;  // further callers work alone

  static void await_workers(Gate& gate, std::chrono::steady_clock::time_point spin_until);
  int claim_gate();
  void start_workers(int count);
  void announce();
  void serve(int worker, uint32_t seen);
  uint32_t await_news(uint32_t seen);

  alignas(kCacheLine) std::atomic<uint32_t> announcements_{0};
  std::atomic<uint64_t> claimed_{0};  // a bit for each gate
  std::atomic<int> wanted_{0};        // the helpers that the present jobs ask for
  std::atomic<int> sleepers_{0};
  std::atomic<int> worker_count_{0};
  std::atomic<bool> dismissed_{false};
  int cores_;
  std::array<Gate, kGates> gates_;

  std::mutex starting_;  // a forked child has no use for a team, and so never takes it
  std::vector<std::thread> workers_;
};

}  // namespace tilework::cpu
