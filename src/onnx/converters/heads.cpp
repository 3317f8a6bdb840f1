#include "onnx/converters/heads.h"

namespace tilework::onnx {
namespace {

// `change(x)` where `model` is [batch, tokens, heads * size], which only a run may tell; else x.
Value where_packed(Node& node, Value model, std::string_view heads, Value x,
                   const std::function<Value()>& change) {
  if (const auto rank = node.rank(model)) return *rank == 3 ? change() : x;
  if (node.integer(heads, 0) == 0) return x;
  return node.choose(
      node.add("Equal", {node.rank_of(model), 3}), [&] { return Values{change()}; },
      [&] { return Values{x}; })[0];
}

}  // namespace

Value swap_tokens_and_heads(Node& node, Value x) {
  return node.add("Transpose", {x}, {{"perm", Shape{0, 2, 1, 3}}});
}

Value split_heads(Node& node, Value x, std::string_view heads) {
  return where_packed(node, x, heads, x, [&] {
    const int64_t count = node.integer(heads);
    node.require(count > 0, heads, " is ", count, "; expected at least 1");
    return swap_tokens_and_heads(node, node.add("Reshape", {x, Shape{0, 0, count, -1}}));
  });
}

Value join_heads(Node& node, Value y, std::string_view heads) {
  return where_packed(node, node[0], heads, y, [&] {
    return node.add("Reshape", {swap_tokens_and_heads(node, y), Shape{0, 0, -1}});
  });
}

}  // namespace tilework::onnx
