// Shape, ConstantOfShape, Range and Concat, from which exporters build the shapes of other nodes.
#include <cmath>

#include "core/scalar.h"
#include "lower/registry.h"

namespace tilework::shape {
namespace {

constexpr std::array kShapeInputs{Port{.name = "x", .types = kAllTypes, .shape_only = true}};
constexpr std::array kShapeOutputs{Port{.name = "shape", .types = {DataType::kI64}}};
constexpr Prototype kShape{"Shape", kShapeInputs, kShapeOutputs};
constexpr std::array kRange{AttributePort{"start", AttributeKind::kInteger, "0"},
                            AttributePort{"end", AttributeKind::kInteger, "16"}};

Range axes_of(const Arguments& in) {
  const auto bound = [&](std::string_view name) {
    const int64_t axis = in.attributes.integer(name);
    return axis < 0 ? axis + in.rank(0) : axis;
  };
  return Range{bound("start"), bound("end")}.clipped(in.rank(0));
}

Inferred infer_shape(const Arguments& in) { return Shape{axes_of(in).size()}; }

void lower_shape(const Arguments& in, Lowering& out) {
  const Range axes = axes_of(in);
  out.copy(out.integers(axes.size(), [&](int64_t i) { return in.shape(0)[axes.begin + i]; }),
           out.output(0));
}

constexpr std::array kFillInputs{Port{.name = "shape", .types = kIndexTypes, .by_value = true},
                                 Port{.name = "value", .types = kAllTypes, .by_value = true}};
constexpr std::array kFillOutputs{Port{.name = "y", .types = kAllTypes, .same_type_as = 1}};
constexpr Prototype kFill{"ConstantOfShape", kFillInputs, kFillOutputs};

Inferred infer_fill(const Arguments& in) {
  Shape shape = in[0].integers();
  require(shape.empty() || std::ranges::min(shape) >= 0, Status::kBadShape, "shape is ", shape,
          "; expected no negative size");
  in.single(1);
  return shape;
}

void lower_fill(const Arguments& in, Lowering& out) {
  const Tensor& y = out.output(0).tensor;
  out.emit(out.target.plan_fill(y, read_bits(y.type, in[1].constant)), {}, {&out.output(0)});
}

constexpr std::array kRangeInputs{
    Port{.name = "start", .types = kNumbers, .by_value = true},
    Port{.name = "limit", .types = kNumbers, .same_type_as = 0, .by_value = true},
    Port{.name = "delta", .types = kNumbers, .same_type_as = 0, .by_value = true}};
constexpr Prototype kArange{"Range", kRangeInputs, kLikeFirstInput};

Inferred infer_range(const Arguments& in) {
  const auto count = [&]() -> double {
    if (kReals.contains(in[0].type())) {
      const auto of = [&](size_t port) { return in.single(port).numbers()[0]; };
      return of(2) == 0 ? NAN : std::ceil((of(1) - of(0)) / of(2));
    }
    const BitFields fields(in[0].type());
    const auto of = [&](size_t port) {
      return fields.rank(read_bits(in[0].type(), in.single(port).constant));
    };
    if (of(2) == 0) return NAN;
    const __int128 steps = (of(1) - of(0) + of(2) - (of(2) > 0 ? 1 : -1)) / of(2);
    return static_cast<double>(steps);
  }();
  require(count <= static_cast<double>(kSizeLimit), Status::kBadParam, "the range has ", count,
          " values; expected a delta other than 0, and at most 2^56");
  return Shape{static_cast<int64_t>(std::max(count, 0.0))};
}

void lower_range(const Arguments& in, Lowering& out) {
  const Operand& y = out.output(0);
  const int64_t count = y.shape()[0];
  if (!kReals.contains(y.type())) {
    const uint64_t start = in[0].integers()[0], delta = in[2].integers()[0];
    return out.copy(
        out.integers(count, [&](int64_t i) { return static_cast<int64_t>(start + i * delta); }), y);
  }
  const double start = in[0].numbers()[0], delta = in[2].numbers()[0];
  const auto fill = [&](std::byte* data) {
    for (int64_t i = 0; i < count; ++i)
      reinterpret_cast<double*>(data)[i] = start + static_cast<double>(i) * delta;
  };
  out.copy(out.table(DataType::kF64, {count}, fill), y);
}

constexpr std::array kConcatInputs{
    Port{.name = "inputs", .types = kAllTypes, .same_type_as = 0, .variadic = true}};
constexpr std::array kConcatOutputs{Port{.name = "y", .types = kAllTypes, .same_type_as = 0}};
constexpr Prototype kConcat{"Concat", kConcatInputs, kConcatOutputs};
constexpr std::array kAxis{AttributePort{"axis", AttributeKind::kInteger}};

Inferred infer_concat(const Arguments& in) {
  const size_t joined = in.axis("the first input");
  Shape shape = in.shape(0);
  for (size_t i = 1; i < in.inputs.size(); ++i) {
    const Shape& other = in.shape(i);
    for (size_t axis = 0; axis < shape.size(); ++axis) {
      require(
          other.size() == shape.size() && (axis == joined || common_size(shape[axis], other[axis])),
          Status::kBadShape, "input ", i, " has shape ", other, "; expected ", in.shape(0),
          " but for axis ", joined);
      if (axis != joined) shape[axis] = std::max(shape[axis], other[axis]);
    }
    const bool unknown = shape[joined] == kUnknown || other[joined] == kUnknown;
    shape[joined] = unknown ? kUnknown : std::min(shape[joined] + other[joined], kSizeLimit + 1);
  }
  return shape;
}

// Where the inputs lie one after another already.
std::vector<Operand> side_by_side(const Arguments& in, const Shapes& shapes) {
  const Operand& first = in[0];
  const int axis = in.axis();
  if (first.packable || first.tensor.strides[axis] <= 0) return {};
  int64_t offset = first.offset;
  for (const auto& input : in.inputs) {
    if (input->buffer != first.buffer || input->offset != offset ||
        input->tensor.strides != first.tensor.strides || input->tensor.elements() == 0)
      return {};
    offset += input->shape()[axis] * first.tensor.byte_stride(axis);
  }
  return {first.viewed(*shapes[0], first.tensor.strides)};
}

void lower_concat(const Arguments& in, Lowering& out) {
  const Operand& y = out.output(0);
  const int axis = in.axis();
  int64_t done = 0;
  for (const auto& input : in.inputs) {
    out.copy(*input,
             y.viewed(input->tensor.shape, y.tensor.strides, done * y.tensor.byte_stride(axis)));
    done += input->tensor.shape[axis];
  }
}

constexpr std::array kOperators{
    Operator{.prototype = &kShape,
             .attributes = kRange,
             .infer_shapes = one_shape<infer_shape>,
             .lower = lower_shape,
             .on_cuda = true},
    Operator{.prototype = &kFill,
             .infer_shapes = one_shape<infer_fill>,
             .outline = [](const Arguments& in) { return of_rank(in.length(0)); },
             .lower = lower_fill,
             .on_cuda = true},
    Operator{.prototype = &kArange,
             .infer_shapes = one_shape<infer_range>,
             .outline = [](const Arguments&) { return of_rank(1); },
             .lower = lower_range,
             .on_cuda = true},
    Operator{.prototype = &kConcat,
             .attributes = kAxis,
             .infer_shapes = one_shape<infer_concat>,
             .lower = lower_concat,
             .views = side_by_side,
             .writes_slices = true,
             .on_cuda = true},
};

}  // namespace

std::span<const Operator> operators() { return kOperators; }

}  // namespace tilework::shape
