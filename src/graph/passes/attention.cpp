// The rules that recognise attention in two products around a Softmax.
#include <cmath>

#include "graph/passes/matcher.h"
#include "graph/passes/passes.h"
#include "ops/activation.h"

namespace tilework::graph {
namespace {

// ONNX's definition guards the rows that a mask hides whole, even where the mask has none.
std::optional<Node> skip_guard(const Match& match) {
  const Value& condition = match.value("condition");
  const bool never_holds = std::ranges::all_of(std::span(condition.data.get(), condition.bytes()),
                                               [](std::byte each) { return each == std::byte{0}; });
  if (!never_holds || !match.fits_into("condition", "y") || !match.fits_into("unused", "y"))
    return std::nullopt;
  return match.make_node("Identity", {match.id("y")});
}

// Multiplies the node's scale by what the Mul or Div named "scaled" does to `operand`.
std::optional<Node> with_factor(const Match& match, Node node, std::string_view operand) {
  const double factor = match.scalar("factor", operand),
               before = node.attributes.floats<1>("scale")[0];
  const double scale = match.node("scaled").is("Div") ? before / factor : before * factor;
  if (!std::isnormal(static_cast<float>(scale))) return std::nullopt;
  node.attributes.replace("scale", std::vector{scale});
  return node;
}

// Attention broadcasts less than MatMul does, and differs from it where there are no keys.
bool are_heads(const Value& q, const Value& k, const Value& v) {
  if (!kFloats.contains(q.type) || !q.known() || !k.known() || !v.known()) return false;
  const size_t rank = q.shape->size();
  if (rank < 2 || rank >= kMaxRank || k.shape->size() != rank || v.shape->size() != rank)
    return false;
  for (size_t axis = 0; axis + 2 < rank; ++axis) {
    const int64_t size = (*k.shape)[axis];
    if (size != (*v.shape)[axis] || (size != 1 && size != (*q.shape)[axis])) return false;
  }
  return k.bytes() > 0;
}

std::optional<Node> make_attention(const Match& match) {
  const auto is_plain = [](const Node& product) {
    return read_activation(product.attributes).is_identity();
  };
  if (!are_heads(match.value("q"), match.value("k"), match.value("v")) || !is_plain(match.root) ||
      !is_plain(match.node("scores")) ||
      match.value("weights").shape != match.value("scores").shape)
    return std::nullopt;
  const int64_t axis = match.node("weights").attributes.integer("axis");
  if (axis != -1 && axis + 1 != std::ssize(*match.value("q").shape)) return std::nullopt;
  const bool clears_nan = match.id("zero").has_value();
  if (clears_nan && match.scalar("zero", "weights") != 0) return std::nullopt;

  Node node =
      match.make_node("Attention", {match.id("q"), match.id("k"), match.id("v"), match.id("mask")});
  node.attributes.replace("scale", std::vector{1.0});
  node.attributes.replace("transposed_keys", 1);
  node.attributes.replace("zero_rows", clears_nan ? "if_nan" : "never");
  return match.id("factor") ? with_factor(match, std::move(node), "scores") : node;
}

template <size_t Port>
std::optional<Node> with_scaled_input(const Match& match) {
  if (match.root.attributes.numbers("scale").empty()) return std::nullopt;
  Node node = match.root;
  node.inputs[Port] = match.id("x");
  return with_factor(match, std::move(node), "x");
}

#define TILEWORK_WEIGHTS                                                                      \
  "weights: Softmax(Add?(scaled: Mul|Div?(scores: MatMul(q, k, none, none), factor: const), " \
  "mask))"

constexpr std::array kAttentionRules{
    Rule{"Where(unused, y: Softmax(), condition: const)", skip_guard},
    Rule{"MatMul(Identity?(" TILEWORK_WEIGHTS "), v, none, none)", make_attention},
    Rule{"MatMul(Where(zero: const, weights, IsNaN(" TILEWORK_WEIGHTS ")), v, none, none)",
         make_attention},
    Rule{"Attention(scaled: Mul|Div(x, factor: const))", with_scaled_input<0>},
    Rule{"Attention(_, scaled: Mul|Div(x, factor: const))", with_scaled_input<1>},
};

#undef TILEWORK_WEIGHTS

}  // namespace

void recognise_attention(Graph& graph, Budget& budget) {
  apply_rules<kAttentionRules>(graph, budget);
}

}  // namespace tilework::graph
