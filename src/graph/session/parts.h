// Finds the values that their nodes can write straight into the result of a Concat.
#pragma once

#include "graph/graph.h"

namespace tilework::graph {

struct Part {
  ValueId whole;
  Shape origin;
};

class Parts {
 public:
  explicit Parts(const Graph& graph);

  // `shapes` has that of each value.
  void find(std::span<const Shape* const> shapes);

  const Part* operator[](ValueId id) const {
    return place_of_[id] < found_.size() ? &found_[place_of_[id]].second : nullptr;
  }

 private:
  static constexpr uint32_t kNone = UINT32_MAX;

  struct Input {
    ValueId value;
    std::optional<size_t> writer;  // its node, if that can write it here
  };
  struct Concat {
    size_t node;
    ValueId joined;
    int64_t axis;
    std::vector<Input> inputs;
  };

  const Graph& graph_;
  std::vector<Concat> concats_;   // the last first
  std::vector<ValueId> results_;  // of the nodes that can write parts
  std::vector<std::pair<ValueId, Part>> found_;
  std::vector<uint32_t> place_of_;  // each value's in found_
};

}  // namespace tilework::graph
