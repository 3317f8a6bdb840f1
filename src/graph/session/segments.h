// Cuts a graph wherever a shape depends on data that a run computes.
//
// Each segment is planned once the earlier ones have run, for the sizes that they found. A node
// goes to the earliest segment that it can, so most of the work keeps its plans when those sizes
// change.
#pragma once

#include "graph/graph.h"

namespace tilework::graph {

struct Segment {
  Graph graph;

  // For each input, its position among the whole graph's inputs followed by the outputs of the
  // earlier segments. The first segment has all of the whole graph's inputs, and the last has all
  // of its outputs.
  std::vector<size_t> sources;

  std::vector<bool> decides_shape;  // for each input, whether planning needs its values
};

// Puts the two nodes of Operator::measured in the place of each node that has them.
void expand_measured_nodes(Graph& graph);

// For each value, whether it depends on nothing but constants and shapes, and so is computed while
// a program is planned. `given` marks any inputs whose values are known then too.
std::vector<bool> computed_while_planning(const Graph& graph, std::vector<bool> given = {});

// For each value, the segment that computes it; 0 for inputs and constants.
std::vector<size_t> assign_segments(const Graph& graph);

std::vector<Segment> cut_into_segments(const Graph& graph);

}  // namespace tilework::graph
