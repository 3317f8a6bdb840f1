// Runs a graph. Any number of threads may share a session.
//
// The graph is optimised as far as its declared shapes allow, and cut into segments. For a new set
// of its inputs' shapes, a segment's planner runs its tape, finds the schedule whose guards hold,
// and binds that to a program. The latest programs are kept.
#pragma once

#include <deque>

#include "cpu/threads.h"
#include "graph/session/planner.h"
#include "graph/session/slots.h"
#include "graph/session/state.h"
#include "os/fork_safe_mutex.h"

namespace tilework::graph {

// Gives the memory for an output, or for each of its tensors in turn.
using Allocator = std::function<void*(const std::string& name, const Tensor& tensor)>;

// Told of an output that is a sequence, before its tensors are allocated.
using Announcer = std::function<void(const std::string& name)>;

struct SessionOptions {
  int threads = 0;      // 0 leaves the target's, and the process's count as a limit on it
  bool direct = false;  // overrides each node's algorithm
  uint64_t seed = 0;    // of the random nodes that have none; 0 draws one
  cpu::HostPool pool;
  bool is_body = false;  // of a loop
};

struct RunOptions {
  void* stream = nullptr;
  const Observer* observer = nullptr;
  const Interrupter* interrupter = nullptr;
  State* state = nullptr;
  std::optional<std::span<const char* const>> outputs;  // the only ones to compute
  const Announcer* announcer = nullptr;
};

class Session {
 public:
  // The names of an output and of the input that it is carried to.
  using NamedLink = std::pair<std::string_view, std::string_view>;

  Session(Graph graph, Target target, int64_t memory_limit, const SessionOptions& options = {});

  void run(std::span<const Feed> feeds, const Allocator& allocate, const RunOptions& options);

  class Turns;

  // Without links, it has the default ones.
  State new_state(std::optional<std::span<const NamedLink>> named);

  // The name of the input that this output may lie exactly over, or null.
  const char* overwritable_input(std::string_view output) const;

  // As it would run on `feeds`, or with none as far as the declared shapes allow.
  Graph optimised(std::span<const Feed> feeds) const;

 private:
  // The graph as it runs for some of its outputs, or with a state. All share their weights.
  struct Variant {
    std::vector<Link> links;
    std::optional<std::vector<size_t>> wanted;  // sorted positions among the session's outputs

    std::vector<Carry> carries;  // these are its last outputs
    std::vector<std::pair<std::string, Kind>> outputs;
    std::vector<Segment> segments;
    std::deque<Planner> planners;  // of each segment
  };
  static constexpr size_t kMostVariants = 8;

  void cut(const Graph& graph, Variant& variant) const;
  std::shared_ptr<Variant> find_variant(const std::vector<Link>& links,
                                        std::optional<std::vector<size_t>> wanted);
  std::shared_ptr<Variant> variant_for(const RunOptions& options);
  size_t find_input(std::string_view name) const;
  size_t find_output(std::string_view name) const;
  void put_in_order(std::span<const Feed> given, State* state, Slot& slot) const;
  std::shared_ptr<const Executable> plan(Planner& planner, std::span<const Input> inputs,
                                         const Budget& budget);

  class Run;

  Graph graph_;
  Target target_;
  int64_t memory_limit_;
  int64_t constant_bytes_ = 0;  // of graph_
  int own_threads_;
  cpu::HostPool pool_;
  bool is_body_, is_dynamic_ = false;
  uint64_t serial_;  // no other session has had it
  std::map<std::string_view, size_t> input_by_name_;
  std::vector<std::optional<size_t>> overwritable_;  // for each output

  ForkSafeMutex planning_;  // guards the placer, the weights, and the planners while they plan
  ConstantPlacer placer_;
  std::shared_ptr<Variant> whole_;
  ForkSafeMutex varying_;                         // guards the list
  std::list<std::shared_ptr<Variant>> variants_;  // the others, the latest first

  SlotPool slots_;
};

// Runs a loop's body again and again, in memory that it keeps meanwhile.
class Session::Turns {
 public:
  Turns(Session& session, const Context& context)
      : session_(session), context_(context), lease_(session.slots_, /*is_captured=*/false) {}

  // The session's input i is values[positions[i]]. The loop holds `held_bytes` besides.
  void run(std::span<const Feed> values, std::span<const size_t> positions, int64_t held_bytes);

  // A tensor is contiguous. It lasts until the next turn, unless its memory is exchanged.
  const Feed& output(size_t index) { return lease_.slot().feeds[position_of(index)]; }
  void exchange_memory(size_t index, Block& other) {
    std::swap(lease_.slot().carried[position_of(index) - session_.graph_.inputs.size()], other);
  }

  void finish() { lease_.finish(used_bytes_); }

 private:
  size_t position_of(size_t output) const {
    return session_.whole_->segments.back().results[output];
  }

  Session& session_;
  const Context& context_;
  SlotPool::Lease lease_;
  int64_t used_bytes_ = 0;
};

}  // namespace tilework::graph
