// Casts and quantisation, also to and from the narrow types, whose floats are coded by arithmetic.
#include <cmath>
#include <utility>

#include "onnx/converters/shared.h"
#include "onnx/tensors.h"

namespace tilework::onnx {
namespace {

constexpr int kF32FractionBits = 23, kF32Bias = 127;

std::string_view name_of(DataType type) { return kNumPyNames[static_cast<size_t>(type)]; }
Value bits_as(Node& node, Value x, DataType type) {
  return node.add("BitCast", {x}, {{"to", name_of(type)}});
}

float value_of(const NarrowType& type, int code) {
  const int sign = type.is_signed ? 1 << (type.bits - 1) : 0, size = code & ~sign;
  const int exponent = size >> type.fraction_bits, one = 1 << type.fraction_bits;
  const bool is_subnormal = exponent == 0 && type.fraction_bits > 0;
  float value = std::ldexp(static_cast<float>(size % one + (is_subnormal ? 0 : one)),
                           (is_subnormal ? 1 : exponent) - type.bias - type.fraction_bits);
  if (size > type.largest || code == type.nan) value = size == type.infinity ? INFINITY : NAN;
  return (code & sign) != 0 && code != type.nan ? -value : value;
}

// A narrow float becomes f32, and a narrow integer is its byte.
Value decoded(Node& node, Value x) {
  const NarrowType* const type = std::exchange(x.narrow, nullptr);
  if (type == nullptr || !type->is_float()) return x;
  std::vector<float> values(size_t{1} << type->bits);
  for (size_t code = 0; code < values.size(); ++code)
    values[code] = value_of(*type, static_cast<int>(code));
  return node.add("Gather", {node.constant(DataType::kF32, {std::ssize(values)}, values.data()),
                             node.cast(x, DataType::kI32)});
}

// FLOAT8E8M0 is the exponent of an f32, whose subnormals hold its least value.
Value exponent_codes(Node& node, Value size, bool saturates) {
  constexpr int kLeast = 1 << (kF32FractionBits - 1), kLargest = 254 << kF32FractionBits;
  const std::string_view mode = node.string("round_mode", "up");
  const int carry = mode == "up" ? 2 * kLeast - 1 : mode == "nearest" ? kLeast : 0;
  const Value bits = bits_as(node, size, DataType::kI32);
  const Value codes =
      node.add("Div", {node.add("Add", {node.add("Min", {bits, kLargest}), carry}), 2 * kLeast});
  const Value low = node.add(
      "Where",
      {0, codes,
       node.add("LessOrEqual", {bits, kLeast + (mode == "nearest" ? kLeast / 2 - 1 : 0)})});
  const Value is_lost = saturates ? node.add("IsNaN", {size})
                                  : node.add("Or", {node.add("Less", {bits, kLeast}),
                                                    node.add("Greater", {bits, kLargest})});
  return node.add("Where", {255, low, is_lost});
}

// Rounds the multiple of the unit in the last place, which carries into the exponent by itself.
Value float_codes(Node& node, Value x, const NarrowType& type, bool saturates) {
  const int least_exponent = kF32Bias + 1 - type.bias, sign = 1 << (type.bits - 1);
  const Value size = node.add("Min", {node.add("Abs", {x}), 0x1p20});
  const Value exponent = node.add(
      "Max", {node.add("Div", {bits_as(node, size, DataType::kI32), 1 << kF32FractionBits}),
              least_exponent});
  const Value unit = bits_as(
      node,
      node.add("Mul", {node.add("Sub", {exponent, type.fraction_bits}), 1 << kF32FractionBits}),
      DataType::kF32);
  Value code = node.add(
      "Add",
      {node.add("Mul", {node.add("Sub", {exponent, least_exponent}), 1 << type.fraction_bits}),
       node.cast(node.add("Round", {node.add("Div", {size, unit})}), DataType::kI32)});
  const int overflow = saturates || type.nan < 0 ? type.largest
                       : type.infinity >= 0      ? type.infinity
                                                 : type.nan;
  code = node.add("Where", {overflow, code, node.add("Greater", {code, type.largest})});
  code = node.add("Where", {std::max(type.nan, 0), code, node.add("IsNaN", {x})});
  Value is_negative = node.add("Less", {bits_as(node, x, DataType::kI32), 0});
  if (type.nan == sign)
    is_negative = node.add("And", {is_negative, node.add("Greater", {code, 0})});
  return node.add("Where", {node.add("BitwiseOr", {code, sign}), code, is_negative});
}

// Integers wrap. ONNX leaves open what a float beyond an integer type gives; its reference gives 0.
Value encoded(Node& node, Value x, const NarrowType& type) {
  const bool saturates = node.integer("saturate", 1) != 0;
  Value code = node.cast(x, type.is_float() ? DataType::kF32 : DataType::kI32);
  if (!type.is_float()) {
    const int half = type.is_signed ? 1 << (type.bits - 1) : 0;
    const Value low = node.add("BitwiseAnd", {node.add("Add", {code, half}), (1 << type.bits) - 1});
    const Value wrapped = node.add("Sub", {low, half});
    code = kReals.contains(node.type(x))
               ? node.add("Where", {code, 0, node.add("Equal", {code, wrapped})})
               : wrapped;
  } else {
    code = type.fraction_bits == 0 ? exponent_codes(node, node.add("Abs", {code}), saturates)
                                   : float_codes(node, code, type, saturates);
  }
  code = node.cast(code, type.holder());
  code.narrow = &type;
  return code;
}

Values cast(Node& node) {
  const bool is_like = node.op() == "CastLike";
  const NarrowType* const narrow = is_like ? node[1].narrow : find_narrow_type(node.integer("to"));
  const Value x = decoded(node, node[0]);
  if (narrow != nullptr) return {encoded(node, x, *narrow)};
  return {node.cast(x, is_like ? node.type(node[1]) : data_type_of(node.integer("to")))};
}

Values bit_cast(Node& node) {
  const NarrowType *const from = node[0].narrow, *const to = find_narrow_type(node.integer("to"));
  if ((from != nullptr && from->bits < 8) || (to != nullptr && to->bits < 8))
    throw Unsupported("BitCast of a type of fewer than 8 bits");
  Value y = bits_as(node, node[0], to != nullptr ? to->holder() : data_type_of(node.integer("to")));
  y.narrow = to;
  return {y};
}

// A scale or a zero point as f32, in a shape that broadcasts to x's.
Value spread_term(Node& node, Value given) {
  const Value x = node[0], term = node.cast(decoded(node, given), DataType::kF32);
  const int64_t axis = node.integer("axis", 1), block = node.integer("block_size", 0);
  if (block > 0)
    return node.add("Gather", {term, node.add("Div", {positions_along(node, x, axis), block})},
                    {{"axis", axis}});
  const graph::Value about = node.about(term);
  if (about.known() && product_of(*about.shape) == 1) return node.add("Reshape", {term, Shape()});
  return along_axis(node, term, x, axis);
}

bool is_narrow_float(const NarrowType* type) { return type != nullptr && type->is_float(); }

constexpr Converter on_narrow(Converter row) { return row.taking(Takes::kNarrow); }

constexpr auto kConversionRows = std::to_array<Converter>({
    on_narrow({"BitCast", 26, "x", "to", bit_cast}),
    on_narrow({"Cast", 1, "x", "to saturate@19- round_mode[up,down,nearest]@24-", cast}),
    on_narrow({"CastLike", 15, "x like", "saturate@19- round_mode[up,down,nearest]@24-", cast}),
    on_narrow({"DequantizeLinear", 10, "x scale zero_point",
               "axis@13- block_size@21- -output_dtype@23-", dequantize}),
    {"DynamicQuantizeLinear", 11, "x", "", forward, "y scale zero_point"},
    on_narrow({"QuantizeLinear", 10, "x scale zero_point",
               "axis@13- -saturate@19- block_size@21- -output_dtype@21- -precision@23-", quantize}),
});

}  // namespace

Values quantize(Node& node) {
  const int64_t asked = node.integer("output_dtype", 0);
  const NarrowType* const narrow = node.optional(2) ? node[2].narrow : find_narrow_type(asked);
  Value scale = decoded(node, node[1]);
  if (const int64_t type = node.integer("precision", 0); type != 0)
    scale = node.cast(scale, data_type_of(type));
  if (is_narrow_float(narrow)) {
    Value y = node.add("Div", {node.cast(node[0], DataType::kF32), spread_term(node, scale)});
    y = node.cast(node.cast(y, node.type(scale)), DataType::kF32);
    // Subtracting its negative keeps the sign of a zero.
    if (node.optional(2))
      y = node.add("Sub", {y, node.add("Sub", {0, spread_term(node, node[2])})});
    return {encoded(node, y, *narrow)};
  }
  Keywords changes{{"scale", scale}};
  if (asked != 0)
    changes.push_back({"to", name_of(narrow != nullptr ? narrow->holder() : data_type_of(asked))});
  Value y = node.forward("QuantizeLinear", changes)[0];
  if (narrow != nullptr) {
    const int least = narrow->is_signed ? -(1 << (narrow->bits - 1)) : 0;
    y = node.add("Clip", {y, least, least + (1 << narrow->bits) - 1});
    y.narrow = narrow;
  }
  return {y};
}

Values dequantize(Node& node) {
  const Value scale = decoded(node, node[1]);
  const int64_t asked = node.integer("output_dtype", 0);
  const DataType type = asked != 0 ? data_type_of(asked) : node.type(scale);
  if (!is_narrow_float(node[0].narrow))
    return node.forward("DequantizeLinear",
                        {{"scale", scale}, {"to", asked != 0 ? name_of(type) : ""}});
  Value x = decoded(node, node[0]);
  if (node.optional(2)) x = node.add("Sub", {x, spread_term(node, node[2])});
  return {node.cast(node.add("Mul", {x, spread_term(node, scale)}), type)};
}

const Family kConversionFamily{"Types", "", kBuilt<kConversionRows>};

}  // namespace tilework::onnx
