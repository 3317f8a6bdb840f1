// Random numbers. A dynamic node gives a new key whenever it runs, and the rest follows from that.
#include <numbers>

#include "graph/control/operators.h"
#include "onnx/converters/pieces.h"

namespace tilework::onnx {
namespace {

Value new_key(Node& node) {
  const std::vector<double> seed(node.has("seed") ? 1 : 0, node.number("seed", 0));
  return node.add_dynamic(graph::kRandomKey, {}, {DataType::kI64, Shape()}, {{"seed", seed}});
}

// In [0, 1).
Value draw(Node& node, Value key, Value shape, DataType type, int stream = 0) {
  return node.add("RandomUniform", {key, shape},
                  {{"to", type == DataType::kF64 ? "float64" : "float32"}, {"stream", stream}});
}

struct Request {
  Value shape;
  DataType type;
};

Request request_of(Node& node) {
  const bool is_like = node.op().ends_with("Like");
  node.require(is_like || node.has("shape"), "the attribute shape is missing");
  const DataType type =
      type_attribute(node, "dtype", is_like ? node.type(node[0]) : DataType::kF32);
  node.require(kReals.contains(type), "the result would have type ", type, "; expected ", kReals);
  return {is_like ? node.add("Shape", {node[0]}) : list_of(node, node.integers("shape")), type};
}

Values scaled(Node& node, Value x, double factor, double shift, DataType type) {
  if (factor != 1) x = node.add("Mul", {x, factor});
  if (shift != 0) x = node.add("Add", {x, shift});
  return {node.cast(x, type)};
}

Values random_uniform(Node& node) {
  const auto [shape, type] = request_of(node);
  const double low = node.number("low", 0);
  return scaled(node, draw(node, new_key(node), shape, type), node.number("high", 1) - low, low,
                type);
}

// By Box and Muller's transform.
Values random_normal(Node& node) {
  const auto [shape, type] = request_of(node);
  const Value key = new_key(node);
  const Value log = node.add("Log", {node.add("Sub", {1, draw(node, key, shape, type)})});
  const Value angle = node.add("Mul", {draw(node, key, shape, type, 1), 2 * std::numbers::pi});
  const Value normal =
      node.add("Mul", {node.add("Sqrt", {node.add("Mul", {log, -2})}), node.add("Cos", {angle})});
  return scaled(node, normal, node.number("scale", 1), node.number("mean", 0), type);
}

Values bernoulli(Node& node) {
  const Value chances = node.widened(node[0]);
  const Value drawn = draw(node, new_key(node), node.add("Shape", {chances}), node.type(chances));
  return {node.cast(node.add("Less", {drawn, chances}),
                    type_attribute(node, "dtype", node.type(node[0])))};
}

Values multinomial(Node& node) {
  const Value chances = node.add("Softmax", {node.widened(node[0])});
  const Value bounds = node.add("CumSum", {node.cast(chances, DataType::kF64), 1});
  const Value shape = concat(
      node, {size_along(node, bounds, 0), list_of(node, {size_attribute(node, "sample_size", 1)})});
  const Value drawn = node.add("Mul", {draw(node, new_key(node), shape, DataType::kF64),
                                       slice(node, bounds, 1, Shape{-1}, Shape{INT64_MAX})});
  return {node.cast(node.add("SearchSorted", {bounds, drawn}),
                    type_attribute(node, "dtype", DataType::kI32))};
}

constexpr auto kRandomRows = std::to_array<Converter>({
    {"Bernoulli", 15, "x", "dtype seed", bernoulli},
    {"Multinomial", 7, "x", "dtype sample_size seed", multinomial},
    {"RandomNormal", 1, "", "dtype mean scale seed shape", random_normal},
    {"RandomNormalLike", 1, "x", "dtype mean scale seed", random_normal},
    {"RandomUniform", 1, "", "dtype high low seed shape", random_uniform},
    {"RandomUniformLike", 1, "x", "dtype high low seed", random_uniform},
});

}  // namespace

const Family kRandomFamily{"Random numbers", "", kBuilt<kRandomRows>};

}  // namespace tilework::onnx
