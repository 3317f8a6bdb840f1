// Runs a graph. Any number of threads may share a session.
//
// The graph is optimised as far as its declared shapes allow, and cut into segments. For a new set
// of its inputs' shapes, a segment's planner runs its tape, finds the schedule whose guards hold,
// and binds that to a program. The latest programs are kept.
#pragma once

#include <deque>

#include "graph/session/planner.h"
#include "graph/session/slots.h"
#include "graph/session/state.h"
#include "os/fork_safe_mutex.h"

namespace tilework::graph {

// Gives the memory for an output.
using Allocator = std::function<void*(const std::string& name, const Tensor& tensor)>;

struct SessionOptions {
  int threads = 0;      // 0 leaves the target's, and the process's count as a limit on it
  bool direct = false;  // overrides each node's algorithm
};

struct RunOptions {
  void* stream = nullptr;
  const Observer* observer = nullptr;
  const Interrupter* interrupter = nullptr;
  State* state = nullptr;
  std::optional<std::span<const char* const>> outputs;  // the only ones to compute
};

class Session {
 public:
  // The names of an output and of the input that it is carried to.
  using NamedLink = std::pair<std::string_view, std::string_view>;

  Session(Graph graph, Target target, int64_t memory_limit, const SessionOptions& options = {});

  void run(std::span<const Feed> feeds, const Allocator& allocate, const RunOptions& options);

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
  void put_in_order(std::span<const Feed> given, State* state, std::vector<Feed>& feeds) const;
  std::shared_ptr<const Executable> plan(Planner& planner, std::span<const Input> inputs,
                                         const Budget& budget);
  void hand_on(const Graph& graph, const Binding& binding, Slot& slot) const;
  void place_outputs(const Graph& graph, std::span<const Tensor> outputs, const Allocator& allocate,
                     Frame& frame) const;

  Graph graph_;
  Target target_;
  int64_t memory_limit_;
  int64_t constant_bytes_ = 0;  // of graph_
  int own_threads_;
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

}  // namespace tilework::graph
