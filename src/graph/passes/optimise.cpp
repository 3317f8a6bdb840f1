#include "core/parts.h"
#include "graph/constants.h"
#include "graph/passes/passes.h"

namespace tilework::graph {
namespace {

// A pass is left out with the groups whose nodes it makes.
constexpr bool kHasIntegerLayers = is_built("quantised::arithmetic"),
               kHasPhases = is_built("fourier"), kHasBlocks = is_built("blocks"),
               kHasNorms = is_built("normalization"),
               kHasAttention = is_built("attention") && is_built("rope");

}  // namespace

void optimise(Graph& graph, const Target& target, int64_t memory_limit) {
  Budget budget(memory_limit);
  const auto sweep = [&] {
    remove_dead_nodes(graph);
    budget = Budget(memory_limit);
    budget.spend(held_bytes(graph));
  };
  sweep();
  const bool is_quantised = std::ranges::any_of(graph.nodes, [](const Node& node) {
    return node.is("DequantizeLinear") || node.is("DynamicQuantizeLinear");
  });
  if (kHasIntegerLayers && is_quantised && target.gpu == nullptr) {
    fold_constants(graph, target, 0, budget);
    sweep();
    move_quantisation(graph);
    tabulate(graph, budget);
    remove_dead_nodes(graph);
    fold_constants(graph, target, 0, budget);
    recognise_quantised(graph, budget);
    sweep();
  }
  fold_constants(graph, target, kLongestList, budget);
  if (kHasPhases) mend_phases(graph);
  if (kHasBlocks && target.gpu == nullptr) recognise_blocks(graph);
  remove_dead_nodes(graph);
  recognise_activations(graph, budget);
  remove_dead_nodes(graph);
  if (kHasNorms) recognise_norms(graph, target.gpu != nullptr, budget);
  remove_dead_nodes(graph);
  if (kHasAttention && target.gpu == nullptr) recognise_attention(graph, budget);
  sweep();
  fuse(graph, target.gpu != nullptr, budget);
  remove_dead_nodes(graph);
}

}  // namespace tilework::graph
