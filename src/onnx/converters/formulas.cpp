// Operators that are short formulas of others, and in which no model spends its time.
#include "onnx/converters/pieces.h"

namespace tilework::onnx {
namespace {

Values hardmax(Node& node) {
  const bool is_old = node.opset() < 13;
  const int64_t given = node.integer("axis", is_old ? 1 : -1), axis = is_old ? 1 : given;
  const Value x = is_old ? node.add("Flatten", {node[0]}, {{"axis", given}}) : node[0];
  const Value first = node.add("ArgMax", {x}, {{"axis", axis}});
  const Value is_first =
      node.add("Equal", {along_axis(node, positions_along(node, x, axis), x, axis), first});
  return {reshape(node, node.cast(is_first, node.type(x)), node.add("Shape", {node[0]}))};
}

Values mean_variance_norm(Node& node) {
  const Shape axes = node.has("axes") ? node.integers("axes") : Shape{0, 2, 3};
  const Value x = node.widened(node[0]), near = node.add("Sub", {x, mean_over(node, x, axes)});
  const Value deviation = node.add("Sub", {near, mean_over(node, near, axes)});
  const Value spread =
      node.add("Sqrt", {mean_over(node, node.add("Mul", {deviation, deviation}), axes)});
  const Value y =
      node.add("Div", {deviation, node.add("Add", {spread, node.number("epsilon", 1e-9)})});
  return {node.cast(y, node.type(node[0]))};
}

Values eye_like(Node& node) {
  const Value rows = node.add("Unsqueeze", {positions_along(node, node[0], 0), Shape{1}});
  const Value diagonals = node.add("Sub", {positions_along(node, node[0], 1), rows});
  const Value ones = reshape(node, node.add("Equal", {diagonals, node.integer("k", 0)}),
                             node.add("Shape", {node[0]}));
  return {node.cast(ones, type_attribute(node, "dtype", node.type(node[0])))};
}

Values reverse_sequence(Node& node) {
  const int64_t time_axis = node.integer("time_axis", 0),
                batch_axis = node.integer("batch_axis", 1);
  node.require(time_axis != batch_axis, "time_axis and batch_axis are equal");
  const Value x = node[0], grid = node.add("Shape", {x}, {{"end", 2}});
  const auto along = [&](Value list, int64_t axis) {
    return node.add("Unsqueeze", {list, Shape{1 - axis}});
  };
  const Value lengths = along(
      reshape(node, without_negatives(node, node[1]), size_along(node, x, batch_axis)), batch_axis);
  const Value steps = along(positions_along(node, x, time_axis), time_axis);
  Values coordinates(2, along(positions_along(node, x, batch_axis), batch_axis));
  coordinates[time_axis] =
      node.add("Where", {node.add("Sub", {node.add("Sub", {lengths, 1}), steps}), steps,
                         node.add("Less", {steps, lengths})});
  for (Value& each : coordinates)
    each = node.add("Unsqueeze", {node.add("Expand", {each, grid}), Shape{2}});
  return {node.add("GatherND", {x, concat(node, coordinates, 2)})};
}

Values center_crop_pad(Node& node) {
  const Value axes = node.has("axes") ? list_of(node, node.integers("axes"))
                                      : node.add("Range", {0, node.rank_of(node[0]), 1});
  const Value growth = node.add("Sub", {node.cast(node[1], DataType::kI64),
                                        node.add("Gather", {node.add("Shape", {node[0]}), axes})});
  const Value before = node.add("Div", {growth, 2});
  return {node.add("Pad",
                   {node[0], concat(node, {before, node.add("Sub", {growth, before})}), {}, axes})};
}

// Each column of theta but the last multiplies a coordinate, the innermost first.
Values affine_grid(Node& node) {
  const Inferred sizes = node.about(node[1]).shape;
  const int64_t axes =
      sizes && sizes->size() == 1 && (*sizes)[0] != kUnknown
          ? (*sizes)[0] - 2
          : known_shape(node, node[0], "theta").rbegin()[node.rank(node[0]) == 3 ? 1 : 0];
  node.require(axes == 2 || axes == 3, "there are ", axes, " spatial axes; expected 2 or 3");
  const Value theta =
      node.add("Unsqueeze", {node.widened(node[0]), axes == 2 ? Shape{1, 2} : Shape{1, 2, 3}});
  const auto column = [&](int64_t index) {
    return node.add("Gather", {theta, index}, {{"axis", -1}});
  };
  Value grid = column(axes);
  for (int64_t i = 0; i < axes; ++i) {
    const Value size = node.cast(node.add("Gather", {node[1], -1 - i}), node.type(theta)),
                last = node.add("Sub", {size, 1});
    const Value twice = node.add("Mul", {node.add("Range", {0, size, 1}), 2});
    const Value places =
        node.integer("align_corners", 0) != 0
            ? node.add("Sub", {node.add("Div", {twice, node.add("Max", {last, 1})}), 1})
            : node.add("Div", {node.add("Sub", {twice, last}), size});
    grid = node.add("Add",
                    {grid, node.add("Mul", {along_axis(node, places, theta, -2 - i), column(i)})});
  }
  return {node.cast(grid, node.type(node[0]))};
}

Value loss_of(Node& node, Value logs) {
  Value targets = node.cast(node[1], DataType::kI64);
  const Value ignored = node.has("ignore_index")
                            ? node.add("Equal", {targets, node.integer("ignore_index")})
                            : node.scalar(DataType::kBool, 0);
  const auto unless_ignored = [&](Value x) { return node.add("Where", {0, x, ignored}); };
  targets = unless_ignored(targets);
  const Value picked =
      node.add("GatherElements", {logs, node.add("Unsqueeze", {targets, Shape{1}})}, {{"axis", 1}});
  const Value weights =
      node.optional(2) ? node.add("Gather", {node.widened(node[2]), targets})
                       : filled_like(node, targets, node.scalar(wide_type(node.type(logs)), 1));
  Value loss = unless_ignored(node.add(
      "Mul", {node.add("Neg", {node.widened(node.add("Squeeze", {picked, Shape{1}}))}), weights}));
  const std::string_view reduction = node.string("reduction", "mean");
  const auto total = [&](Value x) {
    return node.add("ReduceSum", {x, Shape()}, {{"empty_means_all", 1}});
  };
  if (reduction != "none") loss = total(loss);
  if (reduction == "mean") loss = node.add("Div", {loss, total(unless_ignored(weights))});
  return node.cast(loss, node.type(node[0]));
}

Values likelihood_loss(Node& node) { return {loss_of(node, node[0])}; }

Values cross_entropy_loss(Node& node) {
  const Value logs = node.add("LogSoftmax", {node.widened(node[0])}, {{"axis", 1}});
  return {loss_of(node, logs), node.cast(logs, node.type(node[0]))};
}

constexpr auto kFormulaRows = std::to_array<Converter>({
    {"AffineGrid", 20, "theta size", "align_corners", affine_grid},
    {"CenterCropPad", 18, "x shape", "axes", center_crop_pad},
    {"EyeLike", 9, "x", "dtype k", eye_like},
    {"Hardmax", 1, "x", "axis", hardmax},
    {"MeanVarianceNormalization", 9, "x", "axes epsilon@29-", mean_variance_norm},
    {"NegativeLogLikelihoodLoss", 12, "x targets weights", "ignore_index reduction[none,sum,mean]",
     likelihood_loss},
    {"ReverseSequence", 10, "x lengths", "batch_axis[0,1] time_axis[0,1]", reverse_sequence},
    {"SoftmaxCrossEntropyLoss", 12, "x targets weights", "ignore_index reduction[none,sum,mean]",
     cross_entropy_loss, "loss logs"},
});

}  // namespace

const Family kFormulaFamily{"Formulas", "", kBuilt<kFormulaRows>};

}  // namespace tilework::onnx
