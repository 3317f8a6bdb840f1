// What a build must keep to run a graph.
#pragma once

#include <set>

#include "graph/graph.h"

namespace tilework::graph {

// Those of its nodes, and those that passes may put in their place for any shapes.
std::set<std::string_view> needed_groups(const Graph& graph);

}  // namespace tilework::graph
