// Softmax, and the operators that normalise by a mean, a deviation or a norm.
#include "lower/registry.h"
#include "ops/elementwise/elementwise_plan.h"
#include "ops/norm/normalization_plan.h"

namespace tilework::normalization {
namespace {

enum Input : uint8_t { kX, kScale, kBias };
constexpr Port kValues{.name = "x", .types = kFloats, .in_place = true};
constexpr std::array kOnlyX{kValues};
constexpr std::array kAffine{kValues, Port{.name = "scale", .types = kFloats, .optional = true},
                             Port{.name = "bias", .types = kFloats, .optional = true}};
constexpr AttributePort kLastAxis{"axis", AttributeKind::kInteger, "-1"};
constexpr AttributePort kEpsilon{"epsilon", AttributeKind::kNumber, "1e-5"};

double epsilon_of(const Arguments& in) {
  const double epsilon = in.attributes.number("epsilon");
  require(epsilon >= 0, Status::kBadParam, "epsilon is ", epsilon, "; expected at least 0");
  return epsilon;
}

struct Terms {
  float epsilon = 0;
  std::optional<Operand> scale, bias;  // as the plan takes them
};

void emit(Lowering& out, Kind kind, const Operand& y, const Operand& x, Range axes,
          const Terms& terms = {}) {
  Tensor layout = dense_along(y.tensor, y.type(), axes);
  // Rows this short would leave most lanes idle, and have the same sums as columns.
  if (const Slices rows = slices_of(layout, axes); rows.inner == 1 && rows.length <= 4) {
    for (int axis = 0; axis < y.rank(); ++axis) {
      int64_t& stride = layout.strides[axis];
      stride = axis >= axes.begin && axis < axes.end ? stride * rows.outer : stride / rows.length;
    }
  }
  const Operand from = out.laid_as(x, layout), to = out.destination(y, layout);
  out.emit(out.target.plan(Problem{kind, y.type(), slices_of(layout, axes), terms.epsilon}),
           {&from, terms.scale ? &*terms.scale : nullptr, terms.bias ? &*terms.bias : nullptr},
           {&to});
  out.copy(to, y);
}

// Softmax and LogSoftmax

constexpr std::array kScores{Port{.name = "x", .types = kReals, .in_place = true}};
constexpr Prototype kSoftmax{"Softmax", kScores, kLikeFirstInput};
constexpr Prototype kLogSoftmax{"LogSoftmax", kScores, kLikeFirstInput};
constexpr std::array kSoftmaxAttributes{
    kLastAxis, AttributePort{"with_later_axes", AttributeKind::kInteger, "0"}};

Range slice_axes(const Arguments& in) {
  return {in.axis(), in.attributes.flag("with_later_axes") ? in.rank(kX) : in.axis() + 1};
}

Inferred infer_softmax(const Arguments& in) {
  slice_axes(in);
  return in.shape(kX);
}

// Where the kernels do not reach: in f64, and on a GPU.
void emit_softmax_in_steps(Lowering& out, Kind kind, const Operand& given, Range axes) {
  const Operand x = out.widened(given), &y = out.output(0);
  const Operand list = out.integers(axes.size(), [&](int64_t i) { return axes.begin + i; });
  const auto sum = [&](const Operand& terms) {
    return out.apply("ReduceSum", {terms, list}, {{"keepdims", 1}});
  };
  const Operand largest = out.apply("ReduceMax", {x, list}, {{"keepdims", 1}});
  const Operand terms = out.destination(y, x.type());
  if (x.type() == DataType::kF32 && kind == Kind::kSoftmax) {
    elementwise::emit<functions::ExpDifference>(out, terms, {&x, &largest});
    return out.apply_into(y, "Div", {terms, sum(terms)});
  }
  const Operand below = out.apply("Sub", {x, largest});
  out.apply_into(terms, "Exp", {below});
  if (kind == Kind::kSoftmax) return out.apply_into(y, "Div", {terms, sum(terms)});
  // As in the kernel, one largest term stays out of the sum.
  const Operand ties = out.cast(out.apply("Equal", {x, largest}), x.type());
  const Operand rest = out.apply("Add", {sum(out.apply("Sub", {terms, ties})),
                                         out.apply("Sub", {sum(ties), out.scalar(x.type(), 1)})});
  out.apply_into(y, "Sub", {below, out.apply("Log1p", {rest})});
}

template <Kind K>
void lower_softmax(const Arguments& in, Lowering& out) {
  if (out.target.gpu || in[kX].type() == DataType::kF64)
    return emit_softmax_in_steps(out, K, in[kX], slice_axes(in));
  emit(out, K, out.output(0), in[kX], slice_axes(in));
}

// LayerNormalization and RMSNormalization, over `axis`, and by default the later ones

constexpr Prototype kLayerNorm{"LayerNormalization", kAffine, kLikeFirstInput};
constexpr Prototype kRmsNorm{"RMSNormalization", kAffine, kLikeFirstInput};
constexpr std::array kLayerAttributes{
    kLastAxis, kEpsilon, AttributePort{"with_later_axes", AttributeKind::kInteger, "1"}};

Inferred infer_layer(const Arguments& in) {
  slice_axes(in);
  epsilon_of(in);
  for (const Input port : {kScale, kBias}) {
    if (in.inputs[port]) require_broadcast(kAffine[port].name, in.shape(port), in.shape(kX));
  }
  return in.shape(kX);
}

template <Kind K>
void lower_layer(const Arguments& in, Lowering& out) {
  const Operand& y = out.output(0);
  const Range axes = slice_axes(in);
  Terms terms{static_cast<float>(epsilon_of(in))};
  const auto differs_between_slices = [&](Input port) {
    if (!in.inputs[port]) return false;
    Shape strides = in[port].broadcast_to(y.shape()).tensor.strides;
    strides.erase(strides.begin() + axes.begin, strides.begin() + axes.end);
    return std::ranges::count(strides, 0) < std::ssize(strides);
  };
  if (differs_between_slices(kScale) || differs_between_slices(kBias)) {
    const Operand wide = out.destination(y, DataType::kF32);
    emit(out, K, wide, in[kX], axes, terms);
    if (in.inputs[kScale]) out.apply_into(wide, "Mul", {wide, out.widened(in[kScale])});
    if (in.inputs[kBias]) out.apply_into(wide, "Add", {wide, out.widened(in[kBias])});
    return out.copy(wide, y);
  }
  const auto along_a_slice = [&](Input port) -> std::optional<Operand> {
    if (!in.inputs[port]) return std::nullopt;
    Operand values = in[port].broadcast_to(y.shape());
    for (int axis = y.rank(); axis-- > 0;) {
      if (axis < axes.begin || axis >= axes.end) values = values.at(axis, 0);
    }
    return out.contiguous(values, DataType::kF32);
  };
  terms.scale = along_a_slice(kScale);
  terms.bias = along_a_slice(kBias);
  emit(out, K, y, in[kX], axes, terms);
}

// LpNormalization

constexpr Prototype kLpNorm{"LpNormalization", kOnlyX, kLikeFirstInput};
constexpr std::array kLpAttributes{kLastAxis, AttributePort{"p", AttributeKind::kInteger, "2"}};

Inferred infer_lp(const Arguments& in) {
  in.axis();
  const int64_t p = in.attributes.integer("p");
  require(p == 1 || p == 2, Status::kBadParam, "p is ", p, "; expected 1 or 2");
  return in.shape(kX);
}

void lower_lp(const Arguments& in, Lowering& out) {
  emit(out, in.attributes.integer("p") == 1 ? Kind::kL1 : Kind::kL2, out.output(0), in[kX],
       {in.axis(), in.axis() + 1});
}

// GroupNormalization and InstanceNormalization

constexpr std::array kPerChannel{kValues, Port{.name = "scale", .types = kFloats},
                                 Port{.name = "bias", .types = kFloats}};
constexpr Prototype kGroupNorm{"GroupNormalization", kPerChannel, kLikeFirstInput};
constexpr Prototype kInstanceNorm{"InstanceNormalization", kPerChannel, kLikeFirstInput};
constexpr std::array kGroupAttributes{AttributePort{"groups", AttributeKind::kInteger}, kEpsilon};
constexpr std::array kInstanceAttributes{kEpsilon};

int64_t channels_of(const Arguments& in) {
  require(in.rank(kX) >= 2, Status::kBadShape, "x has shape ", in.shape(kX),
          "; expected [N, C, ...]");
  return in.shape(kX)[1];
}

int64_t groups_of(const Arguments& in) {
  const int64_t channels = channels_of(in);
  if (&in.prototype == &kInstanceNorm) return channels;
  const int64_t groups = in.attributes.integer("groups");
  require(groups >= 1 && (channels == kUnknown || channels % groups == 0), Status::kBadParam,
          "groups is ", groups, "; expected it to divide the channels of x, of shape ",
          in.shape(kX));
  return groups;
}

// The scale and the bias have a value for each channel, or for each group.
Inferred infer_groups(const Arguments& in) {
  epsilon_of(in);
  const Shape by_group{groups_of(in)};
  for (const Input port : {kScale, kBias}) {
    if (!may_be_equal(in.shape(port), by_group)) require_input_shape(in, port, {channels_of(in)});
  }
  return in.shape(kX);
}

void lower_groups(const Arguments& in, Lowering& out) {
  const Operand& y = out.output(0);
  const int64_t samples = y.shape()[0], channels = y.shape()[1];
  const int64_t pixels = y.tensor.elements() / (samples * channels);
  const bool is_last = pixels == 1 || (channels > 1 && y.tensor.strides[1] == 1);
  const Tensor layout =
      is_last ? channels_last(y.type(), y.shape()) : Tensor::make("y", y.type(), y.shape());
  const auto per_channel = [&](Input port) {
    const int64_t given = in.shape(port)[0];
    return out.contiguous(in[port].unsqueezed(1).broadcast_to({given, channels / given}),
                          DataType::kF32);
  };
  const Operand x = out.laid_as(in[kX], layout), to = out.destination(y, layout);
  const Operand scale = per_channel(kScale), bias = per_channel(kBias);
  out.emit(out.target.plan(
               Groups{y.type(), samples, channels, pixels, groups_of(in), is_last, epsilon_of(in)}),
           {&x, &scale, &bias}, {&to});
  out.copy(to, y);
}

// LRN: x / (bias + alpha * the mean of the squares in a window of channels) ^ beta

constexpr std::array kLrnInputs{Port{.name = "x", .types = kFloats}};
constexpr Prototype kLrn{"LRN", kLrnInputs, kLikeFirstInput};
constexpr std::array kLrnAttributes{AttributePort{"size", AttributeKind::kInteger},
                                    AttributePort{"alpha", AttributeKind::kNumber, "1e-4"},
                                    AttributePort{"beta", AttributeKind::kNumber, "0.75"},
                                    AttributePort{"bias", AttributeKind::kNumber, "1"}};

Inferred infer_lrn(const Arguments& in) {
  channels_of(in);
  const int64_t size = in.attributes.integer("size");
  require(size >= 1, Status::kBadParam, "size is ", size, "; expected at least 1");
  return in.shape(kX);
}

void lower_lrn(const Arguments& in, Lowering& out) {
  const int64_t size = in.attributes.integer("size"), channels = channels_of(in);
  const auto number = [&](double value) { return out.scalar(DataType::kF32, value); };
  const Operand x = out.widened(in[kX]), squares = out.apply("Mul", {x, x});
  const Operand sums = out.temporary(squares.tensor);
  out.copy(squares, sums);
  for (int64_t shift = -std::min((size - 1) / 2, channels - 1);
       shift <= std::min(size / 2, channels - 1); ++shift) {
    if (shift == 0) continue;
    const Range inside = Range{-shift, channels - shift}.clipped(channels);
    const Operand part = sums.sliced(1, inside.begin, inside.size());
    out.apply_into(part, "Add", {part, squares.sliced(1, inside.begin + shift, inside.size())});
  }
  const Operand factor = number(in.attributes.number("alpha") / static_cast<double>(size)),
                bias = number(in.attributes.number("bias"));
  elementwise::emit<functions::ScaleAndShift>(out, sums, {&sums, &factor, &bias});
  const Operand y = out.destination(out.output(0), DataType::kF32);
  elementwise::emit<functions::DivideByPower>(out, y, {&x, &sums},
                                              {static_cast<float>(in.attributes.number("beta"))});
  out.copy(y, out.output(0));
}

constexpr std::array kOperators{
    Operator{.prototype = &kSoftmax,
             .attributes = kSoftmaxAttributes,
             .infer_shapes = one_shape<infer_softmax>,
             .lower = lower_softmax<Kind::kSoftmax>,
             .on_cuda = true},
    Operator{.prototype = &kLogSoftmax,
             .attributes = kSoftmaxAttributes,
             .infer_shapes = one_shape<infer_softmax>,
             .lower = lower_softmax<Kind::kLogSoftmax>},
    Operator{.prototype = &kLayerNorm,
             .attributes = kLayerAttributes,
             .infer_shapes = one_shape<infer_layer>,
             .lower = lower_layer<Kind::kLayer>},
    Operator{.prototype = &kRmsNorm,
             .attributes = kLayerAttributes,
             .infer_shapes = one_shape<infer_layer>,
             .lower = lower_layer<Kind::kRms>},
    Operator{.prototype = &kLpNorm,
             .attributes = kLpAttributes,
             .infer_shapes = one_shape<infer_lp>,
             .lower = lower_lp},
    Operator{.prototype = &kGroupNorm,
             .attributes = kGroupAttributes,
             .infer_shapes = one_shape<infer_groups>,
             .lower = lower_groups},
    Operator{.prototype = &kInstanceNorm,
             .attributes = kInstanceAttributes,
             .infer_shapes = one_shape<infer_groups>,
             .lower = lower_groups},
    Operator{.prototype = &kLrn,
             .attributes = kLrnAttributes,
             .infer_shapes = one_shape<infer_lrn>,
             .lower = lower_lrn},
};

}  // namespace

std::span<const Operator> operators() { return kOperators; }

}  // namespace tilework::normalization
