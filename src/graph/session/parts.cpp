// A whole needs its memory from its first part on, and so earlier than its Concat would. Those that
// wait at one time take at most twice the largest of the graph's results.
#include "graph/session/parts.h"

#include <queue>

namespace tilework::graph {

Parts::Parts(const Graph& graph) : graph_(graph), place_of_(graph.values.size(), kNone) {
  std::vector<std::optional<size_t>> writer(graph.values.size());
  for (size_t at = 0; at < graph.nodes.size(); ++at) {
    if (!graph.nodes[at].op->writes_slices) continue;
    writer[results_.emplace_back(graph.nodes[at].outputs[0])] = at;
  }
  for (const Terminal& output : graph.outputs) writer[output.value].reset();
  for (size_t at = graph.nodes.size(); at-- > 0;) {
    const Node& node = graph.nodes[at];
    if (!node.is("Concat")) continue;
    Concat concat{at, node.outputs[0], node.attributes.integer("axis")};
    bool has_parts = false;
    for (const auto& input : node.inputs) {
      has_parts |= writer[*input].has_value();
      concat.inputs.push_back({*input, writer[*input]});
    }
    if (has_parts) concats_.push_back(std::move(concat));
  }
}

// From the last node back, so that a Concat knows its own place before it gives out those within.
void Parts::find(std::span<const Shape* const> shapes) {
  for (const auto& [value, part] : found_) place_of_[value] = kNone;
  found_.clear();
  if (concats_.empty()) return;
  const auto bytes_of = [&](ValueId id) {
    return product_of(*shapes[id]) * size_of(graph_.values[id].type);
  };
  int64_t room = 0;
  for (const ValueId id : results_) room = std::max(room, 2 * bytes_of(id));

  std::priority_queue<std::pair<size_t, int64_t>> waiting;  // the first writer, and the bytes
  for (const auto& [at, joined, given_axis, inputs] : concats_) {
    for (; !waiting.empty() && waiting.top().first > at; waiting.pop())
      room += waiting.top().second;
    const size_t rank = shapes[joined]->size();
    const int axis = resolve_axis(given_axis, "x", static_cast<int>(rank));
    const Part* const own = (*this)[joined];
    Part next = own != nullptr ? *own : Part{joined, Shape(rank)};
    const int64_t bytes = bytes_of(next.whole);
    // A whole that is waiting already, for this node, only starts to do so earlier.
    if (own == nullptr && bytes > room) continue;
    size_t first_writer = at;
    for (const auto& [value, writer] : inputs) {
      if (writer && place_of_[value] == kNone && bytes_of(value) > 0) {
        found_.emplace_back(value, next);
        place_of_[value] = found_.size() - 1;
        first_writer = std::min(first_writer, *writer);
      }
      next.origin[axis] += (*shapes[value])[axis];
    }
    if (first_writer == at) continue;
    waiting.emplace(first_writer, bytes);
    room -= bytes;
  }
}

}  // namespace tilework::graph
