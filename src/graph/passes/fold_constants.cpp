#include "core/workspace.h"
#include "graph/constants.h"
#include "graph/evaluate.h"
#include "graph/passes/guards.h"
#include "graph/passes/passes.h"
#include "graph/weight.h"

namespace tilework::graph {
namespace {

bool is_fixed(const Graph& graph, const Node& node) {
  if (node.op->is_dynamic) return false;
  for (size_t i = 0; i < node.inputs.size(); ++i) {
    if (!node.inputs[i]) continue;
    const Value& value = graph.values[*node.inputs[i]];
    if (!value.data && !(node.port(i).shape_only && value.known())) return false;
  }
  return true;
}

// Computes a node of a branch that may never run, so that all programs share its results. It leaves
// one that fails, or that makes much more than it reads, until the branch is taken.
bool fold_in_branch(Graph& graph, Node node, const cpu::Machine& machine, Budget& budget) {
  if (!is_fixed(graph, node) || node.is("DequantizeLinear")) return false;
  node.guard.reset();
  int64_t room = kLongestList;
  for (const auto& input : node.inputs) {
    if (input && graph.values[*input].data) room += 2 * graph.values[*input].bytes();
  }
  const Budget before = budget;
  try {
    std::vector<Value> outputs = graph.infer(node);
    for (const Value& output : outputs) {
      if (!output.known() || output.bytes() > room) return false;
      room -= output.bytes();
    }
    for (size_t i = 0; i < outputs.size(); ++i)
      graph.values[node.outputs[i]] = std::move(outputs[i]);
    evaluate(graph, node, machine, budget);
    return true;
  } catch (const Error&) {
    for (const ValueId id : node.outputs) graph.values[id] = {graph.values[id].type};
    budget = before;
    return false;
  }
}

}  // namespace

bool stays_quantised(const Graph& graph, const Node& node, int64_t most_dequantised) {
  if (!node.is("DequantizeLinear")) return false;
  const Value& x = graph.values[node.inputs[0].value()];
  return x.known() && product_of(*x.shape) > most_dequantised;
}

void fold_constants(Graph& graph, const Target& target, int64_t most_dequantised, Budget& budget) {
  const std::vector<bool> is_weight =
      target.gpu ? std::vector<bool>(graph.values.size()) : find_transposed_weights(graph);
  const std::vector<bool> stays_packed = find_packed_codes(graph);
  Uses uses(graph);
  const auto drop_inputs = [&](const Node& node) {
    for (const auto& input : node.inputs) {
      if (input && --uses.readers[*input] == 0) drop_constant(graph.values[*input], budget);
    }
  };
  std::vector<Node> kept;
  kept.reserve(graph.nodes.size());
  for (Node& node : graph.nodes) {
    if (const std::byte* guard = node.guard ? graph.values[*node.guard].data.get() : nullptr) {
      if (*guard == std::byte{0}) {
        for (const ValueId id : node.outputs)
          graph.values[id] = {graph.values[id].type, Shape{0}, allocate_lines(0)};
        continue;
      }
      node.guard.reset();
    }
    const bool folds = !is_weight[node.outputs[0]] && !stays_packed[node.outputs[0]];
    if (folds && node.guard && fold_in_branch(graph, node, target.machine, budget)) {
      drop_inputs(node);
      continue;
    }
    const bool fixed = folds && !node.guard && is_fixed(graph, node);
    // A weight that is read in two shapes is still held once.
    const bool is_view = fixed && node.is("Reshape");
    at_node(node.name, node.op->name(), [&] {
      std::vector<Value> outputs = graph.infer(node);
      for (size_t i = 0; i < outputs.size(); ++i) {
        Value& output = graph.values[node.outputs[i]];
        output.type = outputs[i].type;
        output.shape = std::move(outputs[i].shape);
        if (graph.guards != nullptr) graph.guards->assume_rank(output);
      }
      if (!fixed || is_view || stays_quantised(graph, node, most_dequantised)) return;
      for (size_t i = 0; i < outputs.size(); ++i)
        budget.check(graph.values[node.outputs[i]].bytes());
    });
    if (is_view) {
      const ValueId x = node.inputs[0].value();
      graph.values[node.outputs[0]].data = graph.values[x].data;
      if (--uses.readers[x] == 0) graph.values[x].data = nullptr;
    } else if (fixed && !stays_quantised(graph, node, most_dequantised)) {
      evaluate(graph, node, target.machine, budget);
      drop_inputs(node);
    } else {
      kept.push_back(std::move(node));
    }
  }
  graph.nodes = std::move(kept);
}

}  // namespace tilework::graph
