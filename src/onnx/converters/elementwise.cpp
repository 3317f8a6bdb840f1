// Arithmetic, activations, comparisons, and functions of bits.
#include <limits>

#include "core/scalar.h"
#include "onnx/converters/shared.h"

namespace tilework::onnx {
namespace {

Values relu(Node& node) { return {node.add("Clip", {node[0], 0})}; }

Values gelu(Node& node) {
  return node.forward(node.string("approximate", "none") == "tanh" ? "GeluTanh" : "Gelu");
}

Values swish(Node& node) { return {swish_of(node, node[0], node.number("alpha", 1))}; }

Values swiglu(Node& node) {
  const double alpha = node.number("alpha", 1);
  if (alpha == 1 && kFloats.contains(node.type(node[0])))
    return {node.add("SwiGLU", {node[1], node[0]})};
  const Value gate = swish_of(node, node.widened(node[0]), alpha);
  return {node.cast(node.add("Mul", {gate, node.widened(node[1])}), node.type(node[0]))};
}

Values geglu(Node& node) {
  const bool by_tanh = node.string("approximate", "none") == "tanh";
  const Value gate = node.add(by_tanh ? "GeluTanh" : "Gelu", {node.widened(node[0])});
  return {node.cast(node.add("Mul", {gate, node.widened(node[1])}), node.type(node[0]))};
}

Values shrink(Node& node) {
  const DataType type = node.type(node[0]);
  const Value x = node.cast(node[0], kFloats.contains(type) ? DataType::kF32 : DataType::kF64);
  const double bias = node.number("bias", 0), limit = node.number("lambd", 0.5);
  const Value above =
      node.add("Where", {node.add("Sub", {x, bias}), 0, node.add("Greater", {x, limit})});
  return {node.cast(
      node.add("Where", {node.add("Add", {x, bias}), above, node.add("Less", {x, -limit})}), type)};
}

Values bit_shift(Node& node) {
  node.require(node.has("direction"), "the attribute direction is missing");
  return node.forward(node.string("direction", "") == "LEFT" ? "ShiftLeft" : "ShiftRight");
}

Values bitwise_not(Node& node) {
  constexpr uint64_t kOnes = UINT64_MAX;
  return {node.add("BitwiseXor", {node[0], node.constant(node.type(node[0]), {}, &kOnes)})};
}

Values thresholded_relu(Node& node) {
  const Value passes = node.add("Greater", {node.widened(node[0]), node.number("alpha", 1)});
  return {node.add("Where", {node[0], 0, passes})};
}

// A missing bound is the largest number: that of f32 while bounds were attributes. Before opset 12,
// 16-bit types have that of f32 too, which is their infinity.
Values clip(Node& node) {
  const DataType type = node.type(node[0]);
  if (!kReals.contains(type)) return node.forward("Clip");
  const uint64_t below_infinity = BitFields(type).infinity - 1;
  const bool is_of_f32 = node.opset() < (type == DataType::kF64 ? 11 : 12);
  const double largest =
      is_of_f32 ? std::numeric_limits<float>::max() : read_float(type, &below_infinity);
  const auto bound = [&](size_t input, std::string_view name, double otherwise) {
    return node.optional(input) ? Term(node[input]) : Term(node.number(name, otherwise));
  };
  return {node.add("Clip", {node[0], bound(1, "min", -largest), bound(2, "max", largest)})};
}

Value combine(Node& node, std::string_view op, const Values& terms) {
  Value result = terms[0];
  for (const Value term : std::span(terms).subspan(1)) result = node.add(op, {result, term});
  return result;
}

Values extreme(Node& node) { return {combine(node, node.op(), node.all_inputs())}; }

// Several steps are taken in f32, so that a 16-bit result is rounded once.
Values sum_or_mean(Node& node) {
  Values terms = node.all_inputs();
  const DataType type = node.type(terms[0]);
  const bool is_mean = node.op() == "Mean";
  for (Value& term : terms) {
    if (node.type(term) != type) throw Unsupported(node.op(), " of different types");
    if (is_mean || terms.size() > 2) term = node.widened(term);
  }
  const Value sum = combine(node, "Add", terms);
  return {node.cast(is_mean ? node.add("Div", {sum, terms.size()}) : sum, type)};
}

bool is_small_integer(const graph::Value& value) {
  if (!value.data || kReals.contains(value.type) || value.tensor().elements() != 1) return false;
  const __int128 number = BitFields(value.type).rank(read_bits(value.type, value.data.get()));
  return number >= -256 && number <= 256;  // which every float type holds
}

// Operands of two types are raised in one that holds both.
Values power(Node& node) {
  const DataType base = node.type(node[0]), exponent = node.type(node[1]);
  DataType common =
      kReals.contains(base) || kReals.contains(exponent) ? DataType::kF64 : DataType::kI64;
  if (kFloats.contains(base) && kFloats.contains(exponent)) common = DataType::kF32;
  if (base == exponent || (kReals.contains(base) && is_small_integer(node.about(node[1]))))
    common = base;
  return {
      node.cast(node.add("Pow", {node.cast(node[0], common), node.cast(node[1], common)}), base)};
}

constexpr auto kElementwiseRows = std::to_array<Converter>({
    {"Abs", 1, "x"},
    {"Acos", 7, "x"},
    {"Acosh", 9, "x"},
    {"Add", 1, "a b"},
    {"And", 1, "a b"},
    {"Asin", 7, "x"},
    {"Asinh", 9, "x"},
    {"Atan", 7, "x"},
    {"Atanh", 9, "x"},
    {"BitShift", 11, "a b", "-direction[LEFT,RIGHT]", bit_shift},
    {"BitwiseAnd", 18, "a b"},
    {"BitwiseNot", 18, "x", "", bitwise_not},
    {"BitwiseOr", 18, "a b"},
    {"BitwiseXor", 18, "a b"},
    {"Ceil", 1, "x"},
    {"Celu", 12, "x", "alpha"},
    {"Clip", 1, "src min@11- max@11-", "min@-10 max@-10", clip},
    {"Cos", 7, "x"},
    {"Cosh", 9, "x"},
    {"Div", 1, "a b"},
    {"Elu", 1, "x", "alpha"},
    {"Equal", 1, "a b"},
    {"Erf", 9, "x"},
    {"Exp", 1, "x"},
    {"Expm1", 29, "x"},
    {"Floor", 1, "x"},
    {"GeGLU", 29, "gate x", "approximate[none,tanh]", geglu},
    {"Gelu", 20, "x", "-approximate[none,tanh]", gelu},
    {"Greater", 1, "a b"},
    {"GreaterOrEqual", 12, "a b"},
    {"HardSigmoid", 1, "x", "alpha beta"},
    {"HardSwish", 14, "x"},
    {"IsInf", 10, "x", "detect_negative detect_positive"},
    {"IsNaN", 9, "x"},
    {"LeakyRelu", 1, "x", "alpha"},
    {"Less", 1, "a b"},
    {"LessOrEqual", 12, "a b"},
    {"Log", 1, "x"},
    {"Log1p", 29, "x"},
    {"Max", 1, "x*", "", extreme},
    {"Mean", 1, "x*", "", sum_or_mean},
    {"Min", 1, "x*", "", extreme},
    {"Mish", 18, "x"},
    {"Mod", 10, "a b", "fmod"},
    {"Mul", 1, "a b"},
    {"Neg", 1, "x"},
    {"Not", 1, "x"},
    {"Or", 1, "a b"},
    {"Pow", 1, "a b", "", power},
    {.op = "PRelu", .since = 1, .inputs = "a b", .read_since = 7},
    {"Reciprocal", 1, "x"},
    {"Relu", 1, "x", "", relu},
    {"Round", 11, "x"},
    {.op = "Selu", .since = 1, .inputs = "x", .attributes = "alpha gamma", .read_since = 6},
    {"Shrink", 9, "x", "bias lambd", shrink},
    {"Sigmoid", 1, "x"},
    {"Sign", 9, "x"},
    {"Sin", 7, "x"},
    {"Sinh", 9, "x"},
    {"Softplus", 1, "x"},
    {"Softsign", 1, "x"},
    {"Sqrt", 1, "x"},
    {"Sub", 1, "a b"},
    {"Sum", 1, "x*", "", sum_or_mean},
    {"SwiGLU", 28, "gate x", "alpha", swiglu},
    {"Swish", 24, "x", "-alpha", swish},
    {"Tan", 7, "x"},
    {"Tanh", 1, "x"},
    {"ThresholdedRelu", 10, "x", "alpha", thresholded_relu},
    {"Where", 9, "condition x y"},
    {"Xor", 1, "a b"},
});

}  // namespace

Value swish_of(Node& node, Value x, double alpha) {
  if (alpha == 1 && kFloats.contains(node.type(x))) return node.add("Silu", {x});
  const Value wide = node.widened(x), gate = node.add("Sigmoid", {node.add("Mul", {wide, alpha})});
  return node.cast(node.add("Mul", {wide, gate}), node.type(x));
}

const Family kElementwiseFamily{"Elementwise", "", kBuilt<kElementwiseRows>};

}  // namespace tilework::onnx
