// ConvTranspose, by phases. The outputs whose positions agree modulo the strides see one subset of
// the taps, and are a plain convolution of x with those, reversed. No product is spent on zeros.
#include <numeric>

#include "ops/conv/convolution.h"

namespace tilework::conv {
namespace {

// Input i and tap k reach output i * stride + k * dilation - pad_before.
struct Axis {
  int64_t taps, stride, dilation, pad_before, output;
};

std::vector<Axis> read_axes(const Arguments& in) {
  const size_t count = count_spatial_axes(in.shape(kX));
  const Window window(in.attributes, count);
  const Shape extra = read_per_axis(in.attributes, "output_padding", count, 0);
  const Shape& given = in.attributes.integers("output_shape");
  const Shape wanted = given.empty() ? given : read_per_axis(in.attributes, "output_shape", count);
  std::vector<Axis> axes;
  for (size_t i = 0; i < count; ++i) {
    const int64_t size = in.shape(kX)[2 + i];
    Axis& axis = axes.emplace_back(Axis{in.shape(kFilter)[2 + i], window.strides[i],
                                        window.dilations[i], window.pads[2 * i], kUnknown});
    if (size == kUnknown || axis.taps == kUnknown) continue;
    require(size > 0, Status::kBadShape, "x has shape ", in.shape(kX), "; expected no empty image");
    const int64_t whole = saturating_product({size - 1, axis.stride}) +
                          saturating_product({axis.taps - 1, axis.dilation}) + 1 + extra[i];
    require(whole <= kSizeLimit, Status::kBadShape, "the result has more than 2^56 elements");
    axis.output = whole - window.pads[2 * i] - window.pads[2 * i + 1];
    if (!wanted.empty() || window.auto_pad != AutoPad::kNone) {
      axis.output = wanted.empty() ? std::min(size * axis.stride, whole) : wanted[i];
      const int64_t total = std::max<int64_t>(whole - axis.output, 0);
      axis.pad_before = window.auto_pad == AutoPad::kSameUpper ? total / 2 : total - total / 2;
    }
    require(axis.output > 0, Status::kBadParam, "pads are ", window.pads,
            "; expected them to leave some of the result's size of ", whole);
  }
  return axes;
}

// Narrows c's filter and window to one phase along axis i.
void select_phase(Convolution& c, int i, const Axis& axis, int64_t phase) {
  const int64_t common = std::gcd(axis.stride, axis.dilation), step = axis.stride / common;
  const auto distance = [&](int64_t tap) { return phase + axis.pad_before - tap * axis.dilation; };
  int64_t last = axis.taps - 1;
  while (last >= 0 && distance(last) % axis.stride != 0) --last;
  c.filter = c.filter.sliced(2 + i, last, last < 0 ? 0 : last / step + 1, -step);
  c.dilations[i] = axis.dilation / common;
  c.starts[i] = distance(last) / axis.stride;
}

// Copies [phase, ..., column] to the rows of y, whose elements take turns among the phases.
void weave(Lowering& out, const Operand& phases, const Operand& y) {
  const int last = y.rank() - 1;
  const int64_t count = phases.shape()[0], whole = y.shape()[last] / count;
  std::vector<int> order = first_axes(phases.rank());
  for (int& axis : order) axis = (axis + 1) % phases.rank();
  const Operand from = phases.permuted(order), groups = from.sliced(last, 0, whole);
  out.copy(groups, *y.sliced(last, 0, whole * count).reshaped(groups.shape()));
  if (const int64_t rest = y.shape()[last] % count; rest > 0)
    out.copy(from.at(last, whole).sliced(last, 0, rest), y.sliced(last, whole * count, rest));
}

// As [C_out, C_in / groups, ...].
Operand forward_filter(Lowering& out, const Operand& filter, int64_t groups) {
  Shape shape = filter.shape();
  shape[0] /= groups;
  shape.insert(shape.begin(), groups);
  std::vector<int> order = first_axes(filter.rank() + 1);
  std::swap(order[1], order[2]);
  const Operand by_group = out.reshape(filter, shape).permuted(order);
  return out.reshape(by_group,
                     image_shape(groups * shape[2], shape[1], {shape.begin() + 3, shape.end()}));
}

}  // namespace

Inferred infer_transposed(const Arguments& in) {
  const int64_t groups = check_operands(in);
  const Shape &x = in.shape(kX), &filter = in.shape(kFilter);
  require(common_size(x[1], filter[0]).has_value(), Status::kBadShape, "filter has shape ", filter,
          "; expected size ", x[1], " on axis 0, which x has as its channels");
  Shape shape{x[0], product_of(std::array{groups, filter[1]})};
  require_input_shape(in, kBias, {shape[1]});
  for (const Axis& axis : read_axes(in)) shape.push_back(axis.output);
  return shape;
}

void lower_transposed(const Arguments& in, Lowering& out) {
  const std::vector<Axis> axes = read_axes(in);
  const Operand y = out.output(0);
  // In planes, the phases of a row would be stored one element at a time.
  std::optional<Operand> apart;
  if (const int64_t count = std::min(axes.back().stride, axes.back().output);
      count > 1 && y.tensor.strides[1] != 1 && y.rank() < kMaxRank) {
    Shape shape = y.shape();
    shape.back() = ceil_div(shape.back(), count);
    shape.insert(shape.begin(), count);
    apart = out.temporary(Tensor::make("the phases", y.type(), shape));
  }
  const Convolution whole{
      .y = y,
      .x = in[kX],
      .filter = forward_filter(out, in[kFilter], in.attributes.integer("groups")),
      .bias = in.inputs[kBias],
      .strides = Shape(axes.size(), 1),
      .dilations = Shape(axes.size()),
      .starts = Shape(axes.size())};
  int64_t phases = 1;
  for (const Axis& axis : axes) phases *= std::min(axis.stride, axis.output);
  for (int64_t phase = 0; phase < phases; ++phase) {
    Convolution part = whole;
    int64_t rest = phase;
    for (auto i = static_cast<int>(axes.size()); i-- > 0;) {
      const int64_t count = std::min(axes[i].stride, axes[i].output);
      const int64_t first = rest % count, size = ceil_div(axes[i].output - first, axes[i].stride);
      select_phase(part, i, axes[i], first);
      part.y = apart && i + 1 == std::ssize(axes)
                   ? apart->at(0, first).sliced(2 + i, 0, size)
                   : part.y.sliced(2 + i, first, size, axes[i].stride);
      rest /= count;
    }
    emit(out, std::move(part), in.attributes);
  }
  if (apart) weave(out, *apart, y);
}

}  // namespace tilework::conv
