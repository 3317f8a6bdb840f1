// ONNX's element types and tensors as a graph's.
#pragma once

#include "graph/graph.h"
#include "onnx/proto.h"
#include "onnx/source.h"

namespace tilework::onnx {

// Throws Unsupported for a type that we lack.
DataType data_type_of(int64_t onnx_type);

// Checks its shape. A tensor of a type that we lack takes none, as it is never read.
int64_t bytes_of(const TensorProto& tensor);

graph::Value read_tensor(const TensorProto& tensor, const Source& source);

inline constexpr int64_t kUint4 = 21, kInt4 = 22;
inline bool has_4_bits(const TensorProto& tensor) {
  return (tensor.type == kUint4 || tensor.type == kInt4) && !tensor.values;
}

// As a list of bytes, two values to each.
graph::Value read_4_bits(const TensorProto& tensor, const Source& source);

}  // namespace tilework::onnx
