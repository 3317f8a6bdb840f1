#include "graph/passes/passes.h"

namespace tilework::graph {

void count_constants(const Graph& graph, Budget& budget) {
  for (const Value& value : graph.values) {
    if (value.is_stored()) budget.spend(value.bytes());
  }
}

void optimise(Graph& graph, const Target& target, int64_t memory_limit) {
  remove_dead_nodes(graph);
  Budget budget(memory_limit);
  count_constants(graph, budget);
  const bool is_quantised = std::ranges::any_of(graph.nodes, [](const Node& node) {
    return node.is("DequantizeLinear") || node.is("DynamicQuantizeLinear");
  });
  if (is_quantised && target.gpu == nullptr) {
    fold_constants(graph, target.machine, 0, budget);
    remove_dead_nodes(graph);
    move_quantisation(graph);
    tabulate(graph, budget);
    remove_dead_nodes(graph);
    fold_constants(graph, target.machine, 0, budget);
    recognise_quantised(graph, budget);
    remove_dead_nodes(graph);
  }
  fold_constants(graph, target.machine, kLongestList, budget);
  remove_dead_nodes(graph);
  recognise_formulas(graph, target.gpu != nullptr, budget);
  remove_dead_nodes(graph);
  if (target.gpu == nullptr) recognise_attention(graph, budget);
  remove_dead_nodes(graph);
  fuse(graph, budget);
  remove_dead_nodes(graph);
}

}  // namespace tilework::graph
