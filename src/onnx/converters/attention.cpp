// The operators of language models. Heads come apart, or packed in the last axis.
#include "onnx/converters/heads.h"
#include "onnx/converters/shared.h"

namespace tilework::onnx {
namespace {

Values attention(Node& node) {
  constexpr size_t kMask = 3, kPastKeys = 4, kPastValues = 5;
  Value k = split_heads(node, node[1], "kv_num_heads"),
        v = split_heads(node, node[2], "kv_num_heads");
  Input offset, mask = node.optional(kMask);
  if (node.optional(kPastKeys) || node.optional(kPastValues)) {
    k = node.add("Concat", {Values{node[kPastKeys], k}}, {{"axis", 2}});
    v = node.add("Concat", {Values{node[kPastValues], v}}, {{"axis", 2}});
    offset = node.add("Shape", {node[kPastKeys]}, {{"start", 2}, {"end", 3}});
  }
  if (mask && node.type(*mask) != DataType::kBool && !kFloats.contains(node.type(*mask)))
    mask = node.cast(*mask, DataType::kF32);
  Keywords changes{{"q", split_heads(node, node[0], "q_num_heads")},
                   {"k", k},
                   {"v", v},
                   {"mask", mask},
                   {"offset", offset},
                   {"short_mask", node.opset() >= 24},
                   {"window", Shape{node.integer("left_window_size", -1),
                                    node.integer("right_window_size", -1)}}};
  Values results{join_heads(node, node.forward("Attention", changes)[0], "q_num_heads"), k, v};
  if (node.wants(3)) {
    constexpr std::array kStages{"products", "capped", "masked", "weights"};
    changes.push_back({"stage", kStages.at(node.integer("qk_matmul_output_mode", 0))});
    results.push_back(node.forward("AttentionScores", changes)[0]);
  }
  return results;
}

Values rotary_embedding(Node& node) {
  const auto at_positions = [&](Value cache) {
    return node.optional(3) ? node.add("Gather", {cache, node[3]}) : cache;
  };
  const Value y = node.forward("RotaryEmbedding", {{"x", split_heads(node, node[0], "num_heads")},
                                                   {"cos", at_positions(node[1])},
                                                   {"sin", at_positions(node[2])}})[0];
  return {join_heads(node, y, "num_heads")};
}

Values tensor_scatter(Node& node) {
  const Value cache = node[0], update = node[1];
  const int64_t axis = node.integer("axis", -2);
  node.require(axis != 0 && -axis != node.rank(cache), "axis is the batch's; expected another");
  Value positions = along_axis(node, positions_along(node, update, axis), update, axis);
  if (node.optional(2))
    positions = node.add("Add", {positions, along_axis(node, node[2], update, 0)});
  positions = node.string("mode", "linear") == "circular"
                  ? node.add("Mod", {positions, size_along(node, cache, axis)})
                  : without_negatives(node, positions);
  return {node.add("ScatterElements", {cache, filled_like(node, update, positions), update},
                   {{"axis", axis}})};
}

Values grouped_matmul(Node& node) {
  const Value groups = without_negatives(node, node[2]);
  const Value y = node.add("GroupedMatMul", {node[0], node[1], groups},
                           {{"transposed", node.integer("transB", 0) != 0}});
  return {node.optional(3) ? node.add("Add", {y, node.add("Gather", {node[3], groups})}) : y};
}

constexpr auto kAttentionRows = std::to_array<Converter>({
    {"Attention", 23, "q k v mask -past_keys -past_values lengths@24-",
     "is_causal=causal scale softcap -q_num_heads -kv_num_heads -qk_matmul_output_mode[0,1,2,3] "
     "-softmax_precision -left_window_size@25- -right_window_size@25-",
     attention, "y keys values scores"},
    {"CausalConvWithState", 27, "x filter bias past", "activation[none,silu,swish] dilation@29-",
     causal_conv, "y present"},
    {"GroupedMatMul", 29, "x weights groups bias", "transB", grouped_matmul},
    {"LinearAttention", 27, "q k v past decay beta",
     "q_num_heads=q_heads kv_num_heads=k_heads scale -chunk_size "
     "-update_rule[linear,gated,delta,gated_delta] "
     "v_num_heads=v_heads@29-",
     linear_attention, "y present states@29-"},
    {"RotaryEmbedding", 23, "x cos sin -positions",
     "interleaved rotary_embedding_dim=rotated -num_heads", rotary_embedding},
    {"TensorScatter", 24, "cache update positions", "axis mode[linear,circular]", tensor_scatter},
});

}  // namespace

// One more pixel is computed, and dropped, so that an input of no tokens still fills a window.
Values causal_conv(Node& node) {
  const Value x = node[0];
  const Shape filter = known_shape(node, node[1], "filter");
  node.require(filter.size() == 3 && filter[2] > 0, "the filter has shape ", filter,
               "; expected [channels, 1, taps]");
  const int64_t dilation = size_attribute(node, "dilation", 1),
                history = saturating_product({filter[2] - 1, dilation});
  const Value shape =
      concat(node, {node.add("Shape", {x}, {{"end", 2}}), list_of(node, {history})});
  const Value past = node.optional(3) ? reshape(node, node[3], shape)
                                      : node.add("Expand", {node.scalar(node.type(x), 0), shape});
  const Value all = concat(node, {past, x}, 2);
  const Value y =
      node.add("Conv", {all, node[1], node.optional(2)},
               {{"groups", filter[0]},
                {"dilations", dilation},
                {"pads", Shape{0, 1}},
                {"activation", node.string("activation", "none") == "none" ? Term() : "silu"}});
  return {slice(node, y, 2, Shape{0}, Shape{-1}),
          slice(node, all, 2, size_along(node, x, 2), Shape{INT64_MAX})};
}

Values linear_attention(Node& node) {
  const std::string_view rule = node.string("update_rule", "gated_delta");
  node.require(rule.starts_with("gated") == node.optional(4).has_value() &&
                   rule.ends_with("delta") == node.optional(5).has_value(),
               "update_rule is ", rule, "; expected decay with a gated one, and beta with a delta");
  return node.forward("LinearAttention", {{"keeps_states", node.wants(2)}});
}

const Family kAttentionFamily{"Language models", "", kBuilt<kAttentionRows>};

}  // namespace tilework::onnx
