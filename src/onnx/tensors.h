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

// Of a narrow type: bytes in its shape, or with fewer than 8 bits a list of them, as they are
// packed.
graph::Value read_narrow(const TensorProto& tensor, const Source& source);

}  // namespace tilework::onnx
