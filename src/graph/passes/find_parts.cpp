#include "graph/passes/passes.h"

namespace tilework::graph {

// From the last node back, so that a Concat knows its own place before it gives out those within.
std::vector<std::optional<Part>> find_parts(const Graph& graph) {
  std::vector<std::optional<Part>> parts(graph.values.size());
  std::vector<bool> is_free(graph.values.size());
  for (const Node& node : graph.nodes) is_free[node.outputs[0]] = node.op->writes_slices;
  for (const Terminal& output : graph.outputs) is_free[output.value] = false;

  for (auto node = graph.nodes.rbegin(); node != graph.nodes.rend(); ++node) {
    if (!node->is("Concat")) continue;
    const ValueId joined = node->outputs[0];
    const size_t rank = graph.values[joined].shape->size();
    const int axis = resolve_axis(node->attributes.integer("axis"), "x", static_cast<int>(rank));
    Part next = parts[joined].value_or(Part{joined, Shape(rank)});
    for (const auto& input : node->inputs) {
      const Value& value = graph.values[*input];
      if (is_free[*input] && value.bytes() > 0) parts[*input] = next;
      is_free[*input] = false;
      next.origin[axis] += (*value.shape)[axis];
    }
  }
  return parts;
}

}  // namespace tilework::graph
