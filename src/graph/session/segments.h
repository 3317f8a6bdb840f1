// Cuts a graph wherever a shape depends on data that a run computes, and at its dynamic nodes.
//
// Each segment is planned once the earlier ones have run, for the sizes that they found. A node
// goes to the earliest segment that it can, so most of the work keeps its plans when those sizes
// change.
#pragma once

#include "graph/graph.h"
#include "lower/program.h"

namespace tilework::graph {

// A dynamic node, with the places of its inputs.
struct Task {
  // Its position among a run's values, or else the constant; with neither, it is omitted.
  struct Source {
    std::optional<size_t> position;
    Value constant;
  };

  Label label;
  std::shared_ptr<Procedure> procedure;
  std::vector<Source> inputs;
  std::optional<Source> guard;
  std::vector<Value> outputs;
};

// A run's values are numbered in this order: the whole graph's inputs, and then for each segment
// the outputs of its tasks and its own outputs.
struct Segment {
  std::vector<Task> tasks;  // they run first
  Graph graph;

  // For each input, its position among the run's values. Unless the whole graph is dynamic, the
  // first segment has all of its inputs. The last has those of its outputs that are tensors.
  std::vector<size_t> sources;

  std::vector<bool> decides_shape;  // for each input, whether planning needs its values

  std::vector<size_t> results;  // in the last, the position of each of the whole graph's outputs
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
