#include "graph/passes/passes.h"

namespace tilework::graph {

void remove_dead_nodes(Graph& graph) {
  std::vector<bool> needed(graph.values.size());
  for (const Terminal& output : graph.outputs) needed[output.value] = true;
  const auto is_dead = [&](const Node& node) {
    return std::ranges::none_of(node.outputs, [&](ValueId id) { return needed[id]; });
  };
  for (size_t index = graph.nodes.size(); index-- > 0;) {
    const Node& node = graph.nodes[index];
    if (is_dead(node)) continue;
    for (const auto& input : node.inputs) {
      if (input) needed[*input] = true;
    }
    if (node.guard) needed[*node.guard] = true;
  }
  std::erase_if(graph.nodes, is_dead);
  for (ValueId id = 0; id < graph.values.size(); ++id) {
    if (needed[id]) continue;
    graph.values[id].data = nullptr;
    graph.values[id].weight = nullptr;
  }
}

}  // namespace tilework::graph
