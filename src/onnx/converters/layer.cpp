// Convolutions, pools, matrix products, normalisations and recurrent layers.
#include "onnx/node.h"

namespace tilework::onnx {
namespace {

size_t filter_input(const Node& node) { return node.op() == "QLinearConv" ? 3 : 1; }

// From whatever tells it; nothing if only a run will.
std::optional<int64_t> count_spatial_axes(const Node& node) {
  for (const Input tensor : {node.optional(0), node.optional(filter_input(node))}) {
    if (const auto rank = tensor ? node.rank(*tensor) : std::nullopt) return *rank - 2;
  }
  for (const std::string_view name : {"kernel_shape", "strides", "dilations"}) {
    if (node.has(name)) return std::ssize(node.integers(name));
  }
  return node.has("pads") ? std::optional(std::ssize(node.integers("pads")) / 2) : std::nullopt;
}

// ONNX lists all the pads before the axes, and then all those after; we list them axis by axis.
Keywords padding(const Node& node) {
  const std::optional<int64_t> axes = count_spatial_axes(node);
  if (axes && (*axes < 1 || *axes > 3))
    throw Unsupported(node.op(), " that is not 1-D, 2-D or 3-D");
  for (const std::string_view name :
       {"kernel_shape", "strides", "dilations", "output_padding", "pads"}) {
    if (!node.has(name) || !axes) continue;
    const int64_t count = name == "pads" ? 2 * *axes : *axes;
    node.require(std::ssize(node.integers(name)) == count, name, " are ", node.integers(name),
                 "; expected ", count);
  }
  const std::string_view mode = node.string("auto_pad", "NOTSET");
  if (mode.starts_with("SAME"))
    return {{"auto_pad", mode == "SAME_UPPER" ? "same_upper" : "same_lower"}};
  if (mode == "VALID" || !node.has("pads")) return {};
  const Shape given = node.integers("pads");
  Shape pads(given.size());
  for (size_t i = 0; i < pads.size(); ++i) pads[i] = given[i / 2 + i % 2 * given.size() / 2];
  return {{"pads", pads}};
}

void check_taps(const Node& node) {
  const Inferred filter = node.about(node[filter_input(node)]).shape;
  if (!filter || filter->size() < 2 || !node.has("kernel_shape")) return;
  const Shape taps = node.integers("kernel_shape");
  node.require(may_be_equal(taps, Shape(filter->begin() + 2, filter->end())), "kernel_shape is ",
               taps, ", but the filter has shape ", *filter);
}

Values conv(Node& node) {
  const Keywords changes = padding(node);
  check_taps(node);
  return node.forward(node.op() == "Conv" && count_spatial_axes(node) == 2 ? "Conv2D" : node.op(),
                      changes);
}

Values conv_transpose(Node& node) {
  Keywords changes = padding(node);
  check_taps(node);
  // Some exporters put the batch and the channels in front.
  Shape sizes = node.integers("output_shape");
  if (sizes.size() > 2 && std::ssize(sizes) - 2 == count_spatial_axes(node))
    sizes.erase(sizes.begin(), sizes.begin() + 2);
  changes.push_back({"output_shape", sizes});
  return node.forward("ConvTranspose", changes);
}

Values pool(Node& node) {
  Keywords changes = padding(node);
  // ONNX's reference and ONNX Runtime disagree on the divisor of a last window.
  const Shape dilations = node.integers("dilations");
  if (node.integer("count_include_pad", 0) != 0 && node.integer("ceil_mode", 0) != 0 &&
      dilations.size() == 3 && std::ranges::max(dilations) > 1)
    throw Unsupported("AveragePool in 3-D with all of dilations, ceil_mode and count_include_pad");
  if (!node.wants(1)) return node.forward(node.op(), changes);
  changes.push_back({"column_major", node.integer("storage_order", 0)});
  return node.forward("MaxPoolWithIndices", changes);
}

Values gemm(Node& node) {
  Keywords changes{{"transpose_a", node.integer("transA", 0) != 0},
                   {"transpose_b", node.integer("transB", 0) != 0}};
  const double beta = node.number("beta", 1);
  const DataType type = node.type(node[0]);
  if (beta == 0) changes.push_back({"c", {}});
  // Mixed types are left for Gemm to refuse.
  if (beta == 0 || beta == 1 || !node.optional(2) || !kFloats.contains(type) ||
      node.type(node[1]) != type || node.type(node[2]) != type)
    return node.forward("Gemm", changes);
  // In 16 bits, beta times c could overflow or vanish where the result does not.
  changes.insert(changes.end(), {{"a", node.widened(node[0])},
                                 {"b", node.widened(node[1])},
                                 {"c", node.add("Mul", {node.widened(node[2]), beta})}});
  return {node.cast(node.forward("Gemm", changes)[0], type)};
}

Values softmax(Node& node) {
  const bool is_old = node.opset() < 13;
  return node.forward(
      node.op(), {{"axis", node.integer("axis", is_old ? 1 : -1)}, {"with_later_axes", is_old}});
}

// The kernel keeps no statistics, so they are computed beside it.
Values layer_norm(Node& node) {
  const Value y = forward(node)[0];
  if (!node.wants(1) && !node.wants(2)) return {y};
  const int64_t axis = node.integer("axis", -1);
  const Value axes = node.add("Range", {axis, axis < 0 ? Term(0) : Term(node.rank_of(node[0])), 1});
  const auto mean_of = [&](Value x) {
    return node.add("ReduceMean", {x, axes}, {{"keepdims", 1}});
  };
  // The second mean is the error of the first, which can be large beside a small spread.
  const Value x = node.widened(node[0]), mean = mean_of(x), near = node.add("Sub", {x, mean});
  const Value deviation = node.add("Sub", {near, mean_of(near)});
  const Value variance = mean_of(node.add("Mul", {deviation, deviation}));
  return {
      y, mean,
      node.add("Reciprocal",
               {node.add("Sqrt", {node.add("Add", {variance, node.number("epsilon", 1e-5)})})})};
}

// The result has the scale's type.
Values rms_norm(Node& node) {
  const DataType type = node.type(node[1]);
  const Value x = node.type(node[0]) == type ? node[0] : node.widened(node[0]);
  return {node.cast(node.forward("RMSNormalization", {{"x", x}})[0], type)};
}

Values recurrent(Node& node) {
  constexpr std::array kSupported{"sigmoid",  "tanh",      "relu", "softsign",
                                  "softplus", "leakyrelu", "elu",  "hardsigmoid"};
  const AttributeProto* given = node.find("activations", AttributeProto::kStrings);
  std::string words;
  for (const std::string_view name : given != nullptr ? given->strings : Names()) {
    std::string word(name);
    for (char& c : word) c = c >= 'A' && c <= 'Z' ? static_cast<char>(c - 'A' + 'a') : c;
    if (std::ranges::count(kSupported, word) == 0)
      throw Unsupported(node.op(), " with the activation ", Named{name});
    words += text(words.empty() ? "" : " ", word);
  }
  return node.forward(node.op(), {{"activations", std::string_view(words)}});
}

#define TILEWORK_WINDOW "-auto_pad?[NOTSET,VALID,SAME_UPPER,SAME_LOWER] -pads? strides? "
#define TILEWORK_CELL \
  "activations activation_alpha activation_beta clip direction hidden_size layout@14- "

constexpr auto kLayerRows = std::to_array<Converter>({
    {"AveragePool", 1, "x",
     TILEWORK_WINDOW "kernel_shape count_include_pad@7- ceil_mode@10- dilations?@19-", pool},
    {"BatchNormalization", 1, "x scale bias mean variance",
     "epsilon -momentum -is_test[1]@-6 -spatial[1]@-8 -training_mode[0]@14-", forward,
     "y mean variance saved_mean@-13 saved_variance@-13"},
    {"Conv", 1, "x filter bias", TILEWORK_WINDOW "-kernel_shape dilations? group=groups", conv},
    {"ConvInteger", 10, "x filter x_zero_point filter_zero_point",
     TILEWORK_WINDOW "-kernel_shape dilations? group=groups", conv},
    {"ConvTranspose", 1, "x filter bias",
     TILEWORK_WINDOW "-kernel_shape dilations? group=groups output_padding? output_shape?",
     conv_transpose},
    {"Einsum", 12, "inputs*", "equation"},
    {"Gemm", 1, "a b c", "alpha -beta -transA -transB -broadcast@-6", gemm},
    {"GroupNormalization", 18, "x scale bias", "epsilon num_groups=groups -stash_type@21-"},
    {"GRU", 1, "x w r bias lengths initial_h", TILEWORK_CELL "linear_before_reset@3-", recurrent,
     "y y_h", 7},
    {"InstanceNormalization", 1, "x scale bias", "epsilon"},
    // ONNX Runtime defined it in this domain before ONNX did, and its optimiser writes it there.
    {"LayerNormalization", 1, "x scale bias", "axis epsilon -stash_type[1]", layer_norm,
     "y mean inverse_deviation"},
    {"LogSoftmax", 1, "x", "axis", softmax},
    {"LpNormalization", 1, "x", "axis p[1,2]"},
    {"LRN", 1, "x", "alpha beta bias size"},
    {"LSTM", 1, "x w r bias lengths initial_h initial_c peepholes", TILEWORK_CELL "input_forget",
     recurrent, "y y_h y_c", 7},
    {"MatMul", 1, "a b"},
    {"MatMulInteger", 10, "a b a_zero_point b_zero_point"},
    {"MaxPool", 1, "x",
     TILEWORK_WINDOW "kernel_shape -storage_order@8- ceil_mode@10- dilations?@10-", pool,
     "y indices@8-"},
    {"QLinearConv", 10,
     "x x_scale x_zero_point filter filter_scale filter_zero_point y_scale y_zero_point bias",
     TILEWORK_WINDOW "-kernel_shape dilations? group=groups", conv},
    {"QLinearMatMul", 10, "a a_scale a_zero_point b b_scale b_zero_point y_scale y_zero_point"},
    {"RMSNormalization", 23, "x scale", "axis epsilon -stash_type", rms_norm},
    {"RNN", 1, "x w r bias lengths initial_h", TILEWORK_CELL, recurrent, "y y_h", 7},
    // ONNX Runtime's, which it defines in this domain.
    {"SimplifiedLayerNormalization", 1, "x scale", "axis epsilon -stash_type", rms_norm,
     "y inverse_deviation"},
    {"Softmax", 1, "x", "axis", softmax},
});

#undef TILEWORK_CELL
#undef TILEWORK_WINDOW

}  // namespace

std::span<const Converter> layer_converters() { return kLayerRows; }

}  // namespace tilework::onnx
