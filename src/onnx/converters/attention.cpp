// Attention and RotaryEmbedding, which take their heads apart or packed in the last axis.
#include "onnx/converters/heads.h"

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

constexpr auto kAttentionRows = std::to_array<Converter>({
    {"Attention", 23, "q k v mask -past_keys -past_values lengths@24-",
     "is_causal=causal scale softcap -q_num_heads -kv_num_heads -qk_matmul_output_mode[0,1,2,3] "
     "-softmax_precision -left_window_size@25- -right_window_size@25-",
     attention, "y keys values scores"},
    {"RotaryEmbedding", 23, "x cos sin -positions",
     "interleaved rotary_embedding_dim=rotated -num_heads", rotary_embedding},
});

}  // namespace

std::span<const Converter> attention_converters() { return kAttentionRows; }

}  // namespace tilework::onnx
