#include "onnx/converters/pieces.h"

#include "onnx/tensors.h"

namespace tilework::onnx {

Value list_of(Node& node, const Shape& values) {
  return node.constant(DataType::kI64, {std::ssize(values)}, values.data());
}

Value concat(Node& node, Values parts, int64_t axis) {
  return node.add("Concat", {std::move(parts)}, {{"axis", axis}});
}

Value slice(Node& node, Value x, int64_t axis, Term begin, Term end) {
  return node.add("Slice", {x, std::move(begin), std::move(end), Shape{axis}});
}

Value transpose(Node& node, Value x, Shape order) {
  return node.add("Transpose", {x}, {{"perm", std::move(order)}});
}

Value reshape(Node& node, Value x, Term shape) {
  return node.add("Reshape", {x, std::move(shape)}, {{"allow_zero", 1}});
}

Value size_along(Node& node, Value x, int64_t axis) {
  return node.add("Gather", {node.add("Shape", {x}), Shape{axis}});
}

Value positions_along(Node& node, Value x, int64_t axis) {
  return node.add("Range", {0, node.add("Gather", {node.add("Shape", {x}), axis}), 1});
}

Value along_axis(Node& node, Value list, Value x, int64_t axis) {
  node.require(axis >= -kMaxRank && axis < kMaxRank, "axis is ", axis,
               "; expected one of the input's");
  const std::optional<int64_t> rank = axis < 0 ? 0 : node.rank(x);
  const Value later =
      rank ? list_of(node, {*rank - 1 - axis})
           : node.add("Sub", {node.add("Shape", {node.add("Shape", {x})}), axis + 1});
  const Value shape = concat(node, {list_of(node, {-1}), node.add("ConstantOfShape", {later, 1})});
  return node.add("Reshape", {list, shape});
}

Value filled_like(Node& node, Value x, Value scalar) {
  return node.add("Expand", {scalar, node.add("Shape", {x})});
}

Value mean_over(Node& node, Value x, Term axes) {
  return node.add("ReduceMean", {x, std::move(axes)}, {{"keepdims", 1}, {"empty_means_all", 1}});
}

Value without_negatives(Node& node, Value indices) {
  const Value wide = node.cast(indices, DataType::kI64);
  return node.add("Where", {kSizeLimit, wide, node.add("Less", {wide, 0})});
}

DataType type_attribute(const Node& node, std::string_view name, DataType otherwise) {
  return node.has(name) ? data_type_of(node.integer(name)) : otherwise;
}

int64_t size_attribute(const Node& node, std::string_view name, std::optional<int64_t> otherwise) {
  const int64_t size = node.integer(name, otherwise);
  node.require(size > 0 && size <= INT32_MAX, name, " is ", size, "; expected a positive size");
  return size;
}

Shape known_shape(const Node& node, Value x, std::string_view name) {
  const graph::Value about = node.about(x);
  if (!about.known()) throw Unsupported(node.op(), " whose ", name, " has an open shape");
  return *about.shape;
}

int64_t known_rank(const Node& node, Value x, std::string_view name) {
  const std::optional<int64_t> rank = node.rank(x);
  if (!rank) throw Unsupported(node.op(), " whose ", name, " has an open rank");
  return *rank;
}

}  // namespace tilework::onnx
