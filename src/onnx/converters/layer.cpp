// Convolutions, pools, matrix products, normalisations and recurrent layers.
#include "onnx/converters/shared.h"

namespace tilework::onnx {
namespace {

size_t filter_input(const Node& node) { return node.op() == "QLinearConv" ? 3 : 1; }

// From whatever tells it; nothing if only a run will.
std::optional<int64_t> count_spatial_axes(const Node& node) {
  const bool has_filter = node.op().find("Conv") != std::string_view::npos;
  for (const Input tensor :
       {node.optional(0), has_filter ? node.optional(filter_input(node)) : Input()}) {
    if (const auto rank = tensor ? node.rank(*tensor) : std::nullopt) return *rank - 2;
  }
  for (const std::string_view name : {"kernel_shape", "strides", "dilations"}) {
    if (node.has(name)) return std::ssize(node.integers(name));
  }
  return node.has("pads") ? std::optional(std::ssize(node.integers("pads")) / 2) : std::nullopt;
}

// ONNX lists all the pads before the axes, and then all those after; we list them axis by axis.
Term pads_by_axis(const Node& node) {
  if (!node.has("pads")) return {};
  const Shape given = node.integers("pads");
  node.require(given.size() % 2 == 0, "pads are ", given, "; expected two for each axis");
  Shape pads(given.size());
  for (size_t i = 0; i < pads.size(); ++i) pads[i] = given[i / 2 + i % 2 * given.size() / 2];
  return pads;
}

void check_taps(const Node& node) {
  const Inferred filter = node.about(node[filter_input(node)]).shape;
  if (!filter || filter->size() < 2 || !node.has("kernel_shape")) return;
  const Shape taps = node.integers("kernel_shape");
  node.require(may_be_equal(taps, Shape(filter->begin() + 2, filter->end())), "kernel_shape is ",
               taps, ", but the filter has shape ", *filter);
}

Values conv(Node& node) { return {convolve(node, node.op())}; }

Values deform_conv(Node& node) {
  if (count_spatial_axes(node).value_or(2) != 2) throw Unsupported("DeformConv that is not 2-D");
  return conv(node);
}

// Its attributes tell how many axes it has, and its inputs do not.
Values col2im(Node& node) { return node.forward("Col2Im", {{"pads", pads_by_axis(node)}}); }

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

Value raised(Node& node, Value x, double power) {
  if (power == 1) return x;
  if (power == 2) return node.add("Mul", {x, x});
  return power == 0.5 ? node.add("Sqrt", {x}) : node.add("Pow", {x, power});
}

Values lp_pool(Node& node) {
  const double p = node.number("p", 2);
  node.require(p > 0, "p is ", p, "; expected a positive number");
  const Value powers = raised(node, node.add("Abs", {node.widened(node[0])}), p);
  Keywords changes = node.op() == "LpPool" ? padding(node) : Keywords();
  changes.push_back({"x", powers});
  const Value sums =
      node.op() == "LpPool"
          ? node.forward("SumPool", changes)[0]
          : node.add("ReduceSum", {powers, node.add("Range", {2, node.rank_of(powers), 1})},
                     {{"keepdims", 1}});
  return {node.cast(raised(node, sums, 1 / p), node.type(node[0]))};
}

// Indices count within the whole of the result.
Values max_unpool(Node& node) {
  const Shape taps = node.integers("kernel_shape"), pads = node.integers("pads");
  Shape strides = node.has("strides") ? node.integers("strides") : Shape(taps.size(), 1);
  node.require(!taps.empty() && strides.size() == taps.size() &&
                   (pads.empty() || pads.size() == 2 * taps.size()),
               "expected a kernel_shape, and strides and pads for as many axes");
  const auto list = [&](Shape values, int64_t leading) {
    values.insert(values.begin(), 2, leading);
    return list_of(node, values);
  };
  Value shape = node.add(
      "Add",
      {node.add("Mul", {node.add("Sub", {node.add("Shape", {node[0]}), 1}), list(strides, 1)}),
       list(taps, 1)});
  for (size_t at = 0; at < pads.size(); at += taps.size())
    shape = node.add("Sub", {shape, list({pads.begin() + at, pads.begin() + at + taps.size()}, 0)});
  if (node.optional(2)) shape = node[2];
  const auto flat = [&](Value x) { return node.add("Reshape", {x, Shape{-1}}); };
  const Value zeros = node.add("ConstantOfShape", {shape, node.scalar(node.type(node[0]), 0)});
  return {reshape(node,
                  node.add("ScatterElements",
                           {flat(zeros), flat(without_negatives(node, node[1])), flat(node[0])}),
                  shape)};
}

Values matmul(Node& node) { return {matrix_product(node, node[0], node[1])}; }

Value wide_gemm(Node& node) {
  const auto matrix = [&](size_t input, std::string_view flag) {
    return node.integer(flag, 0) != 0 ? transpose(node, node[input], {1, 0}) : node[input];
  };
  const auto times = [&](Value x, std::string_view factor) {
    if (node.number(factor, 1) == 1) return x;
    return node.cast(node.add("Mul", {node.cast(x, DataType::kF64), node.number(factor, 1)}),
                     node.type(x));
  };
  const Value y = times(matrix_product(node, matrix(0, "transA"), matrix(1, "transB")), "alpha");
  return node.optional(2) && node.number("beta", 1) != 0
             ? node.add("Add", {y, times(node[2], "beta")})
             : y;
}

// The norms have no kernels for f64, and are spelled out for it.
bool is_f64(const Node& node) { return node.type(node[0]) == DataType::kF64; }

Value axes_from(Node& node, int64_t axis) {
  return node.add("Range", {axis, axis < 0 ? Term(0) : Term(node.rank_of(node[0])), 1});
}

Value inverse_root(Node& node, Value variance) {
  return node.add("Reciprocal",
                  {node.add("Sqrt", {node.add("Add", {variance, node.number("epsilon", 1e-5)})})});
}

Values batch_norm(Node& node) {
  if (!is_f64(node)) return forward(node);
  const auto term = [&](size_t input) {
    return along_axis(node, node.cast(node[input], DataType::kF64), node[0], 1);
  };
  const Value factor = node.add("Mul", {term(1), inverse_root(node, term(4))});
  return {
      node.add("Add", {node.add("Mul", {node.add("Sub", {node[0], term(3)}), factor}), term(2)})};
}

Values lp_norm(Node& node) {
  if (!is_f64(node)) return forward(node);
  const Value norm = node.add(node.integer("p", 2) == 1 ? "ReduceL1" : "ReduceL2",
                              {node[0], Shape{node.integer("axis", -1)}}, {{"keepdims", 1}});
  return {node.add("Where", {0, node.add("Div", {node[0], norm}), node.add("Equal", {norm, 0})})};
}

Values softmax(Node& node) {
  const bool is_old = node.opset() < 13;
  return node.forward(
      node.op(), {{"axis", node.integer("axis", is_old ? 1 : -1)}, {"with_later_axes", is_old}});
}

// The kernel keeps no statistics, so they are computed beside it.
Values layer_norm(Node& node) {
  if (!is_f64(node) && !node.wants(1) && !node.wants(2)) return forward(node);
  const Value axes = axes_from(node, node.integer("axis", -1));
  // The second mean is the error of the first, which can be large beside a small spread.
  const Value x = node.widened(node[0]), mean = mean_over(node, x, axes),
              near = node.add("Sub", {x, mean});
  const Value deviation = node.add("Sub", {near, mean_over(node, near, axes)});
  const Value inverse =
      inverse_root(node, mean_over(node, node.add("Mul", {deviation, deviation}), axes));
  if (!is_f64(node)) return {forward(node)[0], mean, inverse};
  const Value y = node.add("Mul", {node.add("Mul", {deviation, inverse}), node[1]});
  return {node.optional(2) ? node.add("Add", {y, node[2]}) : y, node.cast(mean, DataType::kF32),
          node.cast(inverse, DataType::kF32)};
}

// The result has the scale's type.
Values rms_norm(Node& node) {
  const DataType type = node.type(node[1]);
  if (is_f64(node) || type == DataType::kF64) {
    const Value x = node.cast(node[0], DataType::kF64);
    const Value squares =
        mean_over(node, node.add("Mul", {x, x}), axes_from(node, node.integer("axis", -1)));
    return {node.add(
        "Mul", {node.cast(node.add("Mul", {x, inverse_root(node, squares)}), type), node[1]})};
  }
  const Value x = node.type(node[0]) == type ? node[0] : node.widened(node[0]);
  return {node.cast(node.forward("RMSNormalization", {{"x", x}})[0], type)};
}

Values recurrent(Node& node) { return recur(node, node.op()); }

constexpr auto kLayerRows = std::to_array<Converter>({
    {"AveragePool", 1, "x",
     TILEWORK_WINDOW "kernel_shape count_include_pad@7- ceil_mode@10- dilations?@19-", pool},
    {"BatchNormalization", 1, "x scale bias mean variance",
     "epsilon -momentum -is_test[1]@-6 -spatial[1]@-8 -training_mode[0]@14-", batch_norm,
     "y mean variance saved_mean@-13 saved_variance@-13"},
    {"Col2Im", 18, "x image_shape block_shape", "-pads? strides? dilations?", col2im},
    {"Conv", 1, "x filter bias", TILEWORK_WINDOW "-kernel_shape dilations? group=groups", conv},
    {"ConvInteger", 10, "x filter x_zero_point filter_zero_point",
     TILEWORK_WINDOW "-kernel_shape dilations? group=groups", conv},
    {"ConvTranspose", 1, "x filter bias",
     TILEWORK_WINDOW "-kernel_shape dilations? group=groups output_padding? output_shape?",
     conv_transpose},
    {"DeformConv", 19, "x filter offsets bias mask",
     "-pads? strides? -kernel_shape dilations? group=groups offset_group=offset_groups",
     deform_conv},
    {"Det", 11, "x"},
    {"Einsum", 12, "inputs*", "equation"},
    {"Gemm", 1, "a b c", "alpha -beta -transA -transB -broadcast@-6", gemm},
    {"GlobalLpPool", 1, "x", "p", lp_pool},
    {"GroupNormalization", 18, "x scale bias", "epsilon num_groups=groups -stash_type@21-"},
    {"GRU", 1, "x w r bias lengths initial_h", TILEWORK_CELL "layout@14- linear_before_reset@3-",
     recurrent, "y y_h", 7},
    {"InstanceNormalization", 1, "x scale bias", "epsilon"},
    // ONNX Runtime defined it in this domain before ONNX did, and its optimiser writes it there.
    {"LayerNormalization", 1, "x scale bias", "axis epsilon -stash_type[1]", layer_norm,
     "y mean inverse_deviation"},
    {"LogSoftmax", 1, "x", "axis", softmax},
    {"LpNormalization", 1, "x", "axis p[1,2]", lp_norm},
    {"LpPool", 1, "x", TILEWORK_WINDOW "kernel_shape -p ceil_mode@18- dilations?@18-", lp_pool},
    {"LRN", 1, "x", "alpha beta bias size"},
    {"LSTM", 1, "x w r bias lengths initial_h initial_c peepholes",
     TILEWORK_CELL "layout@14- input_forget", recurrent, "y y_h y_c", 7},
    {"MatMul", 1, "a b", "", matmul},
    {"MatMulInteger", 10, "a b a_zero_point b_zero_point"},
    {"MaxPool", 1, "x",
     TILEWORK_WINDOW "kernel_shape -storage_order@8- ceil_mode@10- dilations?@10-", pool,
     "y indices@8-"},
    {"MaxUnpool", 9, "x indices shape", "kernel_shape pads? strides?", max_unpool},
    {"QLinearConv", 10,
     "x x_scale x_zero_point filter filter_scale filter_zero_point y_scale y_zero_point bias",
     TILEWORK_WINDOW "-kernel_shape dilations? group=groups", conv},
    {"QLinearMatMul", 10, "a a_scale a_zero_point b b_scale b_zero_point y_scale y_zero_point"},
    {"RMSNormalization", 23, "x scale", "axis epsilon -stash_type", rms_norm},
    {"RNN", 1, "x w r bias lengths initial_h", TILEWORK_CELL "layout@14-", recurrent, "y y_h", 7},
    // ONNX Runtime's, which it defines in this domain.
    {"SimplifiedLayerNormalization", 1, "x scale", "axis epsilon -stash_type", rms_norm,
     "y inverse_deviation"},
    {"Softmax", 1, "x", "axis", softmax},
});

}  // namespace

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
  if (mode == "VALID") return {};
  return {{"pads", pads_by_axis(node)}};
}

