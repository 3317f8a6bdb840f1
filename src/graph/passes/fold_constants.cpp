#include "core/workspace.h"
#include "graph/passes/passes.h"

namespace tilework::graph {
namespace {

bool is_fixed(const Graph& graph, const Node& node) {
  for (size_t i = 0; i < node.inputs.size(); ++i) {
    if (!node.inputs[i]) continue;
    const Value& value = graph.values[*node.inputs[i]];
    if (!value.data && !(node.port(i).shape_only && value.known())) return false;
  }
  return true;
}

}  // namespace

bool stays_quantised(const Graph& graph, const Node& node, int64_t most_dequantised) {
  if (!node.is("DequantizeLinear")) return false;
  const Value& result = graph.values[node.outputs[0]];
  return result.known() && product_of(*result.shape) > most_dequantised;
}

void evaluate(Graph& graph, const Node& node, const cpu::Machine& machine, Budget& budget) {
  Graph alone{.nodes = {node}};
  std::vector<Tensor> unread;
  for (auto& input : alone.nodes[0].inputs) {
    if (!input) continue;
    input = alone.add(graph.values[*input]);
    if (alone.values.back().data) continue;
    alone.inputs.push_back({"", *input});
    unread.push_back(alone.values.back().tensor());
  }
  for (ValueId& output : alone.nodes[0].outputs) {
    output = alone.add(graph.values[output]);
    alone.outputs.push_back({node.name, output});
  }
  Budget passing = budget;
  Program program = compile(alone, unread, {machine}, passing);
  ConstantPlacer::count(program, passing);
  ConstantPlacer().place(program);

  Frame frame{.inputs = std::vector<const void*>(unread.size())};
  program.reserve(frame);
  for (const ValueId output : node.outputs) {
    Value& value = graph.values[output];
    budget.spend(value.bytes());
    const auto data = allocate_lines(value.bytes());
    frame.outputs.push_back(data.get());
    value.data = data;
  }
  program.run(frame, nullptr);
}

void fold_constants(Graph& graph, const cpu::Machine& machine, int64_t most_dequantised,
                    Budget& budget) {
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
    const bool fixed = !node.guard && is_fixed(graph, node);
    at_node(node.name, node.op->name(), [&] {
      std::vector<Value> outputs = graph.infer(node);
      for (size_t i = 0; i < outputs.size(); ++i)
        graph.values[node.outputs[i]] = std::move(outputs[i]);
      for (size_t i = 0; fixed && i < outputs.size(); ++i)
        budget.check(graph.values[node.outputs[i]].bytes());
    });
    if (fixed && !stays_quantised(graph, node, most_dequantised)) {
      evaluate(graph, node, machine, budget);
    } else {
      kept.push_back(std::move(node));
    }
  }
  graph.nodes = std::move(kept);
}

}  // namespace tilework::graph
