// Detectors keep the first few boxes that NonMaxSuppression leaves, but their exports ask it for
// all. No class can have more than k of the first k rows, so it may stop there.
#include "graph/passes/passes.h"

namespace tilework::graph {
namespace {

constexpr size_t kMaxPerClass = 2;  // among NonMaxSuppression's inputs

// The value of an input that is one constant integer.
std::optional<int64_t> integer_at(const Graph& graph, const Node& node, size_t input) {
  if (input >= node.inputs.size() || !node.inputs[input]) return std::nullopt;
  const Value& value = graph.values[*node.inputs[input]];
  if (!value.data || value.type != DataType::kI64 || product_of(*value.shape) != 1)
    return std::nullopt;
  return static_cast<int64_t>(read_bits(value.type, value.data.get()));
}

// k, if the node is x[:k].
std::optional<int64_t> rows_taken(const Graph& graph, const Node& node) {
  enum Input : uint8_t { kStarts = 1, kEnds, kAxes, kSteps };
  const auto is_omitted_or = [&](size_t input, int64_t value) {
    return input >= node.inputs.size() || !node.inputs[input] ||
           integer_at(graph, node, input) == value;
  };
  if (!node.is("Slice") || integer_at(graph, node, kStarts) != 0 || !is_omitted_or(kAxes, 0) ||
      !is_omitted_or(kSteps, 1))
    return std::nullopt;
  const std::optional<int64_t> end = integer_at(graph, node, kEnds);
  return end > 0 ? end : std::nullopt;
}

// The inputs of which row i alone makes row i of the node's result.
Range passes_rows_of(const Graph& graph, const Node& node) {
  if (node.is("If")) return {1, 3};
  const bool passes = node.is("Identity") || node.is("Cast") ||
                      (node.is("Gather") && node.attributes.integer("axis") > 0) ||
                      (node.is("Squeeze") && integer_at(graph, node, 1) > 0);
  return {0, passes ? 1 : 0};
}

}  // namespace

void limit_suppression(Graph& graph) {
  const auto suppresses = [](const Node& node) { return node.is("NonMaxSuppression"); };
  if (std::ranges::none_of(graph.nodes, suppresses)) return;

  // How many of each value's first rows are read, from the last node back.
  std::vector<int64_t> needed(graph.values.size());
  for (const Terminal& output : graph.outputs) needed[output.value] = INT64_MAX;
  for (size_t index = graph.nodes.size(); index-- > 0;) {
    Node& node = graph.nodes[index];
    const int64_t rows = needed[node.outputs[0]];
    const std::optional<int64_t> taken = rows_taken(graph, node);
    const Range passed = taken ? Range{0, 1} : passes_rows_of(graph, node);
    for (int64_t i = 0; i < std::ssize(node.inputs); ++i) {
      const std::optional<ValueId>& input = node.inputs[i];
      if (!input) continue;
      const bool passes = i >= passed.begin && i < passed.end;
      needed[*input] = std::max(needed[*input], passes ? taken.value_or(rows) : INT64_MAX);
    }
    if (node.guard) needed[*node.guard] = INT64_MAX;
    if (suppresses(node) && rows > 0 && integer_at(graph, node, kMaxPerClass) > rows) {
      node.inputs[kMaxPerClass] =
          graph.add_constant(Tensor::make("max_per_class", DataType::kI64, {1}), &rows);
    }
  }
}

}  // namespace tilework::graph
