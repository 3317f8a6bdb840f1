// PyTorch's older exporter spells atan2(y, x) as atan(y / x), plus (y > 0 ? pi : -pi) for a
// negative x. At y = 0 that gives -pi for PyTorch's pi, and NaN for its 0 if x = 0 too. The
// imaginary part of a real signal's first and middle frequencies is just that. Other engines'
// transforms leave rounding noise there, which hides both faults; ours leaves none.
#include <set>

#include "core/scalar.h"
#include "graph/passes/passes.h"

namespace tilework::graph {
namespace {

bool comes_from_transform(const Graph& graph, const Uses& uses, ValueId id) {
  constexpr int kMostViews = 8;
  for (int step = 0; step < kMostViews && uses.producer[id]; ++step) {
    const Node& node = graph.nodes[*uses.producer[id]];
    if (node.is("STFT") || node.is("DFT")) return true;
    if (node.op->views == nullptr && !node.is("Gather") && !node.is("Cast")) return false;
    id = node.inputs[0].value();
  }
  return false;
}

bool is_zero(const Value& value) {
  return value.data && kReals.contains(value.type) && product_of(*value.shape) == 1 &&
         read_float(value.type, value.data.get()) == 0;
}

// Makes the node divide by the type's least positive number in the place of 0.
void avoid_zero_divisor(Graph& graph, Node& division, std::vector<Node>& earlier) {
  const ValueId x = *division.inputs[1];
  const DataType type = graph.values[x].type;
  const auto constant = [&](double value) {
    const uint64_t bits = to_bits(type, value);
    return graph.add_constant(Tensor::make("a constant", type, {}), &bits);
  };
  const auto add = [&](std::string_view op, std::vector<std::optional<ValueId>> inputs) {
    Node node{.op = &find_operator(op), .name = division.name, .inputs = std::move(inputs)};
    node.guard = division.guard;
    node.outputs.push_back(graph.add(graph.infer(node)[0]));
    return earlier.emplace_back(std::move(node)).outputs[0];
  };
  const ValueId is_zero = add("Equal", {x, constant(0)});
  division.inputs[1] =
      add("Where", {constant(type == DataType::kF16 ? 0x1p-24 : 0x1p-126), x, is_zero});
}

}  // namespace

void mend_phases(Graph& graph) {
  if (std::ranges::none_of(graph.nodes, [](const Node& node) { return node.is("Atan"); })) return;
  const Uses uses(graph);
  std::set<ValueId> slopes, ordinates;
  for (const Node& node : graph.nodes) {
    const std::optional<size_t> producer =
        node.is("Atan") ? uses.producer[*node.inputs[0]] : std::nullopt;
    if (!producer || !graph.nodes[*producer].is("Div")) continue;
    const Node& division = graph.nodes[*producer];
    if (comes_from_transform(graph, uses, *division.inputs[0]) &&
        comes_from_transform(graph, uses, *division.inputs[1])) {
      slopes.insert(division.outputs[0]);
      ordinates.insert(*division.inputs[0]);
    }
  }
  std::vector<Node> mended;
  for (Node& node : graph.nodes) {
    if (node.is("Div") && slopes.contains(node.outputs[0])) avoid_zero_divisor(graph, node, mended);
    if (node.is("Greater") && ordinates.contains(*node.inputs[0]) &&
        is_zero(graph.values[*node.inputs[1]]))
      node.op = &find_operator("GreaterOrEqual");
    mended.push_back(std::move(node));
  }
  graph.nodes = std::move(mended);
}

}  // namespace tilework::graph
