// Decides when a caller that shares OpenMP's threads should stop using them for a while.
//
// An OpenMP region waits for every thread of its team, and so for a whole time slice if one has no
// core. Our own workers never hold up a call, but they get next to no time while OpenMP's threads
// spin. So they are the better choice only where stalls keep costing more than the work itself:
// not after a single preemption, or the waking of an idle core.
#pragma once

#include <algorithm>
#include <chrono>

namespace tilework::cpu {

class OpenMpBackoff {
 public:
  using Clock = std::chrono::steady_clock;

  bool allows_openmp(Clock::time_point now) const { return now >= resume_time_; }

  // Takes a region that ended at `end`, in which the caller worked for `work` and then waited for
  // `stall` longer than the last items could account for.
  void record(Clock::time_point end, Clock::duration work, Clock::duration stall) {
    const Clock::duration lost = stall > kLeastStall ? std::min(stall, kMostStall) : kNone;
    excess_ = std::clamp(excess_ + lost - work, kNone, 2 * kTolerated);
    // The excess outlasts the pause, so the next stall starts another. Stalls then take about a
    // percent of the time.
    if (lost > kNone && excess_ > kTolerated) resume_time_ = end + 100 * lost;
  }

 private:
  static constexpr Clock::duration kNone{};
  static constexpr Clock::duration kLeastStall = std::chrono::milliseconds(1);
  static constexpr Clock::duration kMostStall = std::chrono::milliseconds(10);
  static constexpr Clock::duration kTolerated = 2 * kMostStall;

  Clock::duration excess_{};  // of recent stalls over recent work
  Clock::time_point resume_time_;
};

}  // namespace tilework::cpu
