#include "graph/session/schedule.h"

#include <set>

#include "graph/constants.h"
#include "graph/passes/passes.h"

namespace tilework::graph {
namespace {

// Most values are gone after optimising, and binding is quicker when the rest lie side by side.
void renumber_values(Graph& graph) {
  std::vector<Value> used;
  std::vector<std::optional<ValueId>> numbers(graph.values.size());
  const auto renumber = [&](ValueId& id) {
    if (!numbers[id]) {
      numbers[id] = used.size();
      used.push_back(std::move(graph.values[id]));
    }
    id = *numbers[id];
  };
  for (Terminal& input : graph.inputs) renumber(input.value);
  for (Node& node : graph.nodes) {
    for (auto& input : node.inputs) {
      if (input) renumber(*input);
    }
    if (node.guard) renumber(*node.guard);
    for (ValueId& output : node.outputs) renumber(output);
  }
  for (Terminal& output : graph.outputs) renumber(output.value);
  graph.values = std::move(used);
}

}  // namespace

Graph specialise(const Graph& segment, const Tape& tape, Guards& guards, const Target& target,
                 int64_t memory_limit) {
  Graph graph = segment;
  for (ValueId id = 0; id < graph.values.size(); ++id) {
    Value& value = graph.values[id];
    if (value.is_stored()) continue;
    value.origin = id;
    value.from_tape = tape.supplies(id);
  }
  for (const Node& node : graph.nodes) {
    if (node.guard) guards.assume_constant(graph.values[*node.guard]);
  }
  std::erase_if(graph.nodes, [&](const Node& node) { return tape.supplies(node.outputs[0]); });
  const Uses uses(graph);
  for (ValueId id = 0; id < graph.values.size(); ++id) {
    if (uses.readers[id] > 0 && !uses.producer[id]) guards.assume_rank(graph.values[id]);
  }
  graph.guards = &guards;
  optimise(graph, target, memory_limit);
  graph.guards = nullptr;
  renumber_values(graph);
  intern_constants(graph);
  return graph;
}

Schedule::Schedule(const Graph& segment, const Tape& tape, const Target& target,
                   int64_t memory_limit)
    : guards(tape),
      graph(specialise(segment, tape, guards, target, memory_limit)),
      binder(graph, target) {
  std::set<const void*> shared;
  for (const Value& value : segment.values) shared.insert(value.data.get());
  for (const Value& value : graph.values) {
    if (shared.insert(value.data.get()).second) own_bytes += held_bytes(value);
  }
}

}  // namespace tilework::graph
