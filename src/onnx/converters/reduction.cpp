// Reductions, scans and orderings.
#include "onnx/converters/pieces.h"

namespace tilework::onnx {
namespace {

Values reduce(Node& node) {
  Keywords changes{{"keepdims", node.integer("keepdims", 1)},
                   {"empty_means_all", node.integer("noop_with_empty_axes", 0) == 0}};
  if (!node.has("axes") && !node.optional(1)) changes.push_back({"axes", Shape()});
  return node.forward(node.op(), changes);
}

Values log_cum_sum_exp(Node& node) {
  return {node.add("LogCumSumExp", {node[0], node.integer("axis", 0)})};
}

Values unique(Node& node) {
  const int64_t axis = node.integer("axis", 0);
  const Value x = node.has("axis") ? node[0] : node.add("Flatten", {node[0]}, {{"axis", 0}});
  const int64_t along = node.has("axis") ? axis : 1;
  // As [before, along, after], and then with the middle axis first.
  const Value before = size_along(node, node.add("Flatten", {x}, {{"axis", along}}), 0);
  const Value later = node.add("Shape", {x}, {{"start", along == -1 ? kMaxRank : along + 1}});
  const Value after = node.add("ReduceProd", {later, Shape{0}}, {{"keepdims", 1}});
  const Value cube =
      node.add("Reshape", {x, concat(node, {before, size_along(node, x, along), after})},
               {{"allow_zero", 1}});
  const Value rows = node.add("Flatten", {transpose(node, cube, {1, 0, 2})});
  const Values found =
      node.add_node("UniqueRows", {{"x", rows}, {"sorted", node.integer("sorted", 1)}});
  const Value firsts = slice(node, found[1], 0, Shape{0}, found[0]);
  const Value y = node.add("Gather", {x, firsts}, {{"axis", along}});
  return {node.has("axis") ? y : node.add("Squeeze", {y, Shape{0}}), firsts, found[2],
          slice(node, found[3], 0, Shape{0}, found[0])};
}

constexpr Converter reduction(std::string_view op) {
  return {op, 1, "src axes@18-", "keepdims axes@-17 -noop_with_empty_axes@18-", reduce};
}

constexpr auto kReductionRows = std::to_array<Converter>({
    {"ArgMax", 1, "x", "axis keepdims select_last_index@12-"},
    {"ArgMin", 1, "x", "axis keepdims select_last_index@12-"},
    {"CumProd", 26, "x axis", "exclusive reverse"},
    {"CumSum", 11, "x axis", "exclusive reverse"},
    {"GlobalAveragePool", 1, "x"},
    {"GlobalMaxPool", 1, "x"},
    {"LogCumSumExp", 29, "x", "axis", log_cum_sum_exp},
    reduction("ReduceL1"),
    reduction("ReduceL2"),
    reduction("ReduceLogSum"),
    reduction("ReduceLogSumExp"),
    reduction("ReduceMax"),
    reduction("ReduceMean"),
    reduction("ReduceMin"),
    reduction("ReduceProd"),
    {"ReduceSum", 1, "src axes@13-", "keepdims axes@-12 -noop_with_empty_axes@13-", reduce},
    reduction("ReduceSumSquare"),
    {"TopK", 1, "x k@10-", "axis k@-9 largest@11- -sorted@11-", forward, "values indices"},
    {"Unique", 11, "x", "axis sorted", unique, "y firsts inverse counts"},
});

}  // namespace

const Family kReductionFamily{"Reduction and order", "", kBuilt<kReductionRows>};

}  // namespace tilework::onnx
