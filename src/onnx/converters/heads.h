// Between heads that lie side by side in the last axis, and heads with an axis of their own.
#pragma once

#include "onnx/node.h"

namespace tilework::onnx {

// From [batch, tokens, heads * size] to [batch, heads, tokens, size], by that attribute. A tensor
// of another rank is left as it is.
Value split_heads(Node& node, Value x, std::string_view heads);

// Back to the form of the node's first input.
Value join_heads(Node& node, Value y, std::string_view heads);

// Attention as com.microsoft's operators have it, by the node's attributes. It gives the result,
// and the keys and values with their past.
Values attend(Node& node, Values qkv, const Values& past, Input padding, Input score_bias);

// The same where q, k and v lie side by side, and the past and the present stack keys and values.
Values attend_packed(Node& node, Value projections, Input past, Input padding, Input score_bias);

Value swap_tokens_and_heads(Node& node, Value x);

}  // namespace tilework::onnx
