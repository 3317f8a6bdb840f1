// Runs a graph. Any number of threads may share a session.
//
// The graph is optimised as far as its declared shapes allow, and cut into segments. For a new set
// of its inputs' shapes, a segment's planner runs its tape, finds the schedule whose guards hold,
// and binds that to a program. The latest programs are kept.
#pragma once

#include <deque>

#include "graph/session/planner.h"
#include "graph/session/slots.h"
#include "os/fork_safe_mutex.h"

namespace tilework::graph {

// Gives the memory for an output.
using Allocator = std::function<void*(const std::string& name, const Tensor& tensor)>;

struct SessionOptions {
  int threads = 0;      // 0 leaves the target's, and the process's count as a limit on it
  bool direct = false;  // overrides each node's algorithm
};

class Session {
 public:
  Session(Graph graph, Target target, int64_t memory_limit, const SessionOptions& options = {});

  void run(std::span<const Feed> feeds, const Allocator& allocate, void* stream,
           const Observer* observer, const Interrupter* interrupter = nullptr);

  // As it would run on `feeds`, or with none as far as the declared shapes allow.
  Graph optimised(std::span<const Feed> feeds) const;

 private:
  size_t find_input(std::string_view name) const;
  void put_in_order(std::span<const Feed> given, std::vector<Feed>& feeds) const;
  std::shared_ptr<const Executable> plan(Planner& planner, std::span<const Input> inputs,
                                         const Budget& budget);
  void place_carried(const Graph& graph, const Binding& binding, Slot& slot) const;
  void place_outputs(const Binding& binding, const Allocator& allocate, Frame& frame) const;

  Graph graph_;
  std::vector<Segment> segments_;
  Target target_;
  int64_t memory_limit_;
  int64_t constant_bytes_ = 0;  // of graph_
  int own_threads_;
  std::map<std::string_view, size_t> input_by_name_;

  ForkSafeMutex planning_;  // guards the placer, the weights, and the planners while they plan
  ConstantPlacer placer_;
  std::deque<Planner> planners_;  // of each segment

  SlotPool slots_;
};

}  // namespace tilework::graph
