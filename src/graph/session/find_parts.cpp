// A whole needs its memory from its first part on, and so earlier than its Concat would. Those that
// wait at one time take at most twice the largest of the graph's results.
#include <queue>

#include "graph/session/plan_memory.h"

namespace tilework::graph {

// From the last node back, so that a Concat knows its own place before it gives out those within.
std::vector<std::optional<Part>> find_parts(const Graph& graph) {
  std::vector<std::optional<Part>> parts(graph.values.size());
  std::vector<std::optional<size_t>> free_writer(graph.values.size());
  int64_t room = 0;
  for (size_t at = 0; at < graph.nodes.size(); ++at) {
    const ValueId result = graph.nodes[at].outputs[0];
    if (!graph.nodes[at].op->writes_slices) continue;
    free_writer[result] = at;
    room = std::max(room, 2 * graph.values[result].bytes());
  }
  for (const Terminal& output : graph.outputs) free_writer[output.value].reset();

  std::priority_queue<std::pair<size_t, int64_t>> waiting;  // the first writer, and the bytes
  for (size_t at = graph.nodes.size(); at-- > 0;) {
    const Node& node = graph.nodes[at];
    if (!node.is("Concat")) continue;
    for (; !waiting.empty() && waiting.top().first > at; waiting.pop())
      room += waiting.top().second;
    const ValueId joined = node.outputs[0];
    const size_t rank = graph.values[joined].shape->size();
    const int axis = resolve_axis(node.attributes.integer("axis"), "x", static_cast<int>(rank));
    Part next = parts[joined].value_or(Part{joined, Shape(rank)});
    const int64_t bytes = graph.values[next.whole].bytes();
    // A whole that is waiting already, for this node, only starts to do so earlier.
    if (next.whole == joined && bytes > room) continue;
    size_t first_writer = at;
    for (const auto& input : node.inputs) {
      const Value& value = graph.values[*input];
      if (free_writer[*input] && value.bytes() > 0) {
        parts[*input] = next;
        first_writer = std::min(first_writer, *free_writer[*input]);
      }
      free_writer[*input].reset();
      next.origin[axis] += (*value.shape)[axis];
    }
    if (first_writer == at) continue;
    waiting.emplace(first_writer, bytes);
    room -= bytes;
  }
  return parts;
}

}  // namespace tilework::graph
