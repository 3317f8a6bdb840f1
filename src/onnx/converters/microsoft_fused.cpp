// What ONNX Runtime's optimiser writes. Each becomes its pieces again, which our own passes fuse.
#include "onnx/converters/heads.h"
#include "onnx/converters/shared.h"

namespace tilework::onnx {
namespace {

// Its last input is a bias, and its last output the sum before the norm.
Values skip_norm(Node& node) {
  const bool is_rms = node.op() == "SkipSimplifiedLayerNormalization";
  if (node.wants(1) || node.wants(2)) throw Unsupported(node.op(), " that gives its statistics");
  const Input bias = node.optional(is_rms ? 3 : 4);
  const Value sum = node.add("Add", {bias ? node.add("Add", {node[0], *bias}) : node[0], node[1]});
  const Value y = node.add(is_rms ? "RMSNormalization" : "LayerNormalization",
                           {sum, node[2], is_rms ? Input() : node.optional(3)},
                           {{"epsilon", node.number("epsilon", 1e-12)}});
  return {y, y, y, sum};
}

Values biased_gelu(Node& node) {
  const Value x = node.optional(1) ? node.add("Add", {node[0], node[1]}) : node[0];
  return {node.add(node.op() == "FastGelu" ? "GeluTanh" : "Gelu", {x})};
}

Values quick_gelu(Node& node) { return {swish_of(node, node[0], node.number("alpha", 1.702))}; }

Values packed_attention(Node& node) {
  if (node.optional(6)) throw Unsupported("com.microsoft.Attention with past_sequence_length");
  const Value projections = node.add("MatMul", {node[0], node[1], node.optional(2)});
  return attend_packed(node, projections, node.optional(4), node.optional(3), node.optional(5));
}

Values embed_layer_norm(Node& node) {
  enum : uint8_t { kIds, kSegments, kWords, kPlaces, kKinds, kScale, kShift, kMask, kPositions };
  const auto rows = [&](size_t table, Value ids) {
    return node.widened(node.add("Gather", {node[table], without_negatives(node, ids)}));
  };
  const Value positions =
      node.optional(kPositions) ? node[kPositions] : positions_along(node, node[kIds], 1);
  Value sum = node.add("Add", {rows(kWords, node[kIds]), rows(kPlaces, positions)});
  if (node.optional(kSegments)) sum = node.add("Add", {sum, rows(kKinds, node[kSegments])});
  const Value y =
      node.add("LayerNormalization", {sum, node.widened(node[kScale]), node.widened(node[kShift])},
               {{"epsilon", node.number("epsilon", 1e-12)}});
  const Value kept = node.optional(kMask)
                         ? node.add("Equal", {node[kMask], 1})
                         : filled_like(node, node[kIds], node.scalar(DataType::kBool, 0));
  const DataType type = node.type(node[kWords]);
  return {node.cast(y, type), node.add("ReduceSum", {node.cast(kept, DataType::kI32), Shape{1}}),
          node.cast(sum, type)};
}

Values fused_matmul(Node& node) {
  const auto factor = [&](size_t input, std::string_view letter) {
    Value x = node[input];
    if (node.integer(text("transBatch", letter), 0) != 0) {
      const int64_t rank = known_rank(node, x, letter);
      node.require(rank >= 3, letter, " has rank ", rank, "; expected a batch to transpose");
      const std::vector<int> axes = first_axes(static_cast<int>(rank));
      Shape order(axes.begin(), axes.end());
      std::rotate(order.begin(), order.begin() + 1, order.end() - 1);
      x = transpose(node, x, order);
    }
    return node.integer(text("trans", letter), 0) != 0 ? swap_last_axes(node, x) : x;
  };
  const Value a = factor(0, "A"), b = factor(1, "B");
  const double alpha = node.number("alpha", 1);
  if (alpha == 1) return {matrix_product(node, a, b)};
  // In 16 bits, the product could overflow where the result does not.
  const Value y = node.add("Mul", {matrix_product(node, node.widened(a), node.widened(b)), alpha});
  return {node.cast(y, node.type(a))};
}

// `parameters` are the function's attributes, in the order of our node's.
Value activated(Node& node, Value x, const std::vector<double>& parameters) {
  const std::string_view name = node.string("activation", "");
  if (name.empty()) return x;
  if (name == "Relu") return node.add("Clip", {x, 0});
  if (name == "Clip") {
    node.require(parameters.size() == 2, "Clip has ", parameters.size(), " parameters; expected 2");
    return node.add("Clip", {x, parameters[0], parameters[1]});
  }
  Keywords keywords;
  const std::span<const AttributePort> ports = find_operator(name).attributes;
  for (size_t i = 0; i < std::min(ports.size(), parameters.size()); ++i)
    keywords.push_back({ports[i].name, parameters[i]});
  return node.add(name, {x}, keywords);
}

Values fused_conv(Node& node) {
  const AttributeProto* parameters = node.find("activation_params", AttributeProto::kFloats);
  return {activated(node, convolve(node, "Conv"),
                    parameters != nullptr ? parameters->floats : std::vector<double>())};
}

Values fused_gemm(Node& node) {
  std::vector<double> parameters;
  if (node.has("activation")) {
    const std::string_view name = node.string("activation", "");
    for (const AttributePort& port : find_operator(name == "Relu" ? "Clip" : name).attributes) {
      const double usual = attributes_of(find_operator(name), {}).number(port.name);
      parameters.push_back(node.number(text("activation_", port.name), usual));
    }
  }
  return {activated(node, gemm(node)[0], parameters)};
}

Values group_norm(Node& node) {
  const bool is_last = node.integer("channels_last", 1) != 0;
  const Value x = is_last ? transpose(node, node[0], {0, 3, 1, 2}) : node[0];
  Value y =
      node.add("GroupNormalization", {x, node[1], node[2]},
               {{"groups", node.integer("groups")}, {"epsilon", node.number("epsilon", 1e-5)}});
  if (node.integer("activation") != 0) y = node.add("Silu", {y});
  return {is_last ? transpose(node, y, {0, 2, 3, 1}) : y};
}

#define TILEWORK_FUSED "Relu,LeakyRelu,Sigmoid,HardSigmoid,Tanh"

constexpr auto kFusedRows = std::to_array<Converter>({
    {"Attention", 1, "x weights bias mask past score_bias length",
     "num_heads scale unidirectional mask_filter_value qkv_hidden_sizes do_rotary[0] "
     "past_present_share_buffer[0] rotary_embedding_dim",
     packed_attention, "y present"},
    {"BiasGelu", 1, "x bias", "", biased_gelu},
    {"EmbedLayerNormalization", 1, "ids segments words places kinds scale shift mask positions",
     "epsilon mask_index_type", embed_layer_norm, "y lengths sum"},
    {"FastGelu", 1, "x bias", "", biased_gelu},
    {"FusedConv", 1, "x filter bias residual",
     TILEWORK_WINDOW
     "-kernel_shape dilations? group=groups -activation_params -activation?[Clip," TILEWORK_FUSED
     "]",
     fused_conv},
    {"FusedGemm", 1, "a b c",
     "alpha -beta -transA -transB -activation_alpha -activation_beta -activation_gamma "
     "-activation?[Elu,Selu,Softplus,Softsign," TILEWORK_FUSED "]",
     fused_gemm},
    {"FusedMatMul", 1, "a b", "alpha transA transB transBatchA transBatchB", fused_matmul},
    {"Gelu", 1, "x", "", biased_gelu},
    {"GroupNorm", 1, "x scale shift", "activation[0,1] channels_last epsilon groups", group_norm},
    {"QuickGelu", 1, "x", "alpha", quick_gelu},
    {"SkipLayerNormalization", 1, "x skip scale shift bias", "epsilon", skip_norm,
     "y mean inverse_deviation sum"},
    {"SkipSimplifiedLayerNormalization", 1, "x skip scale bias", "epsilon", skip_norm,
     "y mean inverse_deviation sum"},
    {"TransposeMatMul", 1, "a b", "alpha transA transB", fused_matmul},
});

}  // namespace

const Family kFusedFamily{"Fused by ONNX Runtime", kMicrosoft, kBuilt<kFusedRows>};

}  // namespace tilework::onnx
