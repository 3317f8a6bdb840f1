// The rules that move a node into the layer before it. A "layer" is a node with an epilogue.
#include <cmath>

#include "core/scalar.h"
#include "graph/matcher.h"
#include "graph/passes/fold_batch_norm.h"
#include "graph/passes/passes.h"
#include "ops/activation.h"

namespace tilework::graph {
namespace {

// A copy of the layer, unless its epilogue has reached the activation already.
std::optional<Node> open_layer(const Match& match) {
  const Node& layer = match.node("layer");
  return read_activation(layer.attributes).is_identity() ? std::optional(layer) : std::nullopt;
}

// Gives the layer the value of that name, as its input of the same name.
std::optional<Node> with_input(const Match& match, std::string_view name, const Shape& shape) {
  if (!is_known(shape) || match.value(name).shape != shape) return std::nullopt;
  std::optional<Node> layer = open_layer(match);
  if (!layer) return std::nullopt;
  const std::span<const Port> ports = layer->op->prototype->inputs;
  layer->inputs[std::ranges::find(ports, name, &Port::name) - ports.begin()] = match.id(name);
  return layer;
}

std::optional<Node> with_bias(const Match& match) {
  const Inferred& b = match.value("b").shape;
  return b && b->size() >= 2 ? with_input(match, "bias", {b->back()}) : std::nullopt;
}

std::optional<Node> with_residual(const Match& match) {
  const Inferred& y = match.value("layer").shape;
  return y ? with_input(match, "residual", *y) : std::nullopt;
}

std::optional<Node> with_activation(const Match& match, const Activation& activation) {
  if (std::isnan(activation.coefficients.alpha) || std::isnan(activation.coefficients.beta))
    return std::nullopt;
  std::optional<Node> layer = open_layer(match);
  if (layer) write_activation(layer->attributes, activation);
  return layer;
}

std::optional<Node> with_clip(const Match& match) {
  const auto bound = [&](std::string_view name, float omitted) {
    if (!match.id(name)) return omitted;
    const Value& value = match.value(name);
    return value.tensor().elements() == 1
               ? static_cast<float>(read_float(value.type, value.data.get()))
               : NAN;
  };
  return with_activation(match, Activation::clip(bound("min", -INFINITY), bound("max", INFINITY)));
}

std::optional<Node> with_curve(const Match& match) {
  const auto as_activation = match.root.op->as_activation;
  return as_activation != nullptr ? with_activation(match, as_activation(match.root.attributes))
                                  : std::nullopt;
}

std::optional<Node> with_batch_norm(const Match& match) {
  std::optional<Node> layer = open_layer(match);
  return layer && fold_batch_norm(match, *layer) ? layer : std::nullopt;
}

constexpr std::array kFusions{
    Rule{"BatchNormalization(layer: Conv2D(_, filter: const, offset: const?, none), "
         "scale: const, bias: const, mean: const, variance: const)",
         with_batch_norm},
    Rule{"Add(layer: MatMul(_, b, none, none), bias)", with_bias},
    Rule{"Add(layer: Conv|Conv2D|MatMul(_, _, _, none), residual)", with_residual},
    Rule{"Clip(layer: Conv|Conv2D|ConvTranspose|MatMul|Gemm(), min: const?, max: const?)",
         with_clip},
    Rule{"_(layer: Conv|Conv2D|ConvTranspose|MatMul|Gemm())", with_curve},
};

}  // namespace

void fuse(Graph& graph, Budget& budget) { apply_rules(graph, kFusions, budget); }

}  // namespace tilework::graph
