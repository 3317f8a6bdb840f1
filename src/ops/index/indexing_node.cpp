// The operators that read or write at a tensor of indices, other than Gather itself.
#include "lower/registry.h"
#include "ops/index/gather_plan.h"
#include "ops/index/indexing_plan.h"

namespace tilework::indexing {
namespace {

enum Input : uint8_t { kData, kIndices, kUpdates };
constexpr std::array kScatterInputs{Port{.name = "data", .types = kAllTypes},
                                    Port{.name = "indices", .types = kIndexTypes},
                                    Port{.name = "updates", .types = kAllTypes, .same_type_as = 0}};
constexpr std::span kGatherInputs = std::span(kScatterInputs).first(2);
constexpr AttributePort kAxis{"axis", AttributeKind::kInteger, "0"};
constexpr AttributePort kReduction{"reduction", AttributeKind::kText, "none"};

// The indices give one coordinate of an element, and its other coordinates are their own.
void check_element_indices(const Arguments& in) {
  const Shape &data = in.shape(kData), &indices = in.shape(kIndices);
  const size_t indexed = in.axis("data");
  bool fits = indices.size() == data.size();
  for (size_t axis = 0; fits && axis < data.size(); ++axis)
    fits = axis == indexed || data[axis] == kUnknown || indices[axis] <= data[axis];
  require(fits, Status::kBadShape, "indices has shape ", indices,
          "; expected the rank of data, of shape ", data, ", and no larger size but on axis ",
          indexed);
}

// GatherElements

constexpr Prototype kGatherElements{"GatherElements", kGatherInputs, kLikeFirstInput};
constexpr std::array kGatherAttributes{kAxis};

Inferred infer_gather_elements(const Arguments& in) {
  check_element_indices(in);
  return in.shape(kIndices);
}

void lower_gather_elements(const Arguments& in, Lowering& out) {
  const Tensor &data = in[kData].tensor, &indices = in[kIndices].tensor;
  const int axis = in.axis();
  Tensor others{data.type, indices.shape, data.strides};
  others.strides[axis] = 0;
  const Loop loop =
      Loop::over(std::array<const Tensor*, 3>{&out.output(0).tensor, &others, &indices});
  out.emit(out.target.plan(gather::Problem{indices, size_of(data.type), data.shape[axis],
                                           data.byte_stride(axis), fold(loop)}),
           {&in[kData], &in[kIndices]}, {&out.output(0)});
}

// GatherND. The last axis of the indices holds coordinates for the first axes of data.

constexpr Prototype kGatherND{"GatherND", kGatherInputs, kLikeFirstInput};
constexpr std::array kBatchDims{AttributePort{"batch_dims", AttributeKind::kInteger, "0"}};

Inferred shape_of_parts(const Arguments& in, int64_t batch_axes) {
  const Shape &data = in.shape(kData), &indices = in.shape(kIndices);
  require(batch_axes >= 0 && batch_axes < std::min(in.rank(kData), in.rank(kIndices)) &&
              may_be_equal({data.begin(), data.begin() + batch_axes},
                           {indices.begin(), indices.begin() + batch_axes}) &&
              indices.back() <= in.rank(kData) - batch_axes,
          Status::kBadShape, "indices has shape ", indices, "; expected ", batch_axes,
          " batch axes of data, of shape ", data, ", and last, coordinates for some of its others");
  if (indices.back() == kUnknown) return std::nullopt;
  Shape shape(indices.begin(), indices.end() - 1);
  shape.insert(shape.end(), data.begin() + batch_axes + indices.back(), data.end());
  return shape;
}

// A list of positions along the first of `parts`, which is data's shape with the indexed axes as
// one.
struct Flattened {
  Operand positions;
  Shape parts;
};

Flattened flatten(const Arguments& in, Lowering& out, int64_t batch_axes) {
  const std::span data(in.shape(kData)), indices(in.shape(kIndices));
  const auto sizes = data.subspan(batch_axes, indices.back());
  const auto tuples = indices.first(indices.size() - 1);
  Flattened result{
      out.temporary(Tensor::make("indices", DataType::kI64, {tuples.begin(), tuples.end()})),
      {product_of(data.first(batch_axes + sizes.size()))}};
  result.parts.insert(result.parts.end(), sizes.end(), data.end());
  const Operand given = out.contiguous(in[kIndices], DataType::kI64);
  out.emit(
      out.target.plan(Flatten{
          given.shape(), {sizes.begin(), sizes.end()}, product_of(tuples.subspan(batch_axes))}),
      {&given}, {&result.positions});
  return result;
}

Inferred infer_gather_nd(const Arguments& in) {
  return shape_of_parts(in, in.attributes.integer("batch_dims"));
}

void lower_gather_nd(const Arguments& in, Lowering& out) {
  const Flattened flat = flatten(in, out, in.attributes.integer("batch_dims"));
  out.apply_into(out.output(0), "Gather", {out.reshape(in[kData], flat.parts), flat.positions});
}

// ScatterElements and ScatterND

constexpr Prototype kScatterElements{"ScatterElements", kScatterInputs, kLikeFirstInput};
constexpr Prototype kScatterND{"ScatterND", kScatterInputs, kLikeFirstInput};
constexpr std::array kElementsAttributes{kAxis, kReduction};
constexpr std::array kNDAttributes{kReduction};
constexpr size_t kMean = 5;

size_t reduction_of(const Arguments& in) {
  const size_t reduction =
      in.attributes.choice("reduction", {"none", "add", "mul", "max", "min", "mean"});
  require(reduction != kMean || kNumbers.contains(in[kData].type()), Status::kBadType,
          "data has type bool; expected numbers for a mean");
  return reduction;
}

struct Updates {
  Operand indices, values;
  int axis;
};

void emit_scatter(Lowering& out, const Operand& y, const Operand& data, const Updates& updates,
                  Reduction reduction) {
  DataType type = y.type();
  if (reduction != Reduction::kNone)
    type = kReals.contains(type) || type == DataType::kU64 ? wide_type(type) : DataType::kI64;
  const Operand to = out.destination(y, type), values = out.cast(updates.values, type);
  out.copy(data, to);
  out.emit(out.target.plan(
               Scatter{to.tensor, updates.indices.tensor, values.tensor, updates.axis, reduction}),
           {&updates.indices, &values}, {&to});
  out.copy(to, y);
}

// Of an element and its updates. That of integers is rounded down.
void emit_mean(Lowering& out, const Operand& y, const Operand& data, const Updates& updates) {
  const DataType type = kReals.contains(y.type())    ? DataType::kF64
                        : y.type() == DataType::kU64 ? y.type()
                                                     : DataType::kI64;
  const auto scattered = [&](const Operand& start, const Operand& values) {
    Operand sums = out.temporary(dense_like(y.tensor, type));
    emit_scatter(out, sums, start, {updates.indices, values, updates.axis}, Reduction::kAdd);
    return sums;
  };
  const Operand one = out.scalar(type, 1), own = out.cast(data, type),
                values = out.cast(updates.values, type);
  const Operand counts = scattered(one, one.broadcast_to(values.shape()));
  const Operand divisors =
      out.apply("GatherElements", {counts, updates.indices}, {{"axis", updates.axis}});
  if (type == DataType::kF64)
    return out.copy(
        scattered(out.apply("Div", {own, counts}), out.apply("Div", {values, divisors})), y);
  // Quotients and remainders are summed apart, so that nothing overflows.
  const auto remainder = [&](const Operand& a, const Operand& b) {
    return out.apply("Mod", {a, b}, {{"fmod", 1}});
  };
  const Operand wholes =
      scattered(out.apply("Div", {own, counts}), out.apply("Div", {values, divisors}));
  const Operand rests = scattered(remainder(own, counts), remainder(values, divisors));
  const Operand multiple = out.apply("Sub", {rests, out.apply("Mod", {rests, counts})});
  out.apply_into(y, "Add", {wholes, out.apply("Div", {multiple, counts})});
}

void scatter(const Arguments& in, Lowering& out, const Operand& y, const Operand& data,
             const Updates& updates) {
  const size_t reduction = reduction_of(in);
  if (reduction == kMean) return emit_mean(out, y, data, updates);
  emit_scatter(out, y, data, updates, static_cast<Reduction>(reduction));
}

Inferred infer_scatter_elements(const Arguments& in) {
  reduction_of(in);
  check_element_indices(in);
  require_input_shape(in, kUpdates, in.shape(kIndices));
  return in.shape(kData);
}

void lower_scatter_elements(const Arguments& in, Lowering& out) {
  if (in[kUpdates].tensor.elements() == 0) return out.copy(in[kData], out.output(0));
  scatter(in, out, out.output(0), in[kData], {in[kIndices], in[kUpdates], in.axis()});
}

Inferred infer_scatter_nd(const Arguments& in) {
  reduction_of(in);
  if (const Inferred parts = shape_of_parts(in, 0)) require_input_shape(in, kUpdates, *parts);
  return in.shape(kData);
}

void lower_scatter_nd(const Arguments& in, Lowering& out) {
  if (in[kUpdates].tensor.elements() == 0) return out.copy(in[kData], out.output(0));
  const Flattened flat = flatten(in, out, 0);
  Shape rows = flat.parts, strides(rows.size());
  rows[0] = flat.positions.tensor.elements();
  strides[0] = 1;
  scatter(in, out, out.output(0).viewed(flat.parts, {}), out.reshape(in[kData], flat.parts),
          {flat.positions.viewed(rows, strides), out.reshape(in[kUpdates], rows), 0});
}

// OneHot. An index out of range turns nothing on.

constexpr std::array kOneHotInputs{Port{.name = "indices", .types = kNumbers},
                                   Port{.name = "depth", .types = kNumbers, .by_value = true},
                                   Port{.name = "values", .types = kAllTypes}};
constexpr std::array kOneHotOutputs{Port{.name = "y", .types = kAllTypes, .same_type_as = 2}};
constexpr Prototype kOneHot{"OneHot", kOneHotInputs, kOneHotOutputs};
constexpr std::array kOneHotAttributes{AttributePort{"axis", AttributeKind::kInteger, "-1"}};

int new_axis(const Arguments& in) {
  return resolve_axis(in.attributes.integer("axis"), "the result", in.rank(0) + 1);
}

Inferred infer_one_hot(const Arguments& in) {
  const Operand& given = in.single(1);
  const double depth =
      kReals.contains(given.type()) ? given.numbers()[0] : static_cast<double>(given.integers()[0]);
  require(depth >= 1 && depth <= static_cast<double>(kSizeLimit), Status::kBadParam, "depth is ",
          depth, "; expected 1 to 2^56");
  require_input_shape(in, 2, {2});
  Shape shape = in.shape(0);
  shape.insert(shape.begin() + new_axis(in), static_cast<int64_t>(depth));
  return shape;
}

void lower_one_hot(const Arguments& in, Lowering& out) {
  const Operand& y = out.output(0);
  const int axis = new_axis(in);
  const int64_t depth = y.shape()[axis];
  const Operand indices = out.cast(in[0], DataType::kI64).unsqueezed(axis);
  const auto equals_from = [&](int64_t first) {
    Shape shape(y.rank() - axis, 1);
    shape[0] = depth;
    return out.apply(
        "Equal",
        {indices, out.integers(depth, [&](int64_t i) { return first + i; }).viewed(shape, {})});
  };
  const Operand is_on = out.apply("Or", {equals_from(0), equals_from(-depth)});
  out.apply_into(y, "Where", {in[2].at(0, 1), in[2].at(0, 0), is_on});
}

constexpr std::array kOperators{
    Operator{.prototype = &kGatherElements,
             .attributes = kGatherAttributes,
             .infer_shapes = one_shape<infer_gather_elements>,
             .lower = lower_gather_elements,
             .layout = Prefers::kContiguous},
    Operator{.prototype = &kGatherND,
             .attributes = kBatchDims,
             .infer_shapes = one_shape<infer_gather_nd>,
             .lower = lower_gather_nd,
             .layout = Prefers::kContiguous},
    Operator{.prototype = &kScatterElements,
             .attributes = kElementsAttributes,
             .infer_shapes = one_shape<infer_scatter_elements>,
             .lower = lower_scatter_elements},
    Operator{.prototype = &kScatterND,
             .attributes = kNDAttributes,
             .infer_shapes = one_shape<infer_scatter_nd>,
             .lower = lower_scatter_nd,
             .layout = Prefers::kContiguous},
    Operator{.prototype = &kOneHot,
             .attributes = kOneHotAttributes,
             .infer_shapes = one_shape<infer_one_hot>,
             .outline = [](const Arguments& in) { return of_rank(in.rank(0) + 1); },
             .lower = lower_one_hot,
             .layout = Prefers::kContiguous}};

}  // namespace

std::span<const Operator> operators() { return kOperators; }

}  // namespace tilework::indexing
