#include "onnx/converters/heads.h"

#include "onnx/converters/pieces.h"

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

// As [batch, 1, tokens or 1, keys], true for the keys that count. A list holds where those of each
// sample end, and then perhaps where they start.
Value padding_mask(Node& node, Value mask, Value keys) {
  const int64_t rank = known_rank(node, mask, "mask");
  if (rank > 3) throw Unsupported(node.op(), " with a mask of rank ", rank);
  if (rank > 1)
    return node.add("Greater",
                    {node.add("Unsqueeze", {mask, rank == 2 ? Shape{1, 2} : Shape{1}}), 0});
  const Value shape =
      concat(node, {list_of(node, {-1}), size_along(node, keys, 0), list_of(node, {1, 1, 1})});
  const Value given = node.add("Reshape", {node.cast(mask, DataType::kI64), shape});
  const Value bounds = node.add("Pad", {given, Shape{0, 1}, {}, Shape{0}});
  const Value positions = positions_along(node, keys, 2);
  return node.add("And",
                  {node.add("Less", {positions, node.add("Gather", {bounds, 0})}),
                   node.add("GreaterOrEqual", {positions, node.add("Gather", {bounds, 1})})});
}

}  // namespace

Values attend(Node& node, Values qkv, const Values& past, Input padding, Input score_bias) {
  for (Value& each : qkv) each = split_heads(node, each, "num_heads");
  for (size_t i = 0; i < past.size(); ++i) qkv[1 + i] = concat(node, {past[i], qkv[1 + i]}, 2);
  const Input offset = past.empty() ? Input() : size_along(node, past[0], 2);
  Input mask;
  if (padding) {
    mask = node.add("Where", {node.scalar(DataType::kF32, 0),
                              node.scalar(DataType::kF32, node.number("mask_filter_value", -10000)),
                              padding_mask(node, *padding, qkv[1])});
  }
  const double scale = node.number("scale", 0);
  const Value y = node.add("Attention", {qkv[0], qkv[1], qkv[2], mask, {}, offset, score_bias},
                           {{"scale", scale != 0 ? Term(scale) : Term()},
                            {"causal", node.integer("unidirectional", 0) == 1}});
  return {join_heads(node, y, "num_heads"), qkv[1], qkv[2]};
}

Values attend_packed(Node& node, Value projections, Input past, Input padding, Input score_bias) {
  const Shape sizes = node.integers("qkv_hidden_sizes");
  const Values qkv = node.add_node("Split", {{"x", projections},
                                             {"sizes", sizes.empty() ? Term() : sizes},
                                             {"axis", -1},
                                             {"num_outputs", 3}});
  const Values halves =
      past ? Values{node.add("Gather", {*past, 0}), node.add("Gather", {*past, 1})} : Values();
  Values results = attend(node, qkv, halves, padding, score_bias);
  if (!node.wants(1)) return {results[0]};
  for (const size_t i : {1, 2}) results[i] = node.add("Unsqueeze", {results[i], Shape{0}});
  return {results[0], concat(node, {results[1], results[2]})};
}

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
