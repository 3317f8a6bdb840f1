// Runs a graph. Any number of threads may share a session.
//
// The graph is optimised once as far as its declared shapes allow, and cut into segments. Each
// segment is optimised again for each set of its inputs' shapes, which gives a program. The latest
// programs are kept.
#pragma once

#include <list>

#include "graph/passes/passes.h"
#include "graph/session/feeds.h"
#include "graph/session/place_constants.h"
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
  static constexpr size_t kMostPrograms = 16;  // of each segment

  // Of what a segment's programs, besides the latest, have folded from their inputs' shapes.
  static constexpr int64_t kMostFoldedBytes = int64_t{64} << 20;

  Session(Graph graph, Target target, int64_t memory_limit, const SessionOptions& options = {});

  void run(std::span<const Feed> feeds, const Allocator& allocate, void* stream,
           const Observer* observer, const Interrupter* interrupter = nullptr);

  // As it would run on `feeds`, or with none as far as the declared shapes allow.
  Graph optimised(std::span<const Feed> feeds) const;

 private:
  struct Entry {
    std::vector<Assumption> assumptions;
    Program program;
    int64_t bytes;  // that it counts against the memory limit, beside its arena
    std::map<const void*, int64_t> folded;  // the bytes of each constant that shapes decided
  };
  using Entries = std::list<std::shared_ptr<const Entry>>;  // the latest first

  size_t find_input(std::string_view name) const;
  void put_in_order(std::span<const Feed> given, std::vector<Feed>& feeds) const;
  std::shared_ptr<const Entry> find(size_t segment, std::span<const Input> inputs);
  std::shared_ptr<const Entry> build(size_t segment, std::span<const Input> inputs, Budget budget);
  static void evict(Entries& entries, Entries& evicted);
  void place_carried(const Graph& graph, const Program& program, Slot& slot) const;
  void place_outputs(const Program& program, const Allocator& allocate, Frame& frame) const;

  Graph graph_;
  std::vector<Segment> segments_;
  Target target_;
  int64_t memory_limit_;
  int64_t constant_bytes_ = 0;  // of graph_
  int own_threads_;
  std::map<std::string_view, size_t> input_by_name_;

  ForkSafeMutex building_;  // guards the placer and the weights
  ConstantPlacer placer_;

  ForkSafeMutex mutex_;           // guards the entries
  std::vector<Entries> entries_;  // of each segment

  SlotPool slots_;
};

}  // namespace tilework::graph
