// Runs a graph. Any number of threads may share a session.
//
// The graph is optimised once as far as its declared shapes allow, and again for each set of input
// shapes, which gives a program. The latest programs are kept.
#pragma once

#include <list>

#include "core/fork_safe_mutex.h"
#include "graph/passes/passes.h"
#include "graph/replay.h"

namespace tilework::graph {

// An input of a run, in the caller's memory.
struct Feed {
  std::string_view name;
  DataType type{};
  std::span<const int64_t> shape, strides;  // no strides mean contiguous
  const void* data = nullptr;
};

// Gives the memory for an output.
using Allocator = std::function<void*(const std::string& name, const Tensor& tensor)>;

struct SessionOptions {
  int threads = 0;      // 0 leaves the target's, and the process's count as a limit on it
  bool direct = false;  // overrides each node's algorithm
};

class Session {
 public:
  static constexpr size_t kMostPrograms = 16;

  Session(Graph graph, Target target, int64_t memory_limit, const SessionOptions& options = {});

  void run(std::span<const Feed> feeds, const Allocator& allocate, void* stream,
           const Observer* observer);

  // As it would run on `feeds`, or with none as far as the declared shapes allow.
  Graph optimised(std::span<const Feed> feeds) const;

 private:
  struct Input {
    const Feed* feed = nullptr;
    std::string values;  // where they decide a shape
  };

  // What a program assumes of an input.
  struct Assumption {
    Tensor tensor;
    std::string values;

    bool holds(const Input& input) const;
  };

  struct Entry {
    std::vector<Assumption> assumptions;
    Program program;
  };

  // What one run at a time uses.
  struct Slot {
    Frame frame;
    std::vector<Input> inputs;  // in the graph's order
    Replayer replayer;
    std::shared_ptr<const Entry> captured;
  };

  void read(std::span<const Feed> feeds, void* stream, std::vector<Input>& inputs) const;
  std::vector<Assumption> assume(std::span<const Input> inputs) const;
  Graph specialise(std::span<const Assumption> assumptions) const;
  std::shared_ptr<const Entry> find(std::span<const Input> inputs);
  std::shared_ptr<const Entry> build(std::span<const Input> inputs);

  Graph graph_;
  Target target_;
  int64_t memory_limit_;
  int own_threads_;
  std::map<std::string_view, size_t> input_by_name_;
  std::vector<bool> decides_shape_;  // for each input

  ForkSafeMutex building_;  // guards the placer
  ConstantPlacer placer_;

  ForkSafeMutex mutex_;                              // guards the lists
  std::list<std::shared_ptr<const Entry>> entries_;  // the latest first
  std::list<Slot> idle_;
  std::list<Slot> captured_;  // which callers' CUDA graphs may use at any time
};

}  // namespace tilework::graph
