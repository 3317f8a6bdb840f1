// What ONNX Runtime's quantisers write. Each becomes the nodes of ONNX's own domain that it stands
// for, from which our passes make integer kernels.
#include "onnx/converters/heads.h"
#include "onnx/converters/shared.h"

namespace tilework::onnx {
namespace {

// The input at `first`, by the scale and the zero point that follow it.
Value real_input(Node& node, size_t first) {
  return node.add("DequantizeLinear", {node[first], node[first + 1], node.optional(first + 2)});
}

// In the type of the input `like`.
Value quantised(Node& node, Value y, size_t scale, size_t like = 0) {
  const Input zero = node.optional(scale + 1);
  return node.add("QuantizeLinear",
                  {y, node[scale], zero ? *zero : node.scalar(node.type(node[like]), 0)});
}

Values linear_binary(Node& node) {
  const std::string_view op = node.op() == "QLinearAdd" ? "Add" : "Mul";
  return {quantised(node, node.add(op, {real_input(node, 0), real_input(node, 3)}), 6)};
}

// The operator whose name follows "QLinear", with this node's attributes.
Values linear_unary(Node& node) {
  const std::string_view op = node.op().substr(std::string_view("QLinear").size());
  const bool is_last = node.integer("channels_last", 0) != 0;
  Value x = real_input(node, 0);
  const std::vector<int> axes =
      first_axes(is_last ? static_cast<int>(known_rank(node, x, "input")) : 0);
  node.require(!is_last || axes.size() > 2, "the input has rank ", axes.size(),
               "; expected an image");
  const auto rotated = [&](Value y, int64_t by) {
    Shape order(axes.begin(), axes.end());
    std::rotate(order.begin() + 1, by < 0 ? order.end() - 1 : order.begin() + 2, order.end());
    return transpose(node, y, order);
  };
  Keywords changes = op == "AveragePool" ? padding(node) : Keywords();
  changes.push_back({"x", is_last ? rotated(x, -1) : x});
  if (op == "Softmax") changes.push_back({"with_later_axes", node.integer("opset") < 13});
  const Value y = quantised(node, node.forward(op, changes)[0], 3);
  return {is_last ? rotated(y, 1) : y};
}

Values linear_reduce_mean(Node& node) {
  const Value y = node.add("ReduceMean", {real_input(node, 0), node.integers("axes")},
                           {{"keepdims", node.integer("keepdims", 1)}, {"empty_means_all", 1}});
  return {quantised(node, y, 3)};
}

Values linear_concat(Node& node) {
  Values parts;
  for (size_t first = 2; first < node.input_count(); first += 3)
    parts.push_back(real_input(node, first));
  node.require(!parts.empty(), "input 2 is missing");
  return {quantised(node, concat(node, parts, node.integer("axis")), 0, 2)};
}

Values linear_where(Node& node) {
  return {quantised(node, node.add("Where", {real_input(node, 1), real_input(node, 4), node[0]}), 7,
                    1)};
}

Values linear_conv(Node& node) { return {convolve(node, "QLinearConv")}; }

struct Factor {
  Value values, scale;
  Input zero;
};

Value real_product(Node& node, const Factor& a, const Factor& b, Input bias) {
  const Value sums = node.add("MatMulInteger", {a.values, b.values, a.zero, b.zero});
  const Value scale = node.add("Mul", {node.widened(a.scale), node.widened(b.scale)});
  Value y = node.add("Mul", {node.cast(sums, DataType::kF32), scale});
  if (bias) y = node.add("Add", {y, node.widened(*bias)});
  return node.cast(y, node.type(a.scale));
}

Factor quantised_now(Node& node, Value x) {
  const Values parts = node.add_node("DynamicQuantizeLinear", {{"x", x}});
  return {parts[0], parts[1], parts[2]};
}

Values dynamic_matmul(Node& node) {
  return {real_product(node, quantised_now(node, node[0]), {node[1], node[2], node.optional(3)},
                       node.optional(4))};
}

Values matmul_to_float(Node& node) {
  return {real_product(node, {node[0], node[2], node.optional(4)},
                       {node[1], node[3], node.optional(5)}, node.optional(6))};
}

Values quantised_attention(Node& node) {
  const Value projections = real_product(node, {node[0], node[3], node.optional(6)},
                                         {node[1], node[4], node.optional(7)}, node[2]);
  return attend_packed(node, projections, node.optional(8), node.optional(5), std::nullopt);
}

// c is added to the integer sums. Without a scale for it, the result is f32.
Values quantised_gemm(Node& node) {
  const Value a = node.integer("transA", 0) != 0 ? transpose(node, node[0], {1, 0}) : node[0];
  const Value b = node.integer("transB", 0) != 0 ? transpose(node, node[3], {1, 0}) : node[3];
  const Value scale = node.add("Mul", {node[4], node.number("alpha", 1)});
  const Input c = node.optional(6), y_scale = node.optional(7);
  const Inferred columns = node.about(b).shape;
  if (!c || (columns && node.about(*c).shape == Shape{columns->back()})) {
    const Input zero =
        !y_scale || node.optional(8) ? node.optional(8) : node.scalar(node.type(a), 0);
    return {node.add("QLinearMatMul",
                     {a, node[1], node.optional(2), b, scale, node.optional(5), y_scale, zero, c})};
  }
  const Value sums =
      node.add("Add", {node.add("MatMulInteger", {a, b, node.optional(2), node.optional(5)}), *c});
  const Value y =
      node.add("Mul", {node.cast(sums, DataType::kF32), node.add("Mul", {node[1], scale})});
  return {y_scale ? quantised(node, y, 7) : y};
}

// The weights are [direction][input][gate]. They are dequantised once, and nothing else is
// quantised.
Values dynamic_lstm(Node& node) {
  const auto weights = [&](size_t input, size_t scale) {
    const auto term = [&](size_t at) {
      return node.add("Reshape", {node.cast(node[at], DataType::kF32), Shape{0, -1, 1}});
    };
    const Value values = node.cast(transpose(node, node[input], {0, 2, 1}), DataType::kF32);
    return node.add("Mul", {node.add("Sub", {values, term(scale + 1)}), term(scale)});
  };
  return recur(node, "LSTM", {{"w", weights(1, 8)}, {"r", weights(2, 10)}});
}

// The values of bitsandbytes' two codes. A byte has its first in its high half.
Values matmul_bnb4(Node& node) {
  constexpr std::array<float, 8> kFloat4{0,        1 / 192.0f, 2 / 3.0f, 1,
                                         1 / 3.0f, 0.5f,       1 / 6.0f, 0.25f};
  constexpr std::array<float, 16> kNormal4{-1,           -0.6961928f,  -0.52507305f,  -0.3949175f,
                                           -0.28444138f, -0.18477343f, -0.091050036f, 0,
                                           0.0795803f,   0.1609302f,   0.2461123f,    0.33791524f,
                                           0.44070983f,  0.562617f,    0.72295684f,   1};
  const bool is_normal = node.integer("quant_type") == 1;
  std::array<float, 512> pairs{};
  for (size_t i = 0; i < pairs.size(); ++i) {
    const size_t code = i / 2 >> (i % 2 == 0 ? 4 : 0) & 15;
    pairs[i] = is_normal ? kNormal4[code] : code < 8 ? kFloat4[code] : -kFloat4[code - 8];
  }
  const int64_t depth = size_attribute(node, "K"), columns = size_attribute(node, "N"),
                block = size_attribute(node, "block_size"), count = depth * columns;
  const auto flat = [&](Value x) { return node.add("Reshape", {x, Shape{-1}}); };
  const auto first = [&](Value x, int64_t size) {
    return slice(node, flat(x), 0, Shape{0}, Shape{size});
  };
  const Value values = node.add("Gather", {node.constant(DataType::kF32, {256, 2}, pairs.data()),
                                           node.cast(node[1], DataType::kI32)});
  const Value padded = node.add("Pad", {reshape(node, first(values, count), Shape{count}),
                                        Shape{0, round_up(count, block) - count}});
  const Value scales = reshape(node, node.widened(node[2]), Shape{ceil_div(count, block), 1});
  const Value weights =
      node.cast(first(node.add("Mul", {reshape(node, padded, Shape{-1, block}), scales}), count),
                node.type(node[0]));
  const Value matrix = reshape(node, weights, Shape{columns, depth});
  return {node.add(
      "MatMul",
      {node[0], node.integer("transB", 1) != 0 ? transpose(node, matrix, {1, 0}) : matrix})};
}

#define TILEWORK_ONE "x -x_scale -x_zero -y_scale -y_zero"
#define TILEWORK_TWO "a a_scale a_zero b b_scale b_zero y_scale y_zero"

constexpr auto kQuantisedRows = std::to_array<Converter>({
    Converter{"DequantizeLinear", 1, "x scale zero_point", "axis", dequantize}.taking(
        Takes::kNarrow),
    {"DynamicQuantizeLSTM", 1,
     "x w r bias lengths initial_h initial_c peepholes -w_scale -w_zero -r_scale -r_zero",
     TILEWORK_CELL "input_forget", dynamic_lstm, "y y_h y_c"},
    {"DynamicQuantizeMatMul", 1, "a b b_scale b_zero bias", "", dynamic_matmul},
    {"MatMulBnb4", 1, "a b scales", "K N block_size quant_type[0,1] transB training_mode[0]",
     matmul_bnb4},
    {"MatMulIntegerToFloat", 1, "a b a_scale b_scale a_zero b_zero bias", "", matmul_to_float},
    {"QAttention", 1, "x weights bias x_scale w_scale mask x_zero w_zero past",
     "num_heads scale unidirectional mask_filter_value do_rotary[0] past_present_share_buffer[0]",
     quantised_attention, "y present"},
    {"QGemm", 1, "a a_scale a_zero b b_scale b_zero c y_scale y_zero", "alpha transA transB",
     quantised_gemm},
    {"QLinearAdd", 1, TILEWORK_TWO, "", linear_binary},
    {"QLinearAveragePool", 1, TILEWORK_ONE,
     TILEWORK_WINDOW "kernel_shape count_include_pad ceil_mode -channels_last", linear_unary},
    {"QLinearConcat", 1, "y_scale y_zero inputs*", "axis", linear_concat},
    {"QLinearConv", 1,
     "x x_scale x_zero_point filter filter_scale filter_zero_point y_scale y_zero_point bias",
     TILEWORK_WINDOW "-kernel_shape dilations? group=groups -channels_last[0]", linear_conv},
    {"QLinearGlobalAveragePool", 1, TILEWORK_ONE, "-channels_last", linear_unary},
    {"QLinearLeakyRelu", 1, TILEWORK_ONE, "alpha", linear_unary},
    {"QLinearMul", 1, TILEWORK_TWO, "", linear_binary},
    {"QLinearReduceMean", 1, TILEWORK_ONE, "axes keepdims", linear_reduce_mean},
    {"QLinearSigmoid", 1, TILEWORK_ONE, "", linear_unary},
    {"QLinearSoftmax", 1, TILEWORK_ONE, "axis -opset", linear_unary},
    {"QLinearWhere", 1, "condition " TILEWORK_TWO, "", linear_where},
    Converter{"QuantizeLinear", 1, "x scale zero_point", "axis", quantize}.taking(Takes::kNarrow),
});

}  // namespace

const Family kQuantisedFamily{"Quantised by ONNX Runtime", kMicrosoft, kBuilt<kQuantisedRows>};

}  // namespace tilework::onnx
