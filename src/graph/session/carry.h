// How outputs of one run become inputs of the next.
#pragma once

#include "graph/graph.h"

namespace tilework::graph {

// Positions among a graph's outputs and inputs.
struct Link {
  size_t output, input;
  auto operator<=>(const Link&) const = default;
};

struct Carry {
  size_t input;
  DataType type;
  Shape first_shape;  // before any run, when it holds zeros. Only the batch may be unknown

  // Of a cache, whose output only adds positions to its input, and so can stay where it is.
  std::optional<int> axis;
};

// From each output "present.X" to the input "past_key_values.X".
std::vector<Link> default_links(const Graph& graph);

// Moves the linked outputs to the end, in the links' order, and marks those that extend their
// input. A GroupQueryAttention that has its caches to itself gets paged ones.
std::vector<Carry> carry_outputs(Graph& graph, std::span<const Link> links);

// For each output, the input that it may lie exactly over, if any.
std::vector<std::optional<size_t>> find_overwritable_inputs(const Graph& graph);

}  // namespace tilework::graph
