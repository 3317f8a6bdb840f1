// The rules that recognise an operator in the pieces that exporters write it as.
#include <cmath>
#include <numbers>

#include "core/scalar.h"
#include "graph/passes/matcher.h"
#include "graph/passes/passes.h"

namespace tilework::graph {
namespace {

// As near as its type can be, or as the seven digits that models are written with.
bool is_near(const Match& match, std::string_view name, double expected) {
  const DataType type = match.value(name).type;
  if (!kFloats.contains(type)) return false;
  const uint64_t rounded = to_bits(type, expected);
  return std::abs(match.scalar(name, "x") - read_float(type, &rounded)) <= 2e-7 * expected;
}

// The adjacent axes of x that the reductions of these names all take, and keep with size 1.
std::optional<Range> common_axes(const Match& match,
                                 std::initializer_list<std::string_view> names) {
  const Inferred& x = match.value("x").shape;
  std::optional<Range> common;
  for (const std::string_view name : names) {
    const Node& node = match.node(name);
    const Value* list = node.inputs[1] ? &match.graph.values[*node.inputs[1]] : nullptr;
    if (!x || list == nullptr || !list->data || !node.attributes.flag("keepdims"))
      return std::nullopt;
    std::vector<int> axes = resolve_axes(Operand{list->tensor(), list->data.get()}.integers(), "x",
                                         static_cast<int>(x->size()));
    if (axes.empty()) return std::nullopt;
    std::ranges::sort(axes);
    const Range range{axes.front(), axes.back() + 1};
    if (range.size() != std::ssize(axes) || range != common.value_or(range)) return std::nullopt;
    common = range;
  }
  return common;
}

bool ends_x(const Match& match, Range axes) {
  return axes.end == std::ssize(*match.value("x").shape);
}

std::optional<Node> make_silu(const Match& match) {
  return match.make_node("Silu", {match.id("x")});
}

std::optional<Node> make_hard_swish(const Match& match) {
  const AttributeMap& line = match.node("gate").attributes;
  const bool is_standard =
      static_cast<float>(line.number("alpha")) == functions::HardSwish::kSlope &&
      static_cast<float>(line.number("beta")) == functions::HardSwish::kIntercept;
  return is_standard ? std::optional(match.make_node("HardSwish", {match.id("x")})) : std::nullopt;
}

std::optional<Node> make_hard_swish_from_clip(const Match& match) {
  const Node& scaled = match.id("scaled") ? match.node("scaled") : match.root;
  const bool is_standard = is_near(match, "three", 3) && is_near(match, "low", 0) &&
                           is_near(match, "high", 6) &&
                           is_near(match, "six", scaled.is("Div") ? 6 : 1.0 / 6);
  return is_standard ? std::optional(match.make_node("HardSwish", {match.id("x")})) : std::nullopt;
}

std::optional<Node> make_small_power(const Match& match) {
  if (match.scalar("exponent", "x") == 2)
    return match.make_node("Mul", {match.id("x"), match.id("x")});
  return is_near(match, "exponent", 3) ? std::optional(match.make_node("Cube", {match.id("x")}))
                                       : std::nullopt;
}

std::optional<Node> gelu_if(const Match& match, std::string_view op, bool has_its_curve) {
  const bool is_gelu = has_its_curve && is_near(match, "one", 1) && is_near(match, "half", 0.5);
  return is_gelu ? std::optional(match.make_node(op, {match.id("x")})) : std::nullopt;
}

std::optional<Node> make_gelu(const Match& match) {
  using std::numbers::sqrt2;
  return gelu_if(match, "Gelu",
                 is_near(match, "root", match.node("scaled").is("Div") ? sqrt2 : 1 / sqrt2));
}

std::optional<Node> make_gelu_tanh(const Match& match) {
  return gelu_if(
      match, "GeluTanh",
      is_near(match, "cubic", 0.044715) && is_near(match, "root", std::sqrt(2 / std::numbers::pi)));
}

std::optional<Node> make_softmax(const Match& match) {
  const std::optional<Range> axes = common_axes(match, {"largest", "sum"});
  if (!axes || (axes->size() > 1 && !ends_x(match, *axes))) return std::nullopt;
  Node node = match.make_node(match.root.is("Div") ? "Softmax" : "LogSoftmax", {match.id("x")});
  node.attributes.replace("axis", axes->begin);
  node.attributes.replace("with_later_axes", axes->size() > 1 ? 1 : 0);
  return node;
}

std::optional<Node> norm_over(const Match& match, std::string_view op, std::optional<Range> axes) {
  const double epsilon = match.scalar("epsilon", "x");
  if (!axes || !ends_x(match, *axes) || !kFloats.contains(match.value("x").type) || !(epsilon >= 0))
    return std::nullopt;
  Node node = match.make_node(op, {match.id("x")});
  node.attributes.replace("axis", axes->begin);
  node.attributes.replace("epsilon", epsilon);
  return node;
}

std::optional<Node> make_layer_norm(const Match& match) {
  return norm_over(match, "LayerNormalization", common_axes(match, {"mean", "variance"}));
}
std::optional<Node> make_rms_norm(const Match& match) {
  return norm_over(match, "RMSNormalization", common_axes(match, {"squares"}));
}

// As the norm's scale or bias.
template <size_t Port>
std::optional<Node> with_term(const Match& match) {
  if (!match.fits_into("term", "x")) return std::nullopt;
  Node norm = match.node("norm");
  norm.inputs[Port] = match.id("term");
  return norm;
}

// GELU is x times a half times a gate, with the products in any order.
#define TILEWORK_GELU_RULES(gate, make)                        \
  Rule{"Mul(Mul(x, " gate "), half: const)", make},            \
      Rule{"Mul(Mul(x, half: const), " gate ")", make}, Rule { \
    "Mul(x, Mul(" gate ", half: const))", make                 \
  }

constexpr std::array kEverywhere{
    Rule{"Mul(x, Sigmoid(x))", make_silu},
    Rule{"Mul(x, gate: HardSigmoid(x))", make_hard_swish},
    Rule{"Div|Mul(Mul(x, Clip(Add(x, three: const), low: const, high: const)), six: const)",
         make_hard_swish_from_clip},
    Rule{"Mul(x, scaled: Div|Mul(Clip(Add(x, three: const), low: const, high: const), six: const))",
         make_hard_swish_from_clip},
    Rule{"Pow(x, exponent: const)", make_small_power},
    TILEWORK_GELU_RULES("Add(Erf(scaled: Div|Mul(x, root: const)), one: const)", make_gelu),
    TILEWORK_GELU_RULES(
        "Add(Tanh(Mul(Add(x, Mul(Cube(x), cubic: const)), root: const)), one: const)",
        make_gelu_tanh),
    Rule{"Div(terms: Exp(Sub(x, largest: ReduceMax(x))), sum: ReduceSum(terms))", make_softmax},
};

#undef TILEWORK_GELU_RULES

// Their results have no CUDA kernels, though their pieces have.
constexpr std::array kOnTheCpu{
    Rule{"Sub(below: Sub(x, largest: ReduceMax(x)), Log(sum: ReduceSum(Exp(below))))",
         make_softmax},
    Rule{"Div(centred: Sub(x, mean: ReduceMean(x)), "
         "Sqrt(Add(variance: ReduceMean(Mul(centred, centred)), epsilon: const)))",
         make_layer_norm},
    Rule{"Div(x, Sqrt(Add(squares: ReduceMean(Mul(x, x)), epsilon: const)))", make_rms_norm},
    Rule{"Mul(x, Reciprocal(Sqrt(Add(squares: ReduceMean(Mul(x, x)), epsilon: const))))",
         make_rms_norm},
    Rule{"Mul(norm: LayerNormalization|RMSNormalization(x, none, none), term: const)",
         with_term<1>},
    Rule{"Add(norm: LayerNormalization|RMSNormalization(x, _, none), term: const)", with_term<2>},
};

}  // namespace

void recognise_formulas(Graph& graph, bool on_gpu, Budget& budget) {
  apply_rules<kEverywhere>(graph, budget);
  remove_dead_nodes(graph);
  if (!on_gpu) apply_rules<kOnTheCpu>(graph, budget);
}

}  // namespace tilework::graph
