// QuantizeLinear, DequantizeLinear, DynamicQuantizeLinear and LookUp.
//
// One scale between f32 and 8 bits has a kernel. Every other case is a few elementwise steps.
#include <cmath>

#include "lower/registry.h"
#include "ops/quantised/quantised_plan.h"

namespace tilework::quantised::conversions {
namespace {

enum Input : uint8_t { kX, kScale, kZero };

constexpr TypeSet kNarrow = kBytes | TypeSet{DataType::kI16, DataType::kU16};
constexpr TypeSet kEncoded = kNarrow | TypeSet{DataType::kI32};
constexpr std::array kQuantizeInputs{Port{.name = "x", .types = kFloats | TypeSet{DataType::kI32}},
                                     scale_port("scale"), zero_port("zero_point", -1, kNarrow)};
constexpr std::array kDequantizeInputs{Port{.name = "x", .types = kEncoded}, scale_port("scale"),
                                       zero_port("zero_point", kX, kEncoded)};
constexpr std::array kIntegerOutput{Port{.name = "y", .types = kNarrow}};
constexpr std::array kFloatOutput{Port{.name = "y", .types = kFloats}};
constexpr Prototype kQuantize{"QuantizeLinear", kQuantizeInputs, kIntegerOutput};
constexpr Prototype kDequantize{"DequantizeLinear", kDequantizeInputs, kFloatOutput};
constexpr std::array kAttributes{AttributePort{"axis", AttributeKind::kInteger, "1"},
                                 AttributePort{"block_size", AttributeKind::kInteger, "0"},
                                 AttributePort{"to", AttributeKind::kText, ""}};

DataType result_type(const Arguments& in, DataType otherwise) {
  if (in.attributes.string("to").empty()) return otherwise;
  const auto type = static_cast<DataType>(in.attributes.choice("to", kNumPyNames));
  const TypeSet allowed = in.prototype.outputs[0].types;
  require(allowed.contains(type), Status::kBadType, "to is ", type, "; expected ", allowed);
  return type;
}

Types quantized_type(const Arguments& in) {
  const DataType given = type_given_by(in, kZero), type = result_type(in, given);
  require(!in.inputs[kZero] || type == given, Status::kBadType, "zero_point has type ", given,
          "; expected ", type, ", the type of the result");
  return {type};
}

Types dequantized_type(const Arguments& in) { return {result_type(in, in[kScale].type())}; }

bool is_single(const Shape& shape) {
  return shape.size() <= 1 && common_size(product_of(shape), 1);
}

Inferred infer(const Arguments& in) {
  const Shape &x = in.shape(kX), &scale = in.shape(kScale);
  const int64_t block = in.attributes.integer("block_size");
  require(block >= 0, Status::kBadParam, "block_size is ", block, "; expected 0 or more");
  check_constant_scales(in, kScale);
  if (is_single(scale)) {
    if (in.inputs[kZero] && is_known(scale)) in.single(kZero);
    return x;
  }
  const int axis = in.axis();
  Shape expected = block > 0 ? x : Shape{x[axis]};
  if (block > 0 && x[axis] != kUnknown) expected[axis] = ceil_div(x[axis], block);
  require(may_be_equal(scale, expected), Status::kBadShape, "scale has shape ", scale,
          "; expected one element, or ", expected, " for axis ", axis, " of x, of shape ", x);
  require_input_shape(in, kZero, scale);
  return x;
}

// The scale or the zero point, so that it broadcasts to x.
Operand spread(const Arguments& in, Lowering& out, const Operand& values) {
  if (is_single(in.shape(kScale))) return values.viewed({}, {});
  const int axis = in.axis();
  const int64_t block = in.attributes.integer("block_size"), size = in.shape(kX)[axis];
  if (block > 0) {
    return out.apply("Gather", {values, out.integers(size, [=](int64_t i) { return i / block; })},
                     {{"axis", axis}});
  }
  Shape shape(in.rank(kX) - axis, 1);
  shape[0] = size;
  return out.reshape(values, shape);
}

bool emit_kernel(const Arguments& in, Lowering& out, DataType floats, DataType integers) {
  if (floats != DataType::kF32 || !kBytes.contains(integers) || in[kScale].type() != floats ||
      !is_single(in.shape(kScale)))
    return false;
  out.emit(out.target.plan(Conversion{out.output(0).tensor, in[kX].tensor}),
           {&in[kX], &in[kScale], in.optional(kZero)}, {&out.output(0)});
  return true;
}

void emit_check(const Arguments& in, Lowering& out) {
  if (in[kScale].constant != nullptr) return;
  const Operand scales = out.contiguous(in[kScale], DataType::kF32);
  out.emit(out.target.plan(ScaleCheck{"scale", scales.tensor.elements()}), {&scales}, {});
}

// The division is in the scale's type. The cast saturates, and makes 0 of a NaN.
void lower_quantize(const Arguments& in, Lowering& out) {
  if (emit_kernel(in, out, in[kX].type(), out.output(0).type())) return;
  emit_check(in, out);
  const Operand scale = spread(in, out, in[kScale]);
  const Operand quotient = out.apply("Div", {out.cast(in[kX], scale.type()), scale});
  Operand whole = out.apply("Round", {out.widened(quotient)});
  if (in[kScale].constant == nullptr || std::ranges::count(in[kScale].numbers(), 0.0) > 0) {
    const Operand is_zero = out.apply("Equal", {scale, out.scalar(scale.type(), 0)});
    whole = out.apply("Where", {out.scalar(DataType::kF32, -HUGE_VAL), whole,
                                out.apply("And", {is_zero, out.apply("IsNaN", {whole})})});
  }
  if (in.inputs[kZero])
    whole = out.apply("Add", {whole, spread(in, out, out.cast(in[kZero], DataType::kF32))});
  out.copy(whole, out.output(0));
}

void lower_dequantize(const Arguments& in, Lowering& out) {
  if (emit_kernel(in, out, out.output(0).type(), in[kX].type())) return;
  emit_check(in, out);
  Operand distance = in[kX];
  if (in.inputs[kZero]) {
    const DataType exact = distance.type() == DataType::kI32 ? DataType::kF64 : DataType::kF32;
    distance =
        out.apply("Sub", {out.cast(distance, exact), spread(in, out, out.cast(in[kZero], exact))});
  }
  out.apply_into(out.output(0), "Mul",
                 {out.cast(distance, DataType::kF32), spread(in, out, out.widened(in[kScale]))});
}

constexpr std::array kDynamicInputs{Port{.name = "x", .types = {DataType::kF32}}};
constexpr std::array kDynamicOutputs{Port{.name = "y", .types = {DataType::kU8}},
                                     Port{.name = "scale", .types = {DataType::kF32}},
                                     Port{.name = "zero_point", .types = {DataType::kU8}}};
constexpr Prototype kDynamic{"DynamicQuantizeLinear", kDynamicInputs, kDynamicOutputs};

Shapes infer_dynamic(const Arguments& in) { return {in.shape(kX), Shape(), Shape()}; }

void lower_dynamic(const Arguments& in, Lowering& out) {
  const Operand y = out.output(0), scale = out.output(1), zero = out.output(2);
  const Operand x = in[kX].type() == DataType::kF32 && in[kX].tensor.is_dense()
                        ? in[kX]
                        : out.contiguous(in[kX], DataType::kF32);
  out.emit(out.target.plan(RangeFit{x.tensor.elements()}), {&x}, {&scale, &zero});
  out.apply_into(y, "QuantizeLinear", {in[kX], scale, zero});
}

constexpr std::array kLookUpInputs{Port{.name = "x", .types = kBytes, .in_place = true},
                                   Port{.name = "table", .types = kBytes}};
constexpr std::array kLookUpOutputs{Port{.name = "y", .types = kBytes, .same_type_as = 1}};
constexpr Prototype kLookUp{"LookUp", kLookUpInputs, kLookUpOutputs};

Inferred infer_look_up(const Arguments& in) {
  require_input_shape(in, 1, {256});
  return in.shape(kX);
}

void lower_look_up(const Arguments& in, Lowering& out) {
  const Operand table = out.contiguous(in[1], in[1].type());
  out.emit(out.target.plan(Translation{out.output(0).tensor, in[kX].tensor}), {&in[kX], &table},
           {&out.output(0)});
}

constexpr std::array kOperators{
    Operator{.prototype = &kQuantize,
             .attributes = kAttributes,
             .infer_types = quantized_type,
             .infer_shapes = one_shape<infer>,
             .lower = lower_quantize,
             .reads_constants = all_constants,
             .writes_slices = true,
             .is_elementwise = true},
    Operator{.prototype = &kDequantize,
             .attributes = kAttributes,
             .infer_types = dequantized_type,
             .infer_shapes = one_shape<infer>,
             .lower = lower_dequantize,
             .reads_constants = all_constants,
             .writes_slices = true,
             .is_elementwise = true},
    Operator{.prototype = &kDynamic, .infer_shapes = infer_dynamic, .lower = lower_dynamic},
    Operator{.prototype = &kLookUp,
             .infer_shapes = one_shape<infer_look_up>,
             .lower = lower_look_up,
             .writes_slices = true},
};

}  // namespace

std::span<const Operator> operators() { return kOperators; }

}  // namespace tilework::quantised::conversions
