// Moving a value commutes with converting it, so values are moved while they have 8 bits.
#include <utility>

#include "graph/passes/passes.h"

namespace tilework::graph {
namespace {

bool is_among(const Node& node, std::initializer_list<std::string_view> names) {
  return !node.guard && std::ranges::count(names, node.op->name()) > 0;
}

// With one constant scale and zero point, which can therefore be read anywhere.
bool converts_uniformly(const Graph& graph, const Node& node, std::string_view op) {
  const auto is_single = [&](const std::optional<ValueId>& id) {
    return !id || (graph.values[*id].data && graph.values[*id].shape->size() <= 1 &&
                   graph.values[*id].tensor().elements() == 1);
  };
  return is_among(node, {op}) && is_single(node.inputs[1]) && is_single(node.inputs[2]);
}

bool only_reshapes(const Node& node) {
  return is_among(node, {"Identity", "Reshape", "Flatten", "Squeeze", "Unsqueeze", "Transpose"});
}

ValueId retyped(Graph& graph, ValueId id, DataType type) {
  return graph.add(
      {.type = type, .shape = graph.values[id].shape, .origin = graph.values[id].origin});
}

// Whether the node's result can be quantised by quantising its inputs. A maximum passes NaN on,
// which only a dequantised tensor is sure not to have, and only a positive scale keeps the order.
bool follows_quantisation(const Graph& graph, const Uses& uses, const Node& node,
                          const Node& quantiser) {
  if (only_reshapes(node) || is_among(node, {"Concat"})) return true;
  const Value& scale = graph.values[*quantiser.inputs[1]];
  if (Operand{scale.tensor(), scale.data.get()}.numbers()[0] <= 0) return false;
  const std::optional<size_t> source =
      is_among(node, {"MaxPool"}) ? uses.producer[*node.inputs[0]] : std::nullopt;
  return source && graph.nodes[*source].is("DequantizeLinear");
}

// From the last node back, so that a quantiser rises as far as it can.
void raise_quantise(Graph& graph) {
  const Uses uses(graph);
  std::vector<Node> reversed;
  std::map<ValueId, size_t> quantiser_of;  // a value's only reader, by its place in `reversed`
  const auto add = [&](Node node) {
    if (converts_uniformly(graph, node, "QuantizeLinear") && uses.readers[*node.inputs[0]] == 1 &&
        size_of(graph.values[node.outputs[0]].type) == 1)
      quantiser_of[*node.inputs[0]] = reversed.size();
    reversed.push_back(std::move(node));
  };
  for (size_t index = graph.nodes.size(); index-- > 0;) {
    Node node = graph.nodes[index];
    const auto found = quantiser_of.find(node.outputs[0]);
    if (found == quantiser_of.end() ||
        !follows_quantisation(graph, uses, node, reversed[found->second])) {
      add(std::move(node));
      continue;
    }
    const Node quantiser = std::exchange(reversed[found->second], Node{});
    const size_t place = reversed.size();
    reversed.emplace_back();
    for (size_t i = 0; i < (node.is("Concat") ? node.inputs.size() : 1); ++i) {
      Node copy = quantiser;
      if (node.is("Concat")) copy.name += text(":", i);
      copy.inputs[0] = node.inputs[i];
      copy.outputs[0] = retyped(graph, *node.inputs[i], graph.values[quantiser.outputs[0]].type);
      node.inputs[i] = copy.outputs[0];
      add(std::move(copy));
    }
    node.outputs = quantiser.outputs;
    reversed[place] = std::move(node);
  }
  std::erase_if(reversed, [](const Node& node) { return node.op == nullptr; });
  std::ranges::reverse(reversed);
  graph.nodes = std::move(reversed);
}

// The DequantizeLinear that can follow the node instead of coming before it.
std::optional<Node> after(const Graph& graph, const Node& node, Node dequantiser) {
  if (converts_uniformly(graph, dequantiser, "DequantizeLinear")) {
    const bool moves =
        only_reshapes(node) ||
        is_among(node, {"Split", "Slice", "Gather", "DepthToSpace", "SpaceToDepth"}) ||
        (is_among(node, {"Resize"}) &&
         node.attributes.string("coordinates") != "tf_crop_and_resize");
    return moves ? std::optional(std::move(dequantiser)) : std::nullopt;
  }
  // A matrix of weights that is transposed takes its axis along.
  const Inferred &x = graph.values[*dequantiser.inputs[0]].shape,
                 &scale = graph.values[*dequantiser.inputs[1]].shape;
  if (!is_among(node, {"Transpose"}) || !x || x->size() != 2 || !scale || scale->size() != 1 ||
      (!node.attributes.integers("perm").empty() &&
       node.attributes.integers("perm") != Shape{1, 0}))
    return std::nullopt;
  dequantiser.attributes.replace("axis", 1 - (dequantiser.attributes.integer("axis") & 1));
  return dequantiser;
}

// Also gives each node that may become an integer one its own dequantisers, as a pattern needs.
void lower_dequantise(Graph& graph) {
  std::vector<Node> nodes;
  std::map<ValueId, size_t> dequantiser_of;  // by its place in `nodes`
  const auto add = [&](Node node) {
    if (is_among(node, {"DequantizeLinear"})) dequantiser_of[node.outputs[0]] = nodes.size();
    nodes.push_back(std::move(node));
  };
  const auto source_of = [&](const std::optional<ValueId>& id) {
    const auto found = id ? dequantiser_of.find(*id) : dequantiser_of.end();
    return found != dequantiser_of.end() ? std::optional(nodes[found->second]) : std::nullopt;
  };
  for (Node& node : graph.nodes) {
    std::optional<Node> later = node.inputs.empty() ? std::nullopt : source_of(node.inputs[0]);
    if (later) later = after(graph, node, std::move(*later));
    if (later) {
      const std::vector<ValueId> results = node.outputs;
      node.inputs[0] = later->inputs[0];
      for (ValueId& output : node.outputs)
        output = retyped(graph, output, graph.values[*node.inputs[0]].type);
      add(node);
      for (size_t i = 0; i < results.size(); ++i) {
        later->inputs[0] = node.outputs[i];
        later->outputs[0] = results[i];
        add(*later);
      }
      continue;
    }
    if (is_among(node, {"Conv", "Conv2D", "MatMul", "Gemm", "Add", "Mul", "AveragePool",
                        "GlobalAveragePool", "ReduceMean"})) {
      for (std::optional<ValueId>& input : node.inputs) {
        std::optional<Node> own = source_of(input);
        if (!own) continue;
        input = own->outputs[0] = retyped(graph, *input, graph.values[*input].type);
        nodes.push_back(std::move(*own));
      }
    }
    add(std::move(node));
  }
  graph.nodes = std::move(nodes);
}

}  // namespace

void move_quantisation(Graph& graph) {
  lower_dequantise(graph);
  remove_dead_nodes(graph);
  raise_quantise(graph);
}

}  // namespace tilework::graph
