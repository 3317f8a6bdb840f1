#include <cmath>

#include "core/scalar.h"
#include "graph/passes/passes.h"
#include "ops/conv2d/spec.h"

namespace tilework::graph {
namespace {

void fuse_residual(Graph& graph, const Uses& uses, Node& add) {
  const std::array terms{add.inputs[0].value(), add.inputs[1].value()};
  const Value& first = graph.values[terms[0]];
  if (!first.known() || first.shape != graph.values[terms[1]].shape) return;
  // The later of two Conv2D is tried first, so that each still runs where it stood.
  const size_t later = uses.producer[terms[1]] > uses.producer[terms[0]] ? 1 : 0;
  for (const size_t i : {later, 1 - later}) {
    const Node* conv = absorbable_conv(graph, uses, terms[i]);
    if (conv == nullptr || conv->inputs[conv2d::kResidual]) continue;
    absorb(add, *conv);
    add.inputs[conv2d::kResidual] = terms[1 - i];
    return;
  }
}

void fuse_activation(Graph& graph, const Uses& uses, Node& clip) {
  const Node* conv = absorbable_conv(graph, uses, clip.inputs[0].value());
  if (conv == nullptr) return;
  std::vector<double> bounds{-HUGE_VAL, HUGE_VAL};
  for (const size_t i : {0, 1}) {
    const std::optional<ValueId>& id = clip.inputs[1 + i];
    if (!id) continue;
    const Value& bound = graph.values[*id];
    if (!bound.data || bound.tensor().elements() != 1) return;
    bounds[i] = read_float(bound.type, bound.data.get());
    if (std::isnan(bounds[i])) return;
  }
  absorb(clip, *conv);
  clip.attributes.replace("activation", bounds);
}

}  // namespace

bool has_activation(const Node& conv) {
  return conv.attributes.numbers("activation") != std::vector{-HUGE_VAL, HUGE_VAL};
}

const Node* absorbable_conv(const Graph& graph, const Uses& uses, ValueId value) {
  const std::optional<size_t>& producer = uses.producer[value];
  if (!producer || uses.readers[value] != 1) return nullptr;
  const Node& node = graph.nodes[*producer];
  return node.is("Conv2D") && !has_activation(node) ? &node : nullptr;
}

void absorb(Node& node, const Node& producer) {
  std::vector<ValueId> outputs = std::move(node.outputs);
  node = producer;
  node.outputs = std::move(outputs);
}

void fuse_epilogues(Graph& graph) {
  const Uses uses(graph);
  for (Node& node : graph.nodes) {
    if (node.is("Add")) fuse_residual(graph, uses, node);
    if (node.is("Clip")) fuse_activation(graph, uses, node);
  }
}

}  // namespace tilework::graph
