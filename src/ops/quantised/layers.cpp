// QLinearConv and QLinearMatMul, and ConvInteger and MatMulInteger, which give their bare sums.
#include "lower/registry.h"
#include "ops/activation.h"
#include "ops/quantised/emit.h"
#include "ops/sliding.h"

namespace tilework::quantised::layers {
namespace {

using enum Scaling::Input;

constexpr std::array<Port, 10> scaled_inputs(const std::array<std::string_view, 6>& names) {
  return {Port{.name = names[0], .types = kBytes},
          scale_port(names[1]),
          zero_port(names[2], kX),
          Port{.name = names[3], .types = kBytes, .packs = true},
          scale_port(names[4]),
          zero_port(names[5], kFilter),
          scale_port("y_scale", /*optional=*/true),
          zero_port("y_zero_point", -1),
          Port{.name = "bias", .types = {DataType::kI32, DataType::kF32}, .optional = true},
          Port{.name = "residual", .types = {DataType::kF32}, .optional = true}};
}

constexpr std::array<Port, 4> integer_inputs(const std::array<Port, 10>& scaled) {
  return {scaled[kX], scaled[kFilter], scaled[kXZero], zero_port(scaled[kFilterZero].name, 1)};
}

constexpr auto kConvInputs =
    scaled_inputs({"x", "x_scale", "x_zero_point", "filter", "filter_scale", "filter_zero_point"});
constexpr auto kMatMulInputs =
    scaled_inputs({"a", "a_scale", "a_zero_point", "b", "b_scale", "b_zero_point"});
constexpr auto kIntegerConvInputs = integer_inputs(kConvInputs),
               kIntegerMatMulInputs = integer_inputs(kMatMulInputs);
constexpr std::array kScaled{Port{.name = "y", .types = kBytes | TypeSet{DataType::kF32}}};
constexpr std::array kBare{Port{.name = "y", .types = {DataType::kI32}}};
constexpr Prototype kConv{"QLinearConv", kConvInputs, kScaled},
    kMatMul{"QLinearMatMul", kMatMulInputs, kScaled},
    kIntegerConv{"ConvInteger", kIntegerConvInputs, kBare},
    kIntegerMatMul{"MatMulInteger", kIntegerMatMulInputs, kBare};

constexpr AttributePort kGroups{"groups", AttributeKind::kInteger, "1"};
constexpr std::array kConvAttributes{kStrides, kPads,       kDilations, kAutoPad,
                                     kGroups,  kActivation, kSlope};
constexpr std::array kIntegerConvAttributes{kStrides, kPads, kDilations, kAutoPad, kGroups};
constexpr std::array kMatMulAttributes{kActivation, kSlope,
                                       AttributePort{"transpose_b", AttributeKind::kInteger, "0"}};

// A node of either kind, with the ports of the scaled one.
Arguments with_all_ports(const Arguments& in) {
  if (in.inputs.size() == kConvInputs.size()) return in;
  Arguments all{&in.prototype == &kIntegerConv ? kConv : kMatMul, in.attributes,
                Inputs(kConvInputs.size())};
  for (size_t i = 0; const size_t port : {kX, kFilter, kXZero, kFilterZero})
    all.inputs[port] = in.inputs[i++];
  return all;
}

Types infer_type(const Arguments& in) {
  require(in.inputs[kYScale] || !in.inputs[kYZero], Status::kBadParam,
          "y_zero_point is given; expected y_scale with it");
  return {in.inputs[kYScale] ? type_given_by(in, kYZero) : DataType::kF32};
}

// The float operator's shape, for a node of that name with these inputs and as many attributes.
Shape shape_from(std::string_view name, const Arguments& in, Shape x, Shape filter) {
  const Operator& op = find_operator(name);
  AttributeMap attributes = in.attributes;
  attributes.complete(op.attributes);
  Arguments floats{*op.prototype, attributes, Inputs(op.prototype->inputs.size())};
  floats.inputs[0] = Operand{{DataType::kF32, std::move(x)}};
  floats.inputs[1] = Operand{{DataType::kF32, std::move(filter)}};
  return op.infer_shapes(floats)[0].value();
}

void check_epilogue(const Arguments& in, const Shape& y, int64_t columns, int64_t depth) {
  if (!in.inputs[kXScale]) return;
  for (const size_t port : {kXScale, kFilterScale}) check_constant_scales(in, port);
  check_single_scale(in, kYScale);
  require(depth <= kMostDepth, Status::kBadShape, "each sum has ", depth,
          " products; expected at most ", kMostDepth, ", which cannot overflow i32");
  require_input_shape(in, kBias, {columns});
  require_input_shape(in, kResidual, y);
  require(
      !in.inputs[kYScale] || (read_activation(in.attributes).is_clip() && !in.inputs[kResidual]),
      Status::kBadParam,
      "y_scale is given; expected no residual with it, and no activation but a clip");
}

Inferred infer_conv(const Arguments& given) {
  const Arguments in = with_all_ports(given);
  const Shape& filter = in.shape(kFilter);
  Shape y = shape_from("Conv", in, in.shape(kX), filter);
  check_single_scale(in, kXScale);
  for (const size_t port : {kFilterScale, kFilterZero}) {
    if (in.inputs[port] && !common_size(product_of(in.shape(port)), 1))
      require_input_shape(in, port, {filter[0]});
  }
  check_epilogue(in, y, filter[0], product_of(std::span(filter).subspan(1)));
  return y;
}

Arguments matmul_operands(const Arguments& given) {
  Arguments in = with_all_ports(given);
  if (&given.prototype != &kMatMul || !in.attributes.flag("transpose_b")) return in;
  require_input_shape(in, kFilter, Shape(2, kUnknown));
  Tensor& b = in.inputs[kFilter]->tensor;
  std::ranges::reverse(b.shape);
  std::ranges::reverse(b.strides);
  return in;
}

// One value, or a list along the rows or the columns, or that for each matrix of a batch.
void check_along(const Arguments& in, size_t port, size_t of, int back) {
  if (!in.inputs[port] || common_size(product_of(in.shape(port)), 1)) return;
  Shape each = in.shape(of);
  each.insert(each.begin(), each.size() < 2 ? 2 : 0, 1);  // a vector has no such list
  each.rbegin()[2 - back] = 1;
  if (in.rank(of) < 2 || in.rank(port) == 1)
    return require_input_shape(in, port, {in.rank(of) < 2 ? 1 : each.rbegin()[back - 1]});
  require_broadcast(in.prototype.input(port).name, in.shape(port), each);
}

Inferred infer_matmul(const Arguments& given) {
  const Arguments in = matmul_operands(given);
  const Shape &a = in.shape(kX), &b = in.shape(kFilter);
  Shape y = shape_from("MatMul", in, a, b);
  for (const size_t port : {kXScale, kXZero}) check_along(in, port, kX, 2);
  for (const size_t port : {kFilterScale, kFilterZero}) check_along(in, port, kFilter, 1);
  check_epilogue(in, y, b.size() > 1 ? b.back() : 1,
                 std::max(a.back(), b[b.size() > 1 ? b.size() - 2 : 0]));
  return y;
}

void lower_conv(const Arguments& in, Lowering& out) { emit_conv(with_all_ports(in), out); }
void lower_matmul(const Arguments& in, Lowering& out) { emit_matmul(matmul_operands(in), out); }

// A table of the scales is of use only if the input's is among the constants.
uint32_t matmul_constants(uint32_t ports) {
  return (ports >> kXScale & 1) != 0 ? ports : 1U << kFilterZero;
}

constexpr std::array kOperators{
    Operator{.prototype = &kConv,
             .attributes = kConvAttributes,
             .infer_types = infer_type,
             .infer_shapes = one_shape<infer_conv>,
             .lower = lower_conv,
             .reads_constants = all_constants,
             .layout = Prefers::kChannelsLast,
             .writes_slices = true},
    Operator{.prototype = &kIntegerConv,
             .attributes = kIntegerConvAttributes,
             .infer_shapes = one_shape<infer_conv>,
             .lower = lower_conv,
             .reads_constants = all_constants,
             .layout = Prefers::kChannelsLast},
    Operator{.prototype = &kMatMul,
             .attributes = kMatMulAttributes,
             .infer_types = infer_type,
             .infer_shapes = one_shape<infer_matmul>,
             .lower = lower_matmul,
             .reads_constants = matmul_constants,
             .layout = Prefers::kContiguous},
    Operator{.prototype = &kIntegerMatMul,
             .infer_shapes = one_shape<infer_matmul>,
             .lower = lower_matmul,
             .reads_constants = all_constants,
             .layout = Prefers::kContiguous},
};

}  // namespace

std::span<const Operator> operators() { return kOperators; }

}  // namespace tilework::quantised::layers
