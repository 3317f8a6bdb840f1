// A graph as Graphviz text.
#pragma once

#include "graph/graph.h"

namespace tilework::graph {

std::string to_graphviz(const Graph& graph);

}  // namespace tilework::graph
