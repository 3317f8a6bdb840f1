// The rules that make integer nodes. A layer first gets an f32 result, and fusions.cpp then gives
// it the nodes after it, a QuantizeLinear among them.
#include <cmath>

#include "graph/passes/matcher.h"
#include "graph/passes/passes.h"
#include "ops/activation.h"
#include "ops/quantised/quantised_spec.h"

namespace tilework::graph {
namespace {

using Ids = std::vector<std::optional<ValueId>>;

const Value& input_of(const Match& match, const Node& node, size_t port) {
  return match.graph.values[node.inputs[port].value()];
}

bool has_one_element(const Value& value) { return value.known() && product_of(*value.shape) == 1; }

// Whether the conversion of that name is between f32 and 8 bits, with one scale or one for each
// position along `axis`.
bool is_plain(const Match& match, std::string_view name, std::optional<int64_t> axis = {}) {
  const Node& node = match.node(name);
  const Value &x = input_of(match, node, 0), &scale = input_of(match, node, 1),
              &y = match.value(name);
  const bool quantises = node.is("QuantizeLinear");
  if ((quantises ? x : y).type != DataType::kF32 || scale.type != DataType::kF32 ||
      !quantised::kBytes.contains((quantises ? y : x).type) ||
      (y.type == DataType::kI8 && !node.inputs[2]))
    return false;
  if (has_one_element(scale)) return scale.shape->size() <= 1;
  if (!axis || !x.shape || node.attributes.integer("block_size") != 0) return false;
  const int64_t given = node.attributes.integer("axis");
  return given == *axis || given + std::ssize(*x.shape) == *axis;
}

Ids inputs_of(const Match& match, std::initializer_list<std::string_view> conversions) {
  Ids inputs;
  for (const std::string_view name : conversions) {
    const Node& node = match.node(name);
    inputs.insert(inputs.end(), node.inputs.begin() + (node.is("QuantizeLinear") ? 1 : 0),
                  node.inputs.end());
  }
  return inputs;
}

void copy_attributes(const Node& from, Node& to) {
  for (const AttributePort& port : to.op->attributes) {
    if (from.op->has_attribute(port.name))
      to.attributes.replace(port.name, from.attributes[port.name]);
  }
}

std::vector<double> numbers_of(const Value& value) {
  return Operand{value.tensor(), value.data.get()}.numbers();
}

// The bias's integers if they count the same units as the sums, and else its floats.
std::optional<ValueId> bias_of(const Match& match, int64_t columns) {
  if (!match.id("counts")) return match.id("bias");
  const Node& bias = match.node("bias");
  const Value &x_scale = input_of(match, match.node("x"), 1),
              &scale = input_of(match, match.node("w"), 1), &unit = input_of(match, bias, 1);
  const auto is_zero = [&](const Value& zeros) {
    return zeros.data && std::count(zeros.data.get(), zeros.data.get() + zeros.bytes(),
                                    std::byte{0}) == zeros.bytes();
  };
  if (match.value("counts").type != DataType::kI32 || !x_scale.data || !scale.data || !unit.data ||
      bias.attributes.integer("block_size") != 0 ||
      (bias.inputs[2] && !is_zero(input_of(match, bias, 2))))
    return match.id("bias");
  const std::vector<double> scales = numbers_of(scale), units = numbers_of(unit);
  const double factor = numbers_of(x_scale)[0];
  for (int64_t c = 0; c < columns; ++c) {
    if (std::abs(factor * scales[c % scales.size()] / units[c % units.size()] - 1) > 0x1p-22)
      return match.id("bias");
  }
  return match.id("counts");
}

// `axis` is the weight's that has the columns of the result, and a sum runs over `summed`.
std::optional<Node> make_layer(const Match& match, std::string_view op, int64_t axis,
                               Range summed) {
  const auto cannot_overflow = [=](Values values) {
    return product_of(std::span(*values[0]->shape).subspan(summed.begin, summed.size())) <=
           quantised::kMostDepth;
  };
  const bool is_depth_known =
      product_of(std::span(*match.value("w").shape).subspan(summed.begin, summed.size())) !=
      kUnknown;
  if (!is_plain(match, "x") || !is_plain(match, "w", axis) ||
      !(is_depth_known ? cannot_overflow(std::array{&match.value("w")})
                       : match.holds(cannot_overflow, {"w"})))
    return std::nullopt;
  Ids inputs = inputs_of(match, {"x", "w"});
  if (match.id("bias")) {
    const int64_t columns = (*match.value("w").shape)[axis];
    if (columns == kUnknown || match.value("bias").shape != Shape{columns}) return std::nullopt;
    inputs.insert(inputs.end(), {std::nullopt, std::nullopt, bias_of(match, columns)});
  }
  Node node = match.make_node(op, std::move(inputs));
  copy_attributes(match.root, node);
  return node;
}

std::optional<Node> make_integer_conv(const Match& match) {
  const Inferred& filter = match.value("w").shape;
  if (!filter || filter->size() < 3 || (match.root.is("Conv2D") && filter->size() != 4))
    return std::nullopt;
  return make_layer(match, "QLinearConv", 0, {1, std::ssize(*filter)});
}

std::optional<Node> make_integer_matmul(const Match& match) {
  const Inferred& b = match.value("w").shape;
  const AttributeMap& attributes = match.root.attributes;
  const bool is_gemm = match.root.is("Gemm");
  if (!b || b->size() < 2 ||
      (is_gemm && (attributes.flag("transpose_a") || attributes.number("alpha") != 1)))
    return std::nullopt;
  const int64_t last = std::ssize(*b) - 1,
                transposed = is_gemm && attributes.flag("transpose_b") ? 1 : 0;
  return make_layer(match, "QLinearMatMul", last - transposed,
                    {last - 1 + transposed, last + transposed});
}

// What ONNX Runtime's dynamic quantisation writes: bare sums, times the product of the two scales.
// A convolution's bias may be added to the sums, in units of that product.
std::optional<Node> make_dynamic_layer(const Match& match) {
  if (!match.is_output_of("unit", "Mul")) return std::nullopt;
  ValueId x_scale = *match.node("unit").inputs[0], w_scale = *match.node("unit").inputs[1];
  if (match.graph.values[x_scale].data) std::swap(x_scale, w_scale);
  const Node& sums = match.node("sums");
  const Value &weight = input_of(match, sums, 1), &scale = match.graph.values[w_scale];
  if (!scale.data || !match.is_output_of(x_scale, "DynamicQuantizeLinear")) return std::nullopt;
  const bool is_conv = sums.is("ConvInteger");
  if (match.value("floats").type != DataType::kF32 || !weight.known() || weight.shape->size() < 2 ||
      scale.shape->size() > 1 ||
      !std::ranges::all_of(numbers_of(scale), [](double each) { return std::isfinite(each); }))
    return std::nullopt;
  const Shape& shape = *weight.shape;
  const int64_t depth = is_conv ? product_of(std::span(shape).subspan(1)) : shape.rbegin()[1];
  const auto is_single = [&](size_t port) {
    return !sums.inputs[port] || has_one_element(input_of(match, sums, port));
  };
  const bool fits = has_one_element(scale) || (!is_conv && scale.shape == Shape{shape.back()});
  if (depth > quantised::kMostDepth || !fits || !is_single(2) || (!is_conv && shape.size() > 2))
    return std::nullopt;
  if (match.id("counts")) {
    Shape along_channels(shape.size(), 1);
    along_channels[1] = shape[0];
    if (match.value("counts").shape != Shape{shape[0]} ||
        match.value("bias").shape != along_channels)
      return std::nullopt;
  }
  Node node = match.make_node(is_conv ? "QLinearConv" : "QLinearMatMul",
                              {sums.inputs[0], x_scale, sums.inputs[2], sums.inputs[1], w_scale,
                               sums.inputs[3], std::nullopt, std::nullopt, match.id("counts")});
  copy_attributes(sums, node);
  return node;
}

std::optional<Node> between_conversions(const Match& match, std::string_view op,
                                        std::initializer_list<std::string_view> conversions,
                                        const AttributeMap& attributes = {}) {
  if (!std::ranges::all_of(conversions,
                           [&](std::string_view name) { return is_plain(match, name); }))
    return std::nullopt;
  Node node{.op = &find_operator(op),
            .name = match.node("op").name,
            .inputs = inputs_of(match, conversions)};
  node.attributes = attributes;
  node.attributes.complete(node.op->attributes);
  return node;
}

std::optional<Node> make_integer_pair(const Match& match) {
  const Activation clip = match.clip("min", "max");
  if (std::isnan(clip.coefficients.alpha) || std::isnan(clip.coefficients.beta))
    return std::nullopt;
  std::optional<Node> node = between_conversions(
      match, match.node("op").is("Add") ? "QLinearAdd" : "QLinearMul", {"a", "b", "y"});
  if (node) write_activation(node->attributes, clip);
  return node;
}

// Whether a ReduceMean takes all of each plane.
bool averages_planes(const Match& match, const Node& mean) {
  if (!mean.inputs[1] || !mean.attributes.flag("keepdims") || !match.is_constant(*mean.inputs[1]))
    return false;
  const Value& list = input_of(match, mean, 1);
  std::vector<int> axes = resolve_axes(Operand{list.tensor(), list.data.get()}.integers(), "x", 4);
  std::ranges::sort(axes);
  return axes == std::vector{2, 3};
}

bool can_be_summed(int64_t rows, int64_t columns) {
  const int64_t pixels = saturating_product({rows, columns});
  return pixels >= 1 && pixels <= quantised::kMostWindow;
}

std::optional<Node> make_integer_average(const Match& match) {
  const Node& op = match.node("op");
  const Inferred& x = match.value("x").shape;
  if (!x || x->size() != 4) return std::nullopt;
  if (op.is("AveragePool")) {
    const Shape& window = op.attributes.integers("kernel_shape");
    if (!can_be_summed(window.front(), window.back())) return std::nullopt;
    return between_conversions(match, "QLinearAveragePool", {"x", "y"}, op.attributes);
  }
  const auto has_small_planes = [](Values values) {
    return can_be_summed((*values[0]->shape)[2], (*values[0]->shape)[3]);
  };
  if ((op.is("ReduceMean") && !averages_planes(match, op)) || !match.holds(has_small_planes, {"x"}))
    return std::nullopt;
  return between_conversions(match, "QLinearAveragePool", {"x", "y"});
}

#define TILEWORK_FACTORS "x: DequantizeLinear(), w: DequantizeLinear(), "

constexpr std::array kQuantisedRules{
    Rule{"Conv|Conv2D(" TILEWORK_FACTORS "bias: DequantizeLinear(counts), none)",
         make_integer_conv},
    Rule{"Conv|Conv2D(" TILEWORK_FACTORS "bias: _, none)", make_integer_conv},
    Rule{"Gemm(" TILEWORK_FACTORS "bias: DequantizeLinear(counts))", make_integer_matmul},
    Rule{"Gemm(" TILEWORK_FACTORS "bias: _)", make_integer_matmul},
    Rule{"MatMul(" TILEWORK_FACTORS "bias: _, none)", make_integer_matmul},
    Rule{"Mul(floats: Cast(sums: MatMulInteger|ConvInteger()), unit)", make_dynamic_layer},
    Rule{"Mul(floats: Cast(Add(sums: ConvInteger(), bias: Reshape(counts))), unit)",
         make_dynamic_layer},
    Rule{"y: QuantizeLinear(Clip?(op: Add|Mul(a: DequantizeLinear(), b: DequantizeLinear()), min: "
         "const?, max: const?))",
         make_integer_pair},
    Rule{"y: QuantizeLinear(op: AveragePool|GlobalAveragePool|ReduceMean(x: DequantizeLinear()))",
         make_integer_average},
};

#undef TILEWORK_FACTORS

}  // namespace

void recognise_quantised(Graph& graph, Budget& budget) {
  apply_rules<kQuantisedRules>(graph, budget);
}

}  // namespace tilework::graph