Value convolve(Node& node, std::string_view op, Keywords changes) {
  std::ranges::copy(padding(node), std::back_inserter(changes));
  check_taps(node);
  return node.forward(op == "Conv" && count_spatial_axes(node) == 2 ? "Conv2D" : op, changes)[0];
}

Values recur(Node& node, std::string_view op, Keywords changes) {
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
  changes.push_back({"activations", std::string_view(words)});
  return node.forward(op, changes);
}

Values gemm(Node& node) {
  if (!kFloats.contains(node.type(node[0]))) return {wide_gemm(node)};
  Keywords changes{{"transpose_a", node.integer("transA", 0) != 0},
                   {"transpose_b", node.integer("transB", 0) != 0}};
  const double beta = node.number("beta", 1);
  const DataType type = node.type(node[0]);
  if (beta == 0) changes.push_back({"c", {}});
  // Mixed types are left for Gemm to refuse.
  if (beta == 0 || beta == 1 || !node.optional(2) || node.type(node[1]) != type ||
      node.type(node[2]) != type)
    return node.forward("Gemm", changes);
  // In 16 bits, beta times c could overflow or vanish where the result does not.
  changes.insert(changes.end(), {{"a", node.widened(node[0])},
                                 {"b", node.widened(node[1])},
                                 {"c", node.add("Mul", {node.widened(node[2]), beta})}});
  return {node.cast(node.forward("Gemm", changes)[0], type)};
}

Value matrix_product(Node& node, Value a, Value b) {
  return node.add(kFloats.contains(node.type(a)) ? "MatMul" : "WideMatMul", {a, b});
}

Value swap_last_axes(Node& node, Value x) {
  const std::optional<int64_t> rank = node.rank(x);
  if (!rank) return node.add("Einsum", {x}, {{"equation", "...ij->...ji"}});
  if (*rank < 2) return x;
  const std::vector<int> axes = first_axes(static_cast<int>(*rank));
  Shape order(axes.begin(), axes.end());
  std::swap(order.rbegin()[0], order.rbegin()[1]);
  return transpose(node, x, order);
}

const Family kLayerFamily{"Layers", "", kBuilt<kLayerRows>};

}  // namespace tilework::onnx
