// The rules that recognise attention in two products around a Softmax, with its grouped heads and
// its rotary embeddings.
#include <cmath>

#include "graph/passes/matcher.h"
#include "graph/passes/passes.h"
#include "ops/activation.h"

namespace tilework::graph {
namespace {

// ONNX's definition guards the rows that a mask hides whole, even where the mask has none.
std::optional<Node> skip_guard(const Match& match) {
  const Value& condition = match.value("condition");
  const auto is_all_false = [](Values values) {
    return std::ranges::all_of(std::span(values[0]->data.get(), values[0]->bytes()),
                               [](std::byte each) { return each == std::byte{0}; });
  };
  if ((!condition.data && !condition.from_tape) || !match.holds(is_all_false, {"condition"}) ||
      !match.fits_into("condition", "y") || !match.fits_into("unused", "y"))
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
bool are_heads(Values values) {
  const Value &q = *values[0], &k = *values[1], &v = *values[2];
  if (!kFloats.contains(q.type)) return false;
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
  const auto are_alike = [](Values values) { return values[0]->shape == values[1]->shape; };
  if (!is_plain(match.root) || !is_plain(match.node("scores")) ||
      !match.holds(are_heads, {"q", "k", "v"}) || !match.holds(are_alike, {"weights", "scores"}))
    return std::nullopt;
  const int64_t axis = match.node("weights").attributes.integer("axis");
  if (axis != -1 && axis + 1 != std::ssize(*match.value("q").shape)) return std::nullopt;
  const bool clears_nan = match.id("zero").has_value();
  if (clears_nan && match.scalar("zero", "weights") != 0) return std::nullopt;

  Node node =
      match.make_node("Attention", {match.id("q"), match.id("k"), match.id("v"), match.id("mask"),
                                    std::nullopt, std::nullopt, match.id("bias")});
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

bool swaps_last_axes(const Node& transpose) {
  const Shape& perm = transpose.attributes.integers("perm");
  std::vector<int> axes = resolve_axes(perm, "x", static_cast<int>(perm.size()));
  if (axes.size() < 2) return false;
  std::swap(axes.rbegin()[0], axes.rbegin()[1]);
  return std::ranges::is_sorted(axes);
}

// An exporter may merge the batch and the heads while it transposes the keys.
std::optional<Node> with_plain_keys(const Match& match) {
  const auto are_same_matrices = [](Values values) {
    const Shape &k = *values[0]->shape, &turned = *values[1]->shape;
    if (k.size() < 2 || turned.size() < 2 || turned.back() != k.rbegin()[1] ||
        turned.rbegin()[1] != k.back())
      return false;
    Shape expected = k;
    std::swap(expected.rbegin()[0], expected.rbegin()[1]);
    return values[2]->shape == expected;
  };
  const Value& given = match.graph.values[match.root.inputs[1].value()];
  if (!match.root.attributes.flag("transposed_keys") || !swaps_last_axes(match.node("turned")) ||
      !match.holds(are_same_matrices,
                   std::array{&match.value("k"), &match.value("turned"), &given}))
    return std::nullopt;
  Node node = match.root;
  node.inputs[1] = match.id("k");
  node.attributes.replace("transposed_keys", 0);
  return node;
}

// [batch, groups, tokens, size] gets an axis after the groups, is repeated along it, and has it
// merged with them.
bool repeats_heads(Values values) {
  Shape shape = *values[0]->shape;
  const Shape& repeated = *values[2]->shape;
  if (shape.size() != 4 || repeated.size() != 5 || product_of(repeated) == 0) return false;
  shape.insert(shape.begin() + 2, 1);
  if (values[1]->shape != shape) return false;
  shape[2] = repeated[2];
  return repeated == shape &&
         values[3]->shape == Shape{shape[0], shape[1] * shape[2], shape[3], shape[4]};
}

std::optional<Node> with_grouped_heads(const Match& match) {
  const auto have_same_groups = [](Values values) {
    return (*values[0]->shape)[1] == (*values[1]->shape)[1];
  };
  if (match.root.attributes.flag("transposed_keys") ||
      !match.holds(repeats_heads, {"k", "k_apart", "k_repeated", "keys"}) ||
      !match.holds(repeats_heads, {"v", "v_apart", "v_repeated", "values"}) ||
      !match.holds(have_same_groups, {"k", "v"}))
    return std::nullopt;
  Node node = match.root;
  node.inputs[1] = match.id("k");
  node.inputs[2] = match.id("v");
  return node;
}

// Where a Slice of the last of four axes begins and ends, if it has no step.
std::optional<Range> last_axis_cut(const Match& match, const Node& slice) {
  std::array<int64_t, 4> given{0, 0, 0, 1};  // the start, the end, the axis and the step
  for (size_t i = 0; i < given.size(); ++i) {
    const std::optional<ValueId> id = slice.inputs[1 + i];
    if (!id) continue;
    const Value& list = match.graph.values[*id];
    if (!match.is_constant(*id) || list.tensor().elements() != 1) return std::nullopt;
    given[i] = Operand{list.tensor(), list.data.get()}.integers()[0];
  }
  if ((given[2] != 3 && given[2] != -1) || given[3] != 1) return std::nullopt;
  return Range{given[0], given[1]};
}

std::optional<Node> make_rotation(const Match& match) {
  const auto are_halves_and_tables = [](Values values) {
    const Shape &x = *values[0]->shape, &cos = *values[3]->shape;
    return x.size() == 4 && cos.size() == 4 && 2 * values[1]->shape->back() == x[3] &&
           values[2]->shape == values[1]->shape && cos[3] == x[3] && (cos[1] == 1 || cos[2] == 1) &&
           values[4]->shape == cos && broadcast_together(x, cos) == x;
  };
  const Node& joined = match.node("partners");
  const int64_t axis = joined.attributes.integer("axis");
  if (!kFloats.contains(match.value("x").type) || joined.inputs.size() != 2 ||
      (axis != 3 && axis != -1))
    return std::nullopt;
  const std::optional<Range> low = last_axis_cut(match, match.node("low")),
                             high = last_axis_cut(match, match.node("high"));
  if (!low || !high || low->begin != 0 || low->end != high->begin ||
      !match.holds(are_halves_and_tables, {"x", "low", "high", "cos", "sin"}))
    return std::nullopt;
  return match.make_node("RotaryEmbedding", {match.id("x"), match.id("cos"), match.id("sin")});
}

#define TILEWORK_WEIGHTS                                                                           \
  "weights: Softmax(Add?(Add?(scaled: Mul|Div?(scores: MatMul(q, k, none, none), factor: const), " \
  "bias), mask))"

constexpr std::array kAttentionRules{
    Rule{"Where(unused, y: Softmax(), condition)", skip_guard},
    Rule{"MatMul(Identity?(" TILEWORK_WEIGHTS "), v, none, none)", make_attention},
    Rule{"MatMul(Where(zero: const, weights, IsNaN(" TILEWORK_WEIGHTS ")), v, none, none)",
         make_attention},
    Rule{"Attention(scaled: Mul|Div(x, factor: const))", with_scaled_input<0>},
    Rule{"Attention(_, scaled: Mul|Div(x, factor: const))", with_scaled_input<1>},
    Rule{"Attention(_, turned: Transpose(k))", with_plain_keys},
    Rule{"Attention(_, Reshape(turned: Transpose(Reshape(k))))", with_plain_keys},
    Rule{"Attention(_, keys: Reshape(k_repeated: Expand(k_apart: Unsqueeze|Reshape(k))), "
         "values: Reshape(v_repeated: Expand(v_apart: Unsqueeze|Reshape(v))))",
         with_grouped_heads},
    Rule{"Add(Mul(x, cos), Mul(partners: Concat(Neg(high: Slice(x)), low: Slice(x)), sin))",
         make_rotation},
};

#undef TILEWORK_WEIGHTS

}  // namespace

void recognise_attention(Graph& graph, Budget& budget) {
  apply_rules<kAttentionRules>(graph, budget);
}

}  // namespace tilework::graph
