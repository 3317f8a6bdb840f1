// Between heads that lie side by side in the last axis, and heads with an axis of their own.
#pragma once

#include "onnx/node.h"

namespace tilework::onnx {

// From [batch, tokens, heads * size] to [batch, heads, tokens, size], by that attribute. A tensor
// of another rank is left as it is.
Value split_heads(Node& node, Value x, std::string_view heads);

// Back to the form of the node's first input.
Value join_heads(Node& node, Value y, std::string_view heads);

Value swap_tokens_and_heads(Node& node, Value x);

}  // namespace tilework::onnx
