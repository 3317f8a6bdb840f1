// Computes a node's outputs on the CPU, with the kernels that would run it in a session.
#pragma once

#include "graph/graph.h"

namespace tilework::graph {

// The inputs have data, but for those whose port reads only a shape. The outputs have their shapes,
// and get their data, which is spent from the budget.
void evaluate(const Node& node, Values inputs, std::span<Value> outputs,
              const cpu::Machine& machine, Budget& budget);

// The same, on the graph's own values.
void evaluate(Graph& graph, const Node& node, const cpu::Machine& machine, Budget& budget);

}  // namespace tilework::graph
