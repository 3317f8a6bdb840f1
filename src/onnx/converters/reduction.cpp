// Reductions, scans and orderings.
#include "onnx/node.h"

namespace tilework::onnx {
namespace {

Values reduce(Node& node) {
  Keywords changes{{"keepdims", node.integer("keepdims", 1)},
                   {"empty_means_all", node.integer("noop_with_empty_axes", 0) == 0}};
  if (!node.has("axes") && !node.optional(1)) changes.push_back({"axes", Shape()});
  return node.forward(node.op(), changes);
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
});

}  // namespace

std::span<const Converter> reduction_converters() { return kReductionRows; }

}  // namespace tilework::onnx
