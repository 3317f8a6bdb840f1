// Hands some of ONNX Runtime's nodes to Tilework as an ONNX model, so that one reader and one table
// of converters serve both. Large weights stay outside its bytes, and are copied only once.
#pragma once

#include <set>

#include "api.h"

namespace provider {

using Names = std::set<std::string, std::less<>>;

struct Part {
  const OrtGraph* graph;  // that it is in
  Nodes nodes;
  Values inputs, outputs;
};

using Graph = std::unique_ptr<infiniopGraph, infiniopStatus_t (*)(infiniopGraph_t)>;

// ONNX Runtime has `enforced` the sizes of the model's inputs; any others may be an exporter's
// guess. Without its weights, the graph only shows that Tilework supports the part.
Graph load(const Part& part, const Names& enforced, bool with_weights);

// In the order of the file, which tends to keep few tensors alive.
Nodes nodes_of(const OrtGraph* graph);

// Whether a value can pass between ONNX Runtime and Tilework: a tensor of whole bytes.
bool can_cross(const OrtValueInfo* value);

}  // namespace provider
