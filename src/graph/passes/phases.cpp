// PyTorch's older exporter spells atan2(y, x) for a negative x as atan(y / x) + (y > 0 ? pi : -pi),
// which is -pi where PyTorch gives pi: at y = 0. The imaginary part of a real signal's first and
// middle frequencies is just that. Other engines' transforms leave rounding noise there, and so
// reach either branch; ours leaves none, and would always take the one that no model was trained
// on.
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

}  // namespace

void mend_phases(Graph& graph) {
  if (std::ranges::none_of(graph.nodes, [](const Node& node) { return node.is("Atan"); })) return;
  const Uses uses(graph);
  std::vector<bool> is_ordinate(graph.values.size());
  for (const Node& node : graph.nodes) {
    const std::optional<size_t> slope =
        node.is("Atan") ? uses.producer[*node.inputs[0]] : std::nullopt;
    if (slope && graph.nodes[*slope].is("Div")) is_ordinate[*graph.nodes[*slope].inputs[0]] = true;
  }
  for (Node& node : graph.nodes) {
    if (node.is("Greater") && is_ordinate[*node.inputs[0]] &&
        is_zero(graph.values[*node.inputs[1]]) &&
        comes_from_transform(graph, uses, *node.inputs[0]))
      node.op = &find_operator("GreaterOrEqual");
  }
}

}  // namespace tilework::graph
