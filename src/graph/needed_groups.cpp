#include "graph/needed_groups.h"

#include "lower/registry.h"

namespace tilework::graph {
namespace {

// NOLINTNEXTLINE(misc-no-recursion): loops nest to a bounded depth
void collect_operators(const Graph& graph, std::set<const Operator*>& used) {
  for (const Node& node : graph.nodes) {
    used.insert(node.op);
    if (node.body) collect_operators(*node.body, used);
  }
}

}  // namespace

std::set<std::string_view> needed_groups(const Graph& graph) {
  std::set<const Operator*> used;
  collect_operators(graph, used);
  std::set<std::string_view> groups;
  for (const Operator* op : used) add_group(groups, group_of(*op));
  const auto has = [&](std::string_view name) {
    return std::ranges::count(used, name, &Operator::name) > 0;
  };
  const bool has_product = has("MatMul") || has("Gemm");
  if (groups.contains("quantised::conversions")) {
    add_group(groups, "quantised::arithmetic");
    add_group(groups, "blocks");
  }
  if (groups.contains("reduce") && (has("Sqrt") || has("Pow") || has("Exp")))
    add_group(groups, "normalization");
  if (has("Attention") || (has_product && (has("Softmax") || has("Exp")))) {
    add_group(groups, "attention");
    add_group(groups, "rope");
  }
  return groups;
}

}  // namespace tilework::graph
