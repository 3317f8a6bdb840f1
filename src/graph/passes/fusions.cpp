// The rules that move a node into the layer beside it. A "layer" is a node with an epilogue.
#include <cmath>

#include "graph/passes/fold_affine.h"
#include "graph/passes/matcher.h"
#include "graph/passes/passes.h"
#include "ops/activation.h"
#include "ops/blocks/blocks_plan.h"
#include "ops/quantised/quantised_plan.h"
#include "ops/sliding.h"

namespace tilework::graph {
namespace {

using quantised::Scaling;

// A copy of the layer, unless its epilogue has reached the activation already.
std::optional<Node> open_layer(const Match& match) {
  const Node& layer = match.node("layer");
  return read_activation(layer.attributes).is_identity() ? std::optional(layer) : std::nullopt;
}

// Gives the layer the value of that name, as its input of the same name, if it fits `other`.
std::optional<Node> with_input(const Match& match, std::string_view name, std::string_view other,
                               bool (*fits)(Values)) {
  std::optional<Node> layer = open_layer(match);
  if (!layer || !match.holds(fits, {name, other})) return std::nullopt;
  const std::span<const Port> ports = layer->op->prototype->inputs;
  layer->inputs[std::ranges::find(ports, name, &Port::name) - ports.begin()] = match.id(name);
  return layer;
}

std::optional<Node> with_bias(const Match& match) {
  const Inferred& bias = match.value("bias").shape;
  if (!bias || bias->size() != 1) return std::nullopt;
  return with_input(match, "bias", "b", [](Values values) {
    const Shape& b = *values[1]->shape;
    return b.size() >= 2 && values[0]->shape == Shape{b.back()};
  });
}

std::optional<Node> with_residual(const Match& match) {
  return with_input(match, "residual", "layer",
                    [](Values values) { return values[0]->shape == values[1]->shape; });
}

std::optional<Node> with_activation(const Match& match, const Activation& activation) {
  if (std::isnan(activation.coefficients.alpha) || std::isnan(activation.coefficients.beta))
    return std::nullopt;
  std::optional<Node> layer = open_layer(match);
  if (layer) write_activation(layer->attributes, activation);
  return layer;
}

std::optional<Node> with_clip(const Match& match) {
  return with_activation(match, match.clip("min", "max"));
}

std::optional<Node> with_curve(const Match& match) {
  const auto as_activation = match.root.op->as_activation;
  return as_activation != nullptr ? with_activation(match, as_activation(match.root.attributes))
                                  : std::nullopt;
}

template <bool (*Fold)(const Match&, Node&)>
std::optional<Node> with_folded(const Match& match) {
  std::optional<Node> layer = open_layer(match);
  return layer && Fold(match, *layer) ? layer : std::nullopt;
}

std::optional<Node> with_batch_norm(const Match& match) {
  std::optional<Node> layer = with_folded<fold_batch_norm>(match);
  if (layer) write_activation(layer->attributes, read_activation(match.root.attributes));
  return layer;
}

// For what cannot be folded, such as weights that each run is given.
std::optional<Node> with_statistics(const Match& match) {
  const std::optional<Node> layer = open_layer(match);
  if (!layer) return std::nullopt;
  std::vector<std::optional<ValueId>> inputs = layer->inputs;
  inputs.insert(inputs.end(), match.root.inputs.begin() + 1, match.root.inputs.end());
  Node fused = match.make_node("Conv2DBatchNormalization", std::move(inputs));
  fused.name = layer->name;
  for (const AttributePort& port : layer->op->attributes)
    fused.attributes.replace(port.name, layer->attributes[port.name]);
  fused.attributes.replace("epsilon", match.root.attributes["epsilon"]);
  write_activation(fused.attributes, read_activation(match.root.attributes));
  return fused;
}

// Zeros around an image become the layer's own padding.
std::optional<Node> with_padding(const Match& match) {
  constexpr int64_t kMostPad = 0x7fffffff;
  const Window window(match.root.attributes, 2);
  const Value& list = match.value("pads");
  const Shape pads = Operand{list.tensor(), list.data.get()}.integers();
  const bool is_zeros = match.node("padded").attributes.choice(
                            "mode", {"constant", "edge", "reflect", "wrap"}) == 0 &&
                        (!match.id("value") || match.scalar("value", "x") == 0);
  if (!is_zeros || window.auto_pad != AutoPad::kNone || pads.size() != 8 ||
      (pads[0] | pads[1] | pads[4] | pads[5]) != 0)
    return std::nullopt;
  Shape sums{pads[2], pads[6], pads[3], pads[7]};
  for (size_t i = 0; i < sums.size(); ++i) {
    if (sums[i] < 0 || sums[i] > kMostPad - window.pads[i]) return std::nullopt;
    sums[i] += window.pads[i];
  }
  Node layer = match.root;
  layer.inputs[0] = match.id("x");
  layer.attributes.replace("pads", sums);
  return layer;
}

// Whether a quantised layer has one scale and zero point for x, and no more than a list for b.
bool has_epilogue(const Match& match) {
  const Node& layer = match.node("layer");
  const auto shape_of = [&](size_t port) {
    return layer.inputs[port]
               ? match.graph.values[*layer.inputs[port]].shape.value_or(Shape(2, kUnknown))
               : Shape();
  };
  return product_of(shape_of(Scaling::kXScale)) == 1 &&
         product_of(shape_of(Scaling::kXZero)) == 1 &&
         shape_of(Scaling::kFilterScale).size() <= 1 && shape_of(Scaling::kFilterZero).size() <= 1;
}

template <std::optional<Node> (*Rewrite)(const Match&)>
std::optional<Node> if_has_epilogue(const Match& match) {
  return has_epilogue(match) ? Rewrite(match) : std::nullopt;
}

std::optional<Node> with_column_bias(const Match& match) {
  return match.node("layer").attributes.flag("transpose_b") ? std::nullopt : with_bias(match);
}

// Of [1, C, 1, ...] or [C, 1, ...], as dynamic quantisation leaves it.
std::optional<Node> with_channel_bias(const Match& match) {
  const Value& bias = match.value("bias");
  const Inferred& y = match.value("layer").shape;
  std::optional<Node> layer = open_layer(match);
  if (!layer || !y || bias.shape->size() + 1 < y->size() || bias.shape->size() > y->size())
    return std::nullopt;
  const int64_t channels = bias.shape->rbegin()[std::ssize(*y) - 2];
  if (channels != (*y)[1] || product_of(*bias.shape) != channels) return std::nullopt;
  layer->inputs[Scaling::kBias] = match.graph.add({bias.type, Shape{channels}, bias.data});
  return layer;
}

std::optional<Node> with_requantisation(const Match& match) {
  Node layer = match.node("layer");
  const DataType type = match.value("y").type;
  const Value& scale = match.value("scale");
  if (!read_activation(layer.attributes).is_clip() || scale.type != DataType::kF32 ||
      scale.tensor().elements() != 1 ||
      (type != DataType::kU8 && (type != DataType::kI8 || !match.id("zero"))))
    return std::nullopt;
  layer.inputs[Scaling::kYScale] = match.id("scale");
  layer.inputs[Scaling::kYZero] = match.id("zero");
  return layer;
}

// The last step of a gated layer's epilogue, which may follow an activation.
std::optional<Node> with_gated(const Match& match) {
  const auto are_alike = [](Values values) { return values[0]->shape == values[1]->shape; };
  std::optional<Node> layer = match.root.is("SwiGLU") ? open_layer(match) : match.node("layer");
  if (!layer || !match.holds(are_alike, {"factor", "layer"})) return std::nullopt;
  if (match.root.is("SwiGLU")) layer->attributes.replace(kActivation.name, "silu");
  layer->inputs[blocks::kFactor] = match.id("factor");
  return layer;
}

std::optional<Node> with_block_bias(const Match& match) {
  const Inferred &bias = match.value("bias").shape, &y = match.value("layer").shape;
  std::optional<Node> layer = open_layer(match);
  if (!layer || !y || y->back() == kUnknown || bias != Shape{y->back()}) return std::nullopt;
  layer->inputs[blocks::kBias] = match.id("bias");
  return layer;
}

#define TILEWORK_BLOCK_LAYER(epilogue) "layer: MatMulNBits(_, _, _, _, " epilogue ", none)"

// With an f32 result so far. Its bias and its residual follow.
#define TILEWORK_INTEGER_LAYER(ops) "layer: " ops "(_, _, _, b, _, _, none, none"
#define TILEWORK_ANY_INTEGER_LAYER TILEWORK_INTEGER_LAYER("QLinearConv|QLinearMatMul")
#define TILEWORK_CONVOLUTIONS "Conv|Conv2D|Conv2DBatchNormalization"
#define TILEWORK_CONSTANT_LAYER "layer: Conv2D(_, filter: const, offset: const?, none)"

constexpr std::array kFusions{
    Rule{"Conv2D(padded: Pad(x, pads: const, value: const?, none))", with_padding},
    Rule{"BatchNormalization(" TILEWORK_CONSTANT_LAYER
         ", scale: const, bias: const, mean: const, variance: const)",
         with_batch_norm},
    Rule{"Mul(" TILEWORK_CONSTANT_LAYER ", constant: const)", with_folded<fold_factor>},
    Rule{"Add(" TILEWORK_CONSTANT_LAYER ", constant: const)", with_folded<fold_term>},
    Rule{"Add(layer: MatMul(_, b, none, none), bias)", with_bias},
    Rule{"Add(layer: " TILEWORK_CONVOLUTIONS "|MatMul(_, _, _, none), residual)", with_residual},
    Rule{"Clip(layer: " TILEWORK_CONVOLUTIONS "|ConvTranspose|MatMul|Gemm|BatchNormalization(), "
         "min: const?, max: const?)",
         with_clip},
    Rule{"_(layer: " TILEWORK_CONVOLUTIONS "|ConvTranspose|MatMul|Gemm())", with_curve},
    Rule{"Add(" TILEWORK_INTEGER_LAYER("QLinearMatMul") ", none, none), bias)",
         if_has_epilogue<with_column_bias>},
    Rule{"Add(" TILEWORK_INTEGER_LAYER("QLinearConv") ", none, none), bias: const)",
         with_channel_bias},
    Rule{"Add(" TILEWORK_ANY_INTEGER_LAYER ", _, none), residual)", if_has_epilogue<with_residual>},
    Rule{"Clip(" TILEWORK_ANY_INTEGER_LAYER "), min: const?, max: const?)",
         if_has_epilogue<with_clip>},
    Rule{"_(" TILEWORK_ANY_INTEGER_LAYER "))", if_has_epilogue<with_curve>},
    Rule{"y: QuantizeLinear(" TILEWORK_ANY_INTEGER_LAYER ", _, none), scale: const, zero: const?)",
         with_requantisation},
    Rule{"Add(" TILEWORK_BLOCK_LAYER("none, none") ", bias)", with_block_bias},
    Rule{"Add(" TILEWORK_BLOCK_LAYER("_, none") ", residual)", with_residual},
    Rule{"Clip(" TILEWORK_BLOCK_LAYER("_, _") ", min: const?, max: const?)", with_clip},
    Rule{"_(" TILEWORK_BLOCK_LAYER("_, _") ")", with_curve},
    Rule{"SwiGLU(factor, " TILEWORK_BLOCK_LAYER("_, _") ")", with_gated},
    Rule{"Mul(" TILEWORK_BLOCK_LAYER("_, _") ", factor)", with_gated},
    Rule{"BatchNormalization(layer: Conv2D(_, _, _, none))", with_statistics},
};
// No CUDA kernel has a factor in its epilogue.
constexpr auto kGpuFusions = std::span(kFusions).first<kFusions.size() - 1>();

#undef TILEWORK_CONSTANT_LAYER
#undef TILEWORK_CONVOLUTIONS
#undef TILEWORK_ANY_INTEGER_LAYER
#undef TILEWORK_INTEGER_LAYER
#undef TILEWORK_BLOCK_LAYER

}  // namespace

void fuse(Graph& graph, bool on_gpu, Budget& budget) {
  (on_gpu ? apply_rules<kGpuFusions> : apply_rules<kFusions>)(graph, budget);
}

}  // namespace tilework::graph
