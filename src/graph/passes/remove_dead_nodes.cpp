#include "graph/passes/passes.h"

namespace tilework::graph {

void remove_dead_nodes(Graph& graph) {
  std::vector<bool> needed(graph.values.size());
  for (const Terminal& output : graph.outputs) needed[output.value] = true;
  std::vector<Node> kept;
  for (size_t index = graph.nodes.size(); index-- > 0;) {
    Node& node = graph.nodes[index];
    if (std::ranges::none_of(node.outputs, [&](ValueId id) { return needed[id]; })) continue;
    for (const auto& input : node.inputs) {
      if (input) needed[*input] = true;
    }
    if (node.guard) needed[*node.guard] = true;
    kept.push_back(std::move(node));
  }
  std::ranges::reverse(kept);
  graph.nodes = std::move(kept);
  for (ValueId id = 0; id < graph.values.size(); ++id) {
    if (needed[id]) continue;
    graph.values[id].data = nullptr;
    graph.values[id].weight = nullptr;
  }
}

}  // namespace tilework::graph
