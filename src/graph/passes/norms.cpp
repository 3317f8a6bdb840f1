// The rules that recognise Softmax, LayerNorm and RMSNorm in the pieces that exporters write.
//
// Models from JAX reduce without keeping the axis, put it back by Reshape and Expand, and write a
// mean as a sum times a constant. Those from TensorFlow fold the mean into the bias.
#include <cmath>
#include <utility>

#include "graph/passes/matcher.h"
#include "graph/passes/passes.h"

namespace tilework::graph {
namespace {

// The axes of x that a reduction takes, if they are adjacent.
std::optional<Range> axes_of(const Match& match, const Node& reduction) {
  const Inferred& x = match.value("x").shape;
  if (!x) return std::nullopt;
  const int rank = static_cast<int>(x->size());
  if (reduction.is("GlobalAveragePool"))
    return rank > 2 ? std::optional(Range{2, rank}) : std::nullopt;
  if (!reduction.inputs[1] || !match.is_constant(*reduction.inputs[1])) return std::nullopt;
  const Value& list = match.graph.values[*reduction.inputs[1]];
  std::vector<int> axes =
      resolve_axes(Operand{list.tensor(), list.data.get()}.integers(), "x", rank);
  if (axes.empty()) return std::nullopt;
  std::ranges::sort(axes);
  const Range range{axes.front(), axes.back() + 1};
  return range.size() == std::ssize(axes) ? std::optional(range) : std::nullopt;
}

bool keeps_axes(const Node& reduction) {
  return reduction.is("GlobalAveragePool") || reduction.attributes.flag("keepdims");
}

// A reduction, and the node in which its result meets `other`, which is x or of x's rank.
struct Statistic {
  std::string_view reduction, reader, other;
};

// The axes that all the statistics reduce, if each reaches its reader with size 1 on them, and if
// a node's `axis` and `with_later_axes` can name them.
std::optional<Range> common_axes(const Match& match, std::initializer_list<Statistic> statistics) {
  std::optional<Range> common;
  for (const auto& [reduction, reader, other] : statistics) {
    const std::optional<Range> axes = axes_of(match, match.node(reduction));
    if (!axes || axes != common.value_or(*axes)) return std::nullopt;
    common = axes;
    const auto& inputs = (reader.empty() ? match.root : match.node(reader)).inputs;
    const ValueId kept = inputs[inputs[0] == match.id(other) ? 1 : 0].value();
    if (kept == match.id(reduction) && keeps_axes(match.node(reduction))) continue;
    const auto has_ones = [axes = *axes](Values values) {
      Shape shape = *values[0]->shape;
      std::fill_n(shape.begin() + axes.begin, axes.size(), 1);
      return values[1]->shape == shape;
    };
    if (!match.holds(has_ones,
                     std::array{&match.value("x"), &std::as_const(match.graph.values[kept])}))
      return std::nullopt;
  }
  const bool is_nameable =
      common->size() == 1 || common->end == std::ssize(*match.value("x").shape);
  return is_nameable ? common : std::nullopt;
}

std::optional<Node> make_mean(const Match& match) {
  const Node& sum = match.node("sum");
  const double given = match.scalar("factor", "sum");
  const double count = match.root.is("Div") ? given : 1 / given;
  if (!kFloats.contains(match.value("x").type) || !(count > 1) ||
      std::abs(count - std::round(count)) > 0x1p-23 * count)
    return std::nullopt;
  const std::optional<Range> axes = axes_of(match, sum);
  if (!axes) return std::nullopt;
  const auto has_count = [axes = *axes, count = std::round(count)](Values values) {
    const auto sizes = std::span(*values[0]->shape).subspan(axes.begin, axes.size());
    return static_cast<double>(product_of(sizes)) == count;
  };
  if (!match.holds(has_count, {"x"})) return std::nullopt;
  Node mean = sum;
  mean.op = &find_operator("ReduceMean");
  return mean;
}

std::optional<Node> softmax_over(const Match& match, std::string_view op,
                                 std::optional<Range> axes) {
  if (!axes) return std::nullopt;
  Node node = match.make_node(op, {match.id("x")});
  node.attributes.replace("axis", axes->begin);
  node.attributes.replace("with_later_axes", axes->size() > 1 ? 1 : 0);
  return node;
}

std::optional<Node> make_softmax(const Match& match) {
  if (match.id("lowest") && match.scalar("lowest", "largest") != -HUGE_VAL) return std::nullopt;
  return softmax_over(match, "Softmax",
                      common_axes(match, {{"largest", "below", "x"}, {"sum", "", "terms"}}));
}

std::optional<Node> make_log_softmax(const Match& match) {
  if (!keeps_axes(match.node("sum")) ||
      axes_of(match, match.node("sum")) != axes_of(match, match.node("largest")))
    return std::nullopt;
  return softmax_over(match, "LogSoftmax", common_axes(match, {{"largest", "below", "x"}}));
}

std::optional<Node> norm_over(const Match& match, std::string_view op, std::optional<Range> axes) {
  const double epsilon = match.scalar("epsilon", "x");
  if (!axes || !kFloats.contains(match.value("x").type) || !(epsilon >= 0)) return std::nullopt;
  for (const std::string_view term : {"scale", "bias"}) {
    if (match.id(term) && !match.fits_into(term, "x")) return std::nullopt;
  }
  Node node = match.make_node(op, {match.id("x"), match.id("scale"), match.id("bias")});
  node.attributes.replace("axis", axes->begin);
  node.attributes.replace("with_later_axes", axes->end == std::ssize(*match.value("x").shape));
  node.attributes.replace("epsilon", epsilon);
  return node;
}

constexpr Statistic kMean{"mean", "centred", "x"}, kSquares{"squares", "shifted", "epsilon"};

std::optional<Node> make_layer_norm(const Match& match) {
  return norm_over(match, "LayerNormalization", common_axes(match, {kMean, kSquares}));
}

// The variance is the mean square less the squared mean, and at least 0.
std::optional<Node> make_layer_norm_in_one_pass(const Match& match) {
  if ((match.id("zero") && match.scalar("zero", "squares") != 0) ||
      keeps_axes(match.node("mean")) != keeps_axes(match.node("squares")))
    return std::nullopt;
  return make_layer_norm(match);
}

// x times a factor, plus the bias less the mean times that factor.
std::optional<Node> make_folded_layer_norm(const Match& match) {
  return keeps_axes(match.node("mean")) ? make_layer_norm(match) : std::nullopt;
}

std::optional<Node> make_rms_norm(const Match& match) {
  return norm_over(match, "RMSNormalization", common_axes(match, {kSquares}));
}

std::optional<Node> make_reciprocal(const Match& match) {
  if (!kFloats.contains(match.value("x").type) || match.scalar("one", "x") != 1)
    return std::nullopt;
  return match.make_node("Reciprocal", {match.id("x")});
}

// A norm computes in f32 whatever its input's type, and rounds once.
std::optional<Node> without_casts(const Match& match) {
  const DataType type = match.value("x").type;
  if (!kFloats.contains(type) || match.value("norm").type != DataType::kF32 ||
      match.value("y").type != type)
    return std::nullopt;
  Node norm = match.node("norm");
  norm.inputs[0] = match.id("x");
  return norm;
}

// As the norm's scale or bias.
template <size_t Port>
std::optional<Node> with_term(const Match& match) {
  if (!match.fits_into("term", "x")) return std::nullopt;
  Node norm = match.node("norm");
  norm.inputs[Port] = match.id("term");
  return norm;
}

// clang-format off
#define TILEWORK_KEPT(reduced) "Expand?(Reshape|Unsqueeze?(" reduced "))"
#define TILEWORK_MEAN(name, of) name ": ReduceMean|GlobalAveragePool(" of ")"
#define TILEWORK_CENTRED "centred: Sub(x, " TILEWORK_KEPT(TILEWORK_MEAN("mean", "x")) ")"
#define TILEWORK_DEVIATION(variance) "Sqrt(shifted: Add(" TILEWORK_KEPT(variance) ", epsilon: const))"
#define TILEWORK_ROOT_MEAN_SQUARE(x) TILEWORK_DEVIATION(TILEWORK_MEAN("squares", "Mul(" x ", " x ")"))
#define TILEWORK_ONE_PASS_DEVIATION \
  TILEWORK_DEVIATION("Max?(zero: const, Sub(" TILEWORK_MEAN("squares", "Mul(x, x)") ", Mul(mean, mean)))")

// A quotient, or a product with the reciprocal, which may have the scale in it.
#define TILEWORK_NORM_RULES(values, deviation, make) \
  Rule{"Div(" values ", " deviation ")", make},      \
      Rule { "Mul(" values ", Mul?(Reciprocal(" deviation "), scale: const))", make }

constexpr std::array kNormsEverywhere{
    Rule{"Div(terms: Exp(below: Sub(x, " TILEWORK_KEPT(
             "Max?(lowest: const, largest: ReduceMax(x))") ")), " TILEWORK_KEPT("sum: ReduceSum(terms)") ")",
         make_softmax},
};

// Their results have no CUDA kernels, though their pieces have.
constexpr std::array kNormsOnTheCpu{
    Rule{"Sub(below: Sub(x, largest: ReduceMax(x)), Log(sum: ReduceSum(Exp(below))))",
         make_log_softmax},
    // These two numbers are not `const`, since one from the tape is likely to change with each run.
    Rule{"Mul|Div(sum: ReduceSum(x), factor)", make_mean},
    Rule{"Div(one, x)", make_reciprocal},
    TILEWORK_NORM_RULES(TILEWORK_CENTRED, TILEWORK_ROOT_MEAN_SQUARE("centred"), make_layer_norm),
    TILEWORK_NORM_RULES(TILEWORK_CENTRED, TILEWORK_ONE_PASS_DEVIATION, make_layer_norm_in_one_pass),
    TILEWORK_NORM_RULES("x", TILEWORK_ROOT_MEAN_SQUARE("x"), make_rms_norm),
    Rule{"Add(Mul(x, factor: Mul(Reciprocal(" TILEWORK_DEVIATION(TILEWORK_MEAN(
             "squares", "Mul(" TILEWORK_CENTRED ", centred)")) "), scale: const)), "
         "Sub(bias: const, Mul(mean, factor)))",
         make_folded_layer_norm},
    Rule{"y: Cast(norm: LayerNormalization|RMSNormalization(Cast(x)))", without_casts},
    Rule{"Mul(norm: LayerNormalization|RMSNormalization(x, none, none), term: const)", with_term<1>},
    Rule{"Add(norm: LayerNormalization|RMSNormalization(x, _, none), term: const)", with_term<2>},
};

// clang-format on
#undef TILEWORK_NORM_RULES
#undef TILEWORK_ONE_PASS_DEVIATION
#undef TILEWORK_ROOT_MEAN_SQUARE
#undef TILEWORK_DEVIATION
#undef TILEWORK_CENTRED
#undef TILEWORK_MEAN
#undef TILEWORK_KEPT

}  // namespace

void recognise_norms(Graph& graph, bool on_gpu, Budget& budget) {
  apply_rules<kNormsEverywhere>(graph, budget);
  remove_dead_nodes(graph);
  if (!on_gpu) apply_rules<kNormsOnTheCpu>(graph, budget);
}

}  // namespace tilework::graph
