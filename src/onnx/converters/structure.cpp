// Constants, and operators that pass their input on.
#include "onnx/node.h"

namespace tilework::onnx {
namespace {

using Type = AttributeProto::Type;

Values constant(Node& node) {
  node.require(node.attributes().size() == 1, "there are ", node.attributes().size(),
               " values; expected one");
  const std::string_view name = node.attributes().begin()->first;
  if (name.ends_with("value"))
    return {node.surroundings.constant(*node.find(name, Type::kTensor)->tensor)};
  const bool is_list = name.ends_with('s');
  const auto shape = [&](const auto& values) {
    return is_list ? Shape{std::ssize(values)} : Shape();
  };
  if (name.starts_with("value_int")) {
    const Shape& values = node.find(name, is_list ? Type::kInts : Type::kInt)->ints;
    return {node.constant(DataType::kI64, shape(values), values.data())};
  }
  const std::vector<double>& given =
      node.find(name, is_list ? Type::kFloats : Type::kFloat)->floats;
  const std::vector<float> values(given.begin(), given.end());
  return {node.constant(DataType::kF32, shape(values), values.data())};
}

Values constant_of_shape(Node& node) {
  const AttributeProto* value = node.find("value", Type::kTensor);
  if (value == nullptr) return node.forward("ConstantOfShape", {{"value", 0.0}});
  const Value given = node.surroundings.constant(*value->tensor);
  Values results =
      node.forward("ConstantOfShape", {{"value", node.add("Reshape", {given, Shape()})}});
  results[0].narrow = given.narrow;
  return results;
}

Values identity(Node& node) { return {node[0]}; }

Values dropout(Node& node) {
  if (node.optional(2)) {
    const graph::Value training = node.about(node[2]);
    if (!training.data || training.bytes() != 1 || *training.data != std::byte{0})
      throw Unsupported("Dropout that may be training");
  }
  if (!node.wants(1)) return {node[0]};
  constexpr bool kTrue = true;
  const Value kept = node.cast(node.constant(DataType::kBool, {}, &kTrue),
                               node.opset() >= 10 ? DataType::kBool : node.type(node[0]));
  return {node[0], node.add("ConstantOfShape", {node.add("Shape", {node[0]}), kept})};
}

constexpr auto kStructureRows = std::to_array<Converter>({
    {"Constant", 1, "",
     "value sparse_value@11- value_float@12- value_floats@12- value_int@12- value_ints@12-",
     constant},
    {"ConstantOfShape", 9, "shape", "value", constant_of_shape},
    {"Dropout", 1, "x ratio@12- training@12-", "is_test[1]@-6 ratio@-11 seed@12-", dropout,
     "y mask"},
    Converter{"Identity", 1, "x", "", identity}.taking(Takes::kAnything),
});

}  // namespace

const Family kStructureFamily{"Constants and copies", "", kBuilt<kStructureRows>};

}  // namespace tilework::onnx
