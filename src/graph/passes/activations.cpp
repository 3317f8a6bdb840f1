// The rules that recognise an activation in the pieces that exporters write it as.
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

std::optional<Node> make_silu(const Match& match) {
  return match.make_node("Silu", {match.id("x")});
}

std::optional<Node> make_swiglu(const Match& match) {
  if (!kFloats.contains(match.value("x").type)) return std::nullopt;
  return match.make_node("SwiGLU", {match.id("x"), match.id("gate")});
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

std::optional<Node> make_snake(const Match& match) {
  if (match.value("x").type != DataType::kF32) return std::nullopt;
  return match.make_node("Snake", {match.id("x"), match.id("frequency"), match.id("gain")});
}

// GELU is x times a half times a gate, with the products in any order.
#define TILEWORK_GELU_RULES(gate, make)                        \
  Rule{"Mul(Mul(x, " gate "), half: const)", make},            \
      Rule{"Mul(Mul(x, half: const), " gate ")", make}, Rule { \
    "Mul(x, Mul(" gate ", half: const))", make                 \
  }

constexpr std::array kActivationRules{
    Rule{"Mul(x, Sigmoid(x))", make_silu},
    Rule{"Mul(x, Silu(gate))", make_swiglu},
    Rule{"Mul(x, gate: HardSigmoid(x))", make_hard_swish},
    Rule{"Div|Mul(Mul(x, Clip(Add(x, three: const), low: const, high: const)), six: const)",
         make_hard_swish_from_clip},
    Rule{"Mul(x, scaled: Div|Mul(Clip(Add(x, three: const), low: const, high: const), six: const))",
         make_hard_swish_from_clip},
    Rule{"Pow(x, exponent: const)", make_small_power},
    Rule{"Add(x, Mul(gain, Mul(wave: Sin(Mul(frequency, x)), wave)))", make_snake},
    TILEWORK_GELU_RULES("Add(Erf(scaled: Div|Mul(x, root: const)), one: const)", make_gelu),
    TILEWORK_GELU_RULES(
        "Add(Tanh(Mul(Add(x, Mul(Cube(x), cubic: const)), root: const)), one: const)",
        make_gelu_tanh),
    TILEWORK_GELU_RULES(
        "Add(Tanh(Mul(Add(x, Mul(x, Mul(x, Mul(x, cubic: const)))), root: const)), one: const)",
        make_gelu_tanh),
};

#undef TILEWORK_GELU_RULES

}  // namespace

void recognise_activations(Graph& graph, Budget& budget) {
  apply_rules<kActivationRules>(graph, budget);
}

}  // namespace tilework::graph
