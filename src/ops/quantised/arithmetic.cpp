// QLinearAdd, QLinearMul and QLinearAveragePool: a float operator between 8-bit tensors, in one
// pass.
#include "lower/registry.h"
#include "ops/activation.h"
#include "ops/quantised/quantised_plan.h"
#include "ops/sliding.h"

namespace tilework::quantised::arithmetic {
namespace {

constexpr Port single_scale(std::string_view name) {
  return {.name = name, .types = {DataType::kF32}};
}

constexpr std::array kOutputs{Port{.name = "y", .types = kBytes}};

// The last input is y's zero point.
Types infer_type(const Arguments& in) { return {type_given_by(in, in.inputs.size() - 1)}; }

std::vector<const Operand*> addresses_of(const Inputs& inputs) {
  std::vector<const Operand*> addresses;
  for (const auto& input : inputs) addresses.push_back(input ? &*input : nullptr);
  return addresses;
}

constexpr size_t kA = 0, kB = 3;
constexpr std::array kPairInputs{Port{.name = "a", .types = kBytes, .in_place = true},
                                 single_scale("a_scale"),
                                 zero_port("a_zero_point", kA),
                                 Port{.name = "b", .types = kBytes, .in_place = true},
                                 single_scale("b_scale"),
                                 zero_port("b_zero_point", kB),
                                 single_scale("y_scale"),
                                 zero_port("y_zero_point", -1)};
constexpr Prototype kAdd{"QLinearAdd", kPairInputs, kOutputs},
    kMultiply{"QLinearMul", kPairInputs, kOutputs};
constexpr std::array kPairAttributes{kActivation};

Inferred infer_pair(const Arguments& in) {
  for (const size_t port : {1, 4, 6}) check_single_scale(in, port);
  if (in.attributes.is_text(kActivation.name)) in.attributes.choice(kActivation.name, {"relu"});
  read_activation(in.attributes);
  Inferred shape = broadcast_together(in.shape(kA), in.shape(kB));
  require(shape.has_value(), Status::kBadShape, "b has shape ", in.shape(kB),
          "; expected one that broadcasts with ", in.shape(kA));
  return shape;
}

void lower_pair(const Arguments& in, Lowering& out) {
  const Operand& y = out.output(0);
  const Arithmetic problem{y.tensor, in[kA].broadcast_to(y.shape()).tensor,
                           in[kB].broadcast_to(y.shape()).tensor, &in.prototype == &kMultiply,
                           read_activation(in.attributes).coefficients};
  out.emit(out.target.plan(problem), addresses_of(in.inputs), {&y});
}

constexpr std::array kPoolInputs{Port{.name = "x", .types = kBytes}, single_scale("x_scale"),
                                 zero_port("x_zero_point", 0), single_scale("y_scale"),
                                 zero_port("y_zero_point", -1)};
constexpr Prototype kPool{"QLinearAveragePool", kPoolInputs, kOutputs};
constexpr std::array kPoolAttributes{
    AttributePort{"kernel_shape", AttributeKind::kIntegers, ""},
    kStrides,
    kPads,
    kDilations,
    kAutoPad,
    AttributePort{"ceil_mode", AttributeKind::kInteger, "0"},
    AttributePort{"count_include_pad", AttributeKind::kInteger, "0"}};

bool is_global(const Arguments& in) { return in.attributes.integers("kernel_shape").empty(); }

Shape taps_of(const Arguments& in) {
  return is_global(in) ? Shape{in.shape(0)[2], in.shape(0)[3]}
                       : read_per_axis(in.attributes, "kernel_shape", 2);
}

Sliding sliding_of(const Arguments& in) {
  return {in.attributes, in.shape(0), taps_of(in), pool_overhang(in.attributes)};
}

Inferred infer_pool(const Arguments& in) {
  require_input_shape(in, 0, Shape(4, kUnknown));
  for (const size_t port : {1, 3}) check_single_scale(in, port);
  if (!is_known(taps_of(in))) return Shape{in.shape(0)[0], in.shape(0)[1], kUnknown, kUnknown};
  require(product_of(taps_of(in)) >= 1 && product_of(taps_of(in)) <= kMostWindow, Status::kBadParam,
          "kernel_shape is ", taps_of(in), "; expected 1 to ", kMostWindow,
          " taps, whose sum cannot overflow");
  return image_shape(in.shape(0)[0], in.shape(0)[1], sliding_of(in).output);
}

void lower_pool(const Arguments& in, Lowering& out) {
  const Sliding sliding = sliding_of(in);
  const auto axis = [&](size_t i) {
    return pool::Axis{in.shape(0)[2 + i],   taps_of(in)[i],      sliding.strides[i],
                      sliding.dilations[i], sliding.pads[2 * i], sliding.pads[2 * i + 1]};
  };
  Inputs inputs = in.inputs;
  if (!has_adjacent(in[0].tensor, 1))
    inputs[0] = out.laid_as(in[0], channels_last(in[0].type(), in.shape(0)));
  const Operand& result = out.output(0);
  const Operand y = has_adjacent(result.tensor, 1)
                        ? result
                        : out.temporary(channels_last(result.type(), result.shape()));
  out.emit(out.target.plan(Average{y.tensor, inputs[0]->tensor, axis(0), axis(1),
                                   in.attributes.flag("count_include_pad")}),
           addresses_of(inputs), {&y});
  out.copy(y, result);
}

constexpr Operator pair_operator(const Prototype& prototype) {
  return {.prototype = &prototype,
          .attributes = kPairAttributes,
          .infer_types = infer_type,
          .infer_shapes = one_shape<infer_pair>,
          .lower = lower_pair,
          .writes_slices = true};
}

constexpr std::array kOperators{pair_operator(kAdd), pair_operator(kMultiply),
                                Operator{.prototype = &kPool,
                                         .attributes = kPoolAttributes,
                                         .infer_types = infer_type,
                                         .infer_shapes = one_shape<infer_pool>,
                                         .lower = lower_pool,
                                         .layout = Prefers::kChannelsLast,
                                         .writes_slices = true}};

}  // namespace

std::span<const Operator> operators() { return kOperators; }

}  // namespace tilework::quantised::arithmetic
