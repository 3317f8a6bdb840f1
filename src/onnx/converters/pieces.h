// What converters that expand an operator into others have in common.
#pragma once

#include "onnx/node.h"

namespace tilework::onnx {

Value list_of(Node& node, const Shape& values);
Value concat(Node& node, Values parts, int64_t axis = 0);
Value slice(Node& node, Value x, int64_t axis, Term begin, Term end);
Value transpose(Node& node, Value x, Shape order);

// To exactly that shape, in which 0 is a size.
Value reshape(Node& node, Value x, Term shape);

Value size_along(Node& node, Value x, int64_t axis);  // as a list of one
Value positions_along(Node& node, Value x, int64_t axis);

// A list, or a scalar, in the shape that broadcasts along that axis of x.
Value along_axis(Node& node, Value list, Value x, int64_t axis);

Value filled_like(Node& node, Value x, Value scalar);
Value mean_over(Node& node, Value x, Term axes);  // which keeps them

// Indices that are not to count from the end: a negative one goes out of range.
Value without_negatives(Node& node, Value indices);

// The attribute that names the type of a result.
DataType type_attribute(const Node& node, std::string_view name, DataType otherwise);

int64_t size_attribute(const Node& node, std::string_view name,
                       std::optional<int64_t> otherwise = {});
Shape known_shape(const Node& node, Value x, std::string_view name);
int64_t known_rank(const Node& node, Value x, std::string_view name);

}  // namespace tilework::onnx
