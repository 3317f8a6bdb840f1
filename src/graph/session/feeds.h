// The inputs of a run, and what a program that was planned for them assumes.
#pragma once

#include "graph/session/segments.h"

namespace tilework::graph {

class Sequence;

// An input of a run, in the caller's memory. A sequence is given as a feed for each of its tensors.
struct Feed {
  std::string_view name;
  DataType type{};
  std::span<const int64_t> shape, strides;  // no strides mean contiguous
  const void* data = nullptr;

  const Sequence* sequence = nullptr;  // within a run, for a value that is not a tensor
  bool has_tensor = true;              // or else it only says that a sequence is there
};

struct Input {
  const Feed* feed = nullptr;
  std::string values;  // where they decide a shape
};

struct Assumption {
  Tensor tensor;
  std::string values;

  bool holds(const Input& input) const;
};

// Refuses data that is null, misaligned or on another device. `kind` is "input" or "output".
void check_data(std::string_view kind, std::string_view name, DataType type,
                std::span<const int64_t> shape, const void* data, const Target& target);

// Takes a segment's inputs from `feeds`, which are in the order that its sources refer to.
void read_inputs(const Segment& segment, std::span<const Feed> feeds, const Target& target,
                 void* stream, std::vector<Input>& inputs);

// Refuses a tensor that is not as declared.
void check_declared(const Feed& feed, const Value& declared);

// Checks the inputs against the graph's declarations.
std::vector<Assumption> assume(const Graph& graph, std::span<const Input> inputs);

}  // namespace tilework::graph
