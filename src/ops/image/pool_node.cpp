// MaxPool and AveragePool in a graph. The kernels pool images: a line is an image of one row, and a
// volume is pooled plane by plane and then along its depth.
#include <cmath>

#include "lower/registry.h"
#include "ops/image/pool_plan.h"
#include "ops/sliding.h"

namespace tilework::pool {
namespace {

constexpr TypeSet kOrdered = kFloats | TypeSet{DataType::kI8, DataType::kU8};
constexpr std::array kMaxInputs{Port{.name = "x", .types = kOrdered}};
constexpr std::array kAnyMaxInputs{Port{.name = "x", .types = kOrdered | kReals}};
constexpr std::array kRealInputs{Port{.name = "x", .types = kReals}};
constexpr std::array kAverageInputs{Port{.name = "x", .types = kFloats}};
constexpr Port kY{.name = "y", .types = kOrdered | kReals, .same_type_as = 0};
constexpr std::array kOnlyY{kY};
constexpr std::array kYAndIndices{kY, Port{.name = "indices", .types = {DataType::kI64}}};
constexpr Prototype kMaxPool{"MaxPool", kAnyMaxInputs, kOnlyY};
constexpr Prototype kSumPool{"SumPool", kRealInputs, kOnlyY};
constexpr Prototype kAveragePool{"AveragePool", kAverageInputs, kOnlyY};
constexpr Prototype kIndexedPool{"MaxPoolWithIndices", kMaxInputs, kYAndIndices};

constexpr AttributePort kKernelShape{"kernel_shape", AttributeKind::kIntegers};
constexpr AttributePort kCeilMode{"ceil_mode", AttributeKind::kInteger, "0"};
constexpr std::array kMaxAttributes{kKernelShape, kStrides, kPads, kDilations, kAutoPad, kCeilMode};
constexpr std::array kAverageAttributes{
    kKernelShape,
    kStrides,
    kPads,
    kDilations,
    kAutoPad,
    kCeilMode,
    AttributePort{"count_include_pad", AttributeKind::kInteger, "0"}};
constexpr std::array kIndexedAttributes{
    kKernelShape,
    kStrides,
    kPads,
    kDilations,
    kAutoPad,
    kCeilMode,
    AttributePort{"column_major", AttributeKind::kInteger, "0"}};

Shape taps_of(const Arguments& in) {
  Shape taps = read_per_axis(in.attributes, "kernel_shape", count_spatial_axes(in.shape(0)));
  require(product_of(taps) <= 0x7fffffff, Status::kBadParam, "kernel_shape is ", taps,
          "; expected under 2^31 taps");
  return taps;
}

Sliding sliding_of(const Arguments& in) {
  return {in.attributes, in.shape(0), taps_of(in), pool_overhang(in.attributes)};
}

Inferred infer(const Arguments& in) {
  const Shape spatial = sliding_of(in).output;
  return image_shape(in.shape(0)[0], in.shape(0)[1], spatial);
}

Inferred infer_indexed(const Arguments& in) {
  require(in.rank(0) != 5 || !in.attributes.flag("column_major"), Status::kBadParam,
          "column_major is 1; expected 0 with 3 spatial axes");
  return infer(in);
}

Axis unpooled(int64_t size) { return {.input = size, .taps = 1, .stride = 1, .dilation = 1}; }

// The indices, if there are any, have y's strides.
void emit(Lowering& out, Problem problem, const Operand& x, const Operand& y,
          const Operand* indices) {
  problem.x = x.tensor;
  problem.y = y.tensor;
  out.emit(out.target.plan(problem), {&x}, {&y, indices});
}

// The indices of the second pass pick among those of the first.
void emit_volume(Lowering& out, Problem problem, const Axis& depth, const Operand& x) {
  const bool has_indices = problem.kind == Kind::kMaxWithIndices;
  const Operand& y = out.output(0);
  const Shape &from = x.shape(), &to = y.shape();
  const Operand source = problem.kind == Kind::kAverage ? out.widened(x) : x;
  const Shape halfway{from[0], from[1], from[2], to[3], to[4]};
  const bool planar = has_indices || x.tensor.strides[1] != 1;
  const auto laid = [&](DataType type, const Shape& shape) {
    return planar ? Tensor::make("the result", type, shape) : channels_last(type, shape);
  };
  const auto images = [&](const Operand& volume) {
    const Shape& s = volume.shape();
    if (planar) return out.reshape(volume, {s[0], s[1] * s[2], s[3], s[4]});
    return out.reshape(volume.permuted({0, 2, 1, 3, 4}), {s[0] * s[2], s[1], s[3], s[4]});
  };
  const auto columns = [&](const Operand& volume) {
    return out.reshape(volume, {to[0], to[1], volume.shape()[2], to[3] * to[4]});
  };
  const Operand planes = out.temporary(laid(source.type(), halfway));
  const Operand result = out.destination(y, laid(source.type(), to));
  const Operand first = out.temporary(laid(DataType::kI64, has_indices ? halfway : Shape(5)));
  const Operand second = out.temporary(laid(DataType::kI64, has_indices ? to : Shape(5)));
  if (planes.tensor.elements() > 0)
    emit(out, problem, images(source), images(planes), has_indices ? &first : nullptr);
  problem.rows = depth;
  problem.columns = unpooled(to[3] * to[4]);
  emit(out, problem, columns(planes), columns(result), has_indices ? &second : nullptr);
  out.copy(result, y);
  if (has_indices)
    out.apply_into(out.output(1), "Gather", {out.reshape(first, {product_of(halfway)}), second});
}

// For the pools that have no kernel: reduces a view of the windows of a padded copy.
void reduce_windows(const Arguments& in, Lowering& out, std::string_view op, double padding) {
  const Sliding sliding = sliding_of(in);
  const Shape taps = taps_of(in);
  const Operand& y = out.output(0);
  Shape sizes = in.shape(0), shape = y.shape(), axes;
  for (size_t i = 0; i < taps.size(); ++i) {
    sizes[2 + i] =
        std::max(sizes[2 + i] + sliding.pads[2 * i], (shape[2 + i] - 1) * sliding.strides[i] +
                                                         (taps[i] - 1) * sliding.dilations[i] + 1);
  }
  const Operand padded = out.temporary(Tensor::make("the padded image", y.type(), sizes));
  Operand image = padded;
  Shape strides = padded.tensor.strides;
  for (size_t i = 0; i < taps.size(); ++i) {
    image = image.sliced(static_cast<int>(2 + i), sliding.pads[2 * i], in.shape(0)[2 + i]);
    axes.push_back(std::ssize(shape));
    shape.push_back(taps[i]);
    strides.push_back(taps[i] > 1 ? strides[2 + i] * sliding.dilations[i] : 0);
    strides[2 + i] *= shape[2 + i] > 1 ? sliding.strides[i] : 0;
  }
  out.copy(out.scalar(y.type(), padding), padded);
  out.copy(in[0], image);
  out.apply_into(y, op, {padded.viewed(shape, strides), out.list(axes)});
}

void lower_sum(const Arguments& in, Lowering& out) { reduce_windows(in, out, "ReduceSum", 0); }

template <Kind K>
void lower(const Arguments& in, Lowering& out) {
  if (in[0].type() == DataType::kF64) return reduce_windows(in, out, "ReduceMax", -HUGE_VAL);
  const Sliding sliding = sliding_of(in);
  const Shape taps = taps_of(in);
  const auto axis = [&](size_t i) {
    return Axis{.input = in.shape(0)[2 + i],
                .taps = taps[i],
                .stride = sliding.strides[i],
                .dilation = sliding.dilations[i],
                .pad_before = sliding.pads[2 * i],
                .pad_after = sliding.pads[2 * i + 1]};
  };
  const size_t count = taps.size();
  const Problem problem{
      .kind = K,
      .rows = count > 1 ? axis(count - 2) : unpooled(1),
      .columns = axis(count - 1),
      .counts_padding = K == Kind::kAverage && in.attributes.flag("count_include_pad"),
      .column_major = K == Kind::kMaxWithIndices && in.attributes.flag("column_major")};
  if (count == 3) return emit_volume(out, problem, axis(0), in[0]);
  const auto image = [&](const Operand& x) { return count == 1 ? x.unsqueezed(2) : x; };
  emit(out, problem, image(in[0]), image(out.output(0)),
       K == Kind::kMaxWithIndices ? &out.output(1) : nullptr);
}

constexpr std::array kOperators{
    Operator{.prototype = &kMaxPool,
             .attributes = kMaxAttributes,
             .infer_shapes = one_shape<infer>,
             .lower = lower<Kind::kMax>,
             .writes_slices = true,
             .on_cuda = true},
    Operator{.prototype = &kAveragePool,
             .attributes = kAverageAttributes,
             .infer_shapes = one_shape<infer>,
             .lower = lower<Kind::kAverage>,
             .writes_slices = true,
             .on_cuda = true},
    Operator{.prototype = &kSumPool,
             .attributes = kMaxAttributes,
             .infer_shapes = one_shape<infer>,
             .lower = lower_sum},
    Operator{.prototype = &kIndexedPool,
             .attributes = kIndexedAttributes,
             .infer_shapes = one_shape<infer_indexed>,
             .lower = lower<Kind::kMaxWithIndices>,
             .layout = Prefers::kContiguous,
             .on_cuda = true},
};

}  // namespace

std::span<const Operator> operators() { return kOperators; }

}  // namespace tilework::pool
