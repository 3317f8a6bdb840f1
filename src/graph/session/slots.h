// The memory of a session's runs. Each run has a slot to itself, which later runs use again.
#pragma once

#include <atomic>
#include <list>

#include "graph/control/procedure.h"
#include "graph/session/replay.h"
#include "os/fork_safe_mutex.h"

namespace tilework::graph {

struct Slot {
  Frame frame;
  Replayer replayer;
  std::vector<Feed> feeds;                 // in the order that Segment::sources refer to
  std::vector<Block> carried;              // the tensors that one segment hands to later ones
  std::vector<std::vector<Input>> inputs;  // of each segment
  std::vector<std::shared_ptr<const Program>> programs;  // of the segments so far
  std::vector<Feed> arguments;                           // of the task at hand
  std::vector<std::vector<Result>> results;              // of each task
  std::vector<Sequence> sequences;  // for each input, where some are no tensors
  int small_runs = 0;               // in a row, which left most of it unused

  int64_t bytes() const;
};

// Keeps one idle slot, another for each run that is still going, and any more that fit in
// kSpareBytes. So steady callers find their memory again, and a burst leaves little behind. A
// larger slot also goes once kMostSmallRuns runs in a row have used under half of it.
class SlotPool {
 public:
  static constexpr int64_t kSpareBytes = int64_t{64} << 20;
  static constexpr int kMostSmallRuns = 16;

  // One run's hold on a slot. If the run fails, and so does not call finish(), the slot is dropped.
  class Lease {
   public:
    // The slot of a run that a caller's CUDA graph captures is kept, and never used again.
    Lease(SlotPool& pool, bool is_captured);
    Lease(const Lease&) = delete;
    Lease& operator=(const Lease&) = delete;
    ~Lease();

    Slot& slot() { return held_.front(); }
    void finish(int64_t used_bytes);

   private:
    SlotPool& pool_;
    bool is_captured_, is_finished_ = false;
    std::list<Slot> held_;
  };

  explicit SlotPool(bool on_host) : on_host_(on_host) {}

 private:
  bool on_host_;
  std::atomic<int> running_{0};
  ForkSafeMutex mutex_;   // guards the lists
  std::list<Slot> idle_;  // the latest first
  std::list<Slot> captured_;
};

}  // namespace tilework::graph
