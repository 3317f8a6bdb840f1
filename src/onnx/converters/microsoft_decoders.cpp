// The operators of ONNX Runtime's domain, com.microsoft, that decoders are exported with.
#include "onnx/converters/heads.h"
#include "onnx/converters/shared.h"

namespace tilework::onnx {
namespace {

// To a byte for each of `shape`'s values. The bytes of each last axis are padded to a whole one.
Value unpack_rows(Node& node, Value bytes, int64_t bits, const Shape& shape) {
  if (bits == 8) return node.add("Reshape", {bytes, shape});
  Shape padded = shape;
  padded.back() = round_up(shape.back(), 8 / bits);
  const Value values = node.add("UnpackBits", {bytes}, {{"bits", bits}, {"shape", padded}});
  return padded == shape ? values : slice(node, values, -1, Shape{0}, Shape{shape.back()});
}

Value centres(Node& node, int64_t bits, const Shape& shape) {
  const auto centre = static_cast<uint8_t>(1 << (bits - 1));
  return node.add("Expand", {node.constant(DataType::kU8, {}, &centre), shape});
}

Values matmul_n_bits(Node& node) {
  constexpr size_t kZeros = 3, kGroupIndex = 4;
  if (node.optional(kGroupIndex)) throw Unsupported("MatMulNBits with g_idx");
  const int64_t depth = size_attribute(node, "K"), columns = size_attribute(node, "N"),
                block_size = size_attribute(node, "block_size"), bits = node.integer("bits", 4);
  const Shape terms{columns, ceil_div(depth, block_size)};
  Input zeros = node.optional(kZeros);
  if (zeros) {
    zeros = node.type(*zeros) == DataType::kU8 ? unpack_rows(node, *zeros, bits, terms)
                                               : node.add("Reshape", {node.widened(*zeros), terms});
  }
  Value b = node[1];
  if (bits == 2) {  // there are no kernels for so few
    b = unpack_rows(node, b, bits, {columns, terms[1] * block_size});
    if (!zeros) zeros = centres(node, bits, terms);
  }
  return node.forward("MatMulNBits",
                      {{"b", b},
                       {"scales", node.add("Reshape", {node[2], terms})},
                       {"zero_points", zeros},
                       {"bits", bits == 2 ? 8 : bits},
                       {"int8_activations", node.integer("accuracy_level", 0) == 4}});
}

// Rows of a matrix of bytes have an operator. Anything else is a Gather of a DequantizeLinear.
Values gather_block_quantized(Node& node) {
  const Value data = node[0], scales = node[2];
  const int64_t bits = node.integer("bits", 4),
                block_size = size_attribute(node, "block_size", 128);
  Shape shape = known_shape(node, data, "data");
  const auto rank = static_cast<int>(shape.size());
  const int gathered = resolve_axis(node.integer("gather_axis", 0), "data", rank),
            quantised = resolve_axis(node.integer("quantize_axis", 1), "data", rank);
  Input zeros = node.optional(3);
  if (data.narrow != nullptr && data.narrow->is_float())
    throw Unsupported("GatherBlockQuantized of floats");
  Value values = data;
  if (data.narrow == nullptr) {
    const Shape terms = known_shape(node, scales, "scales");
    node.require(node.type(data) == DataType::kU8 && terms.size() == shape.size(), "data is ",
                 node.about(data), "; expected bytes, with the rank of the scales");
    shape.back() *= 8 / bits;
    if (zeros) zeros = unpack_rows(node, *zeros, bits, terms);
    if (rank == 2 && gathered == 0 && quantised == 1 && bits >= 4) {
      return {node.add("GatherBlockQuantized", {node[1], data, scales, zeros},
                       {{"depth", shape[1]},
                        {"bits", bits},
                        {"block_size", block_size},
                        {"to", kNumPyNames[static_cast<size_t>(node.type(scales))]}})};
    }
    values = unpack_rows(node, data, bits, shape);
    if (!zeros) zeros = centres(node, bits, terms);
  }
  const Value table = node.add("DequantizeLinear", {values, scales, zeros},
                               {{"axis", quantised}, {"block_size", block_size}});
  return {node.add("Gather", {table, node[1]}, {{"axis", gathered}})};
}

// One position id is that of the first token.
Values rotary_embedding_with_ids(Node& node) {
  if (node.number("scale", 1) != 1) throw Unsupported("RotaryEmbedding with a scale");
  const std::optional<int64_t> rank = node.rank(node[0]), id_rank = node.rank(node[1]);
  if (!rank || !id_rank) throw Unsupported("com.microsoft.RotaryEmbedding of an unknown rank");
  Value x = node[0], ids = node[1];
  if (*rank == 3 && node.integer("num_heads", 0) == 0) {
    const Value size = node.add("Mul", {size_along(node, node[2], 1), 2});
    const Shape leading{0, 0, -1};
    const Value shape =
        node.add("Concat", {Values{node.constant(DataType::kI64, {3}, leading.data()), size}},
                 {{"axis", 0}});
    x = swap_tokens_and_heads(node, node.add("Reshape", {x, shape}));
  } else {
    x = split_heads(node, x, "num_heads");
  }
  if (*id_rank < 2) {
    const Value tokens = node.add("Squeeze", {size_along(node, x, 2)});
    ids = node.add("Add",
                   {node.add("Range", {0, tokens, 1}), node.add("Reshape", {ids, Shape{1, 1}})});
  }
  const Value y = node.forward("RotaryEmbedding", {{"x", x},
                                                   {"cos", node.add("Gather", {node[2], ids})},
                                                   {"sin", node.add("Gather", {node[3], ids})}})[0];
  return {join_heads(node, y, "num_heads")};
}

// A head's own RMS norm, as Qwen3 has before its rotation.
Value normalise_heads(Node& node, Value x, Value weight, int64_t heads, std::string_view epsilon) {
  const Value apart = node.add("Reshape", {x, Shape{0, 0, heads, -1}});
  const Value y =
      node.add("RMSNormalization", {apart, weight},
               {{"epsilon", node.number(epsilon, node.number("qk_norm_epsilon", 1e-6))}});
  return node.add("Reshape", {y, Shape{0, 0, -1}});
}

Values group_query_attention(Node& node) {
  constexpr size_t kCos = 7, kSinks = 11, kKeyScale = 12, kQueryNorm = 14;
  if (node.optional(kKeyScale) || node.optional(kKeyScale + 1))
    throw Unsupported("GroupQueryAttention with a quantised cache");
  const int64_t heads = size_attribute(node, "num_heads"),
                kv_heads = size_attribute(node, "kv_num_heads");
  Value q = node[0];
  Input k = node.optional(1), v = node.optional(2);
  if (!k && !v) {
    const Inferred packed = node.about(q).shape;
    const int64_t width = packed && !packed->empty() ? packed->back() : kUnknown,
                  all = heads + 2 * kv_heads;
    node.require(width == kUnknown || width % all == 0, "the packed query has shape ",
                 packed.value_or(Shape()), "; expected ", all, " heads in its last axis");
    const auto start_of = [&](int64_t head) -> Term {
      if (width != kUnknown) return Shape{width / all * head};
      return node.add("Mul", {node.add("Div", {size_along(node, node[0], 2), all}), head});
    };
    q = slice(node, node[0], 2, Shape{0}, start_of(heads));
    k = slice(node, node[0], 2, start_of(heads), start_of(heads + kv_heads));
    v = slice(node, node[0], 2, start_of(heads + kv_heads), Shape{INT64_MAX});
  }
  if (k && (node.optional(kQueryNorm) || node.optional(kQueryNorm + 1))) {
    q = normalise_heads(node, q, node[kQueryNorm], heads, "q_norm_epsilon");
    k = normalise_heads(node, *k, node[kQueryNorm + 1], kv_heads, "k_norm_epsilon");
  }
  Keywords changes{{"q", q}, {"k", k}, {"v", v}};
  const bool rotates = node.integer("do_rotary", 0) != 0;
  changes.push_back({"cos", rotates ? node[kCos] : Term()});
  changes.push_back({"sin", rotates ? node[kCos + 1] : Term()});
  if (!rotates) changes.push_back({"positions", {}});
  if (node.number("scale", 0) == 0) changes.push_back({"scale", {}});
  if (!node.optional(kSinks) && node.integer("smooth_softmax", 0) == 1) {
    constexpr float kZero = 0;
    changes.push_back(
        {"sinks", node.add("Expand", {node.constant(DataType::kF32, {}, &kZero), Shape{heads}})});
  }
  return node.forward("GroupQueryAttention", changes);
}

Values multi_head_attention(Node& node) {
  constexpr size_t kBias = 3, kMask = 4, kScoreBias = 5, kPast = 6, kSharedLength = 8;
  if (!node.optional(1) || !node.optional(2))
    throw Unsupported("MultiHeadAttention with packed inputs");
  if (node.optional(kSharedLength) || node.optional(kSharedLength + 1))
    throw Unsupported("MultiHeadAttention with past_sequence_length or cache_indirection");
  Values heads{node[0], node[1], node[2]};
  if (node.optional(kBias)) {
    if (!node.rank(node[1]))
      throw Unsupported("MultiHeadAttention with a bias, and keys of unknown rank");
    // Keys and values that come as heads have had theirs.
    const Value width = size_along(node, node[0], 2), twice = node.add("Mul", {width, 2});
    const std::array<Term, 4> starts{Shape{0}, width, twice, Shape{INT64_MAX}};
    for (size_t i = 0; i < (node.rank(node[1]) == 3 ? heads.size() : 1); ++i)
      heads[i] = node.add("Add", {heads[i], slice(node, node[kBias], 0, starts[i], starts[i + 1])});
  }
  const bool has_past = node.optional(kPast) || node.optional(kPast + 1);
  return attend(node, heads, has_past ? Values{node[kPast], node[kPast + 1]} : Values(),
                node.optional(kMask), node.optional(kScoreBias));
}

constexpr auto kMicrosoftRows = std::to_array<Converter>({
    {"CausalConvWithState", 1, "x filter bias past", "activation[none,silu,swish] dilation ndim[1]",
     causal_conv, "y present"},
    {"GatherBlockQuantized", 1, "data indices scales zero_points",
     "bits[2,4,8] block_size gather_axis quantize_axis", gather_block_quantized, "y", 1,
     Takes::kNarrow},
    {"GroupQueryAttention", 1,
     "q k v past_keys past_values last_positions total_length cos sin positions bias sinks "
     "-k_scale -v_scale -q_norm -k_norm query_lengths",
     "num_heads=heads kv_num_heads=kv_heads scale softcap causal local_window_size=window "
     "sliding_window_cache=sliding_cache rotary_interleaved=interleaved -do_rotary -smooth_softmax "
     "-qk_norm_epsilon -q_norm_epsilon -k_norm_epsilon -qk_output[0] -k_quant_type[NONE] "
     "-v_quant_type[NONE] -kv_cache_bit_width",
     group_query_attention, "y keys values scores"},
    {"LinearAttention", 1, "q k v past decay beta",
     "q_num_heads=q_heads kv_num_heads=k_heads scale -chunk_size "
     "-update_rule[linear,gated,delta,gated_delta]",
     linear_attention, "y present"},
    {"MatMulNBits", 1, "a b scales zero_points -g_idx bias",
     "K=depth -N bits[2,4,8] block_size -accuracy_level -weight_prepacked[0]", matmul_n_bits},
    {"MultiHeadAttention", 1, "q k v bias mask score_bias past_keys past_values length beams",
     "num_heads scale unidirectional mask_filter_value", multi_head_attention,
     "y keys values scores"},
    {"RotaryEmbedding", 1, "x -positions cos sin",
     "interleaved rotary_embedding_dim=rotated -num_heads -scale -is_packed_batching[0]",
     rotary_embedding_with_ids},
});

}  // namespace

const Family kDecoderFamily{"Decoders", kMicrosoft, kBuilt<kMicrosoftRows>};

}  // namespace tilework::onnx
