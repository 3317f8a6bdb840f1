// Checks on how a model is put together, whatever its operators are.
#pragma once

#include <functional>

#include "onnx/proto.h"

namespace tilework::onnx {

// Drops the nodes and initializers that no output needs, so that they are neither read nor refused.
void prune(ModelProto& model);

// Refuses a model past the limits once its functions are inlined, without inlining them.
void check_size(const ModelProto& model, int64_t memory_limit);

// Its own, or one made from its place.
std::string name_of_node(const GraphProto& graph, size_t index);

// An order in which the nodes can run: the file's own if that is one, since it tends to keep few
// tensors alive. `is_outside` tells the names that the enclosing graphs define.
std::vector<size_t> order_nodes(const GraphProto& graph,
                                const std::function<bool(std::string_view)>& is_outside);

}  // namespace tilework::onnx
