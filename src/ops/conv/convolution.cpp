#include "ops/conv/convolution.h"

namespace tilework::conv {
namespace {

// Only the bias and the residual reach y, which a filter of no channels expresses.
void leave_out_the_sum(Convolution& c) {
  Shape filter(c.filter.rank(), 1), x = c.y.shape();
  filter[0] = c.y.shape()[1];
  filter[1] = x[1] = 0;
  c.x = c.x.viewed(x, {});
  c.filter = c.filter.viewed(filter, {});
  c.strides = c.dilations = Shape(c.starts.size(), 1);
  c.starts = Shape(c.starts.size());
}

// Cuts x to the part that the windows reach, and gives the pads. None if they miss it altogether.
std::optional<Shape> crop(Convolution& c) {
  Shape pads;
  for (int i = 0; i < std::ssize(c.starts); ++i) {
    const int64_t size = c.x.shape()[2 + i], taps = c.filter.shape()[2 + i];
    const int64_t end =
        c.starts[i] + (c.y.shape()[2 + i] - 1) * c.strides[i] + (taps - 1) * c.dilations[i] + 1;
    const Range inside = Range{c.starts[i], end}.clipped(size);
    if (inside.empty() || taps == 0) return std::nullopt;
    pads.insert(pads.end(), {inside.begin - c.starts[i], end - inside.end});
    // Less than a stride to spare adds no output, and leaves the rows of x whole.
    const int64_t last = size - inside.end < c.strides[i] ? size : inside.end;
    c.x = c.x.sliced(2 + i, inside.begin, last - inside.begin);
  }
  return pads;
}

void emit_planar(Lowering& out, Convolution c, const AttributeMap& attributes, bool activates) {
  std::optional<Shape> pads = crop(c);
  if (!pads) leave_out_the_sum(c);
  Settings settings{{"strides", c.strides},
                    {"dilations", c.dilations},
                    {"pads", pads.value_or(Shape{0})},
                    {"groups", attributes["groups"]},
                    {"algorithm", attributes["algorithm"]}};
  for (const std::string_view name : {kActivation.name, kSlope.name}) {
    if (activates) settings.push_back({name, attributes[name]});
  }
  out.apply_into(c.y, "Conv2D", {c.x, c.filter, c.bias, c.residual}, settings);
}

// Winograd's transform of one axis takes up to this many adjacent taps.
constexpr int64_t kMostLineTaps = 7;

// Whether a line's filter is beyond that transform as it stands, and the layer large enough for it.
bool is_worth_folding(const Lowering& out, const Convolution& c, const AttributeMap& attributes) {
  const Shape& filter = c.filter.shape();
  const int64_t taps = filter[2], dilation = c.dilations[0];
  return !out.target.gpu && c.y.type() == DataType::kF32 && c.strides[0] == 1 &&
         attributes.string("algorithm") != "direct" && taps >= 3 && taps <= 4 * kMostLineTaps &&
         (dilation > 1 || taps > kMostLineTaps) && filter[1] >= 32 &&
         filter[0] / attributes.integer("groups") >= 16 &&
         c.y.shape()[2] >= std::max<int64_t>(4 * taps * dilation, 128);
}

// Vocoders have long and dilated filters. A line that is folded into rows of `dilation` pixels has
// such taps one below the other, and a long filter is the sum of a few short ones.
void emit_folded(Lowering& out, Convolution c, const AttributeMap& attributes) {
  const int64_t taps = c.filter.shape()[2], width = c.dilations[0], length = c.y.shape()[2];
  const int64_t pieces = ceil_div(taps, kMostLineTaps), size = c.x.shape()[2];
  if (pieces > 1 || c.starts[0] % width != 0 || (size - length) % width != 0) {
    // To a piece, the padding would be most of a window.
    const int64_t reach = length + (taps - 1) * width;
    const Range inside = Range{-c.starts[0], size - c.starts[0]}.clipped(reach);
    const Operand padded =
        out.temporary(channels_last(c.x.type(), {c.x.shape()[0], c.x.shape()[1], reach}));
    const Operand zero = out.scalar(c.x.type(), 0);
    out.copy(zero, padded.sliced(2, 0, inside.begin));
    out.copy(c.x.sliced(2, inside.begin + c.starts[0], inside.size()),
             padded.sliced(2, inside.begin, inside.size()));
    out.copy(zero, padded.sliced(2, inside.end, reach - inside.end));
    c.x = padded;
    c.starts = {0};
  }
  // The first columns may have one row more than the others.
  for (const Range columns : {Range{0, length % width}, Range{length % width, width}}) {
    if (columns.empty()) continue;
    const auto folded = [&](const Operand& line) {
      const Shape &shape = line.shape(), &strides = line.tensor.strides;
      return line.viewed(
          {shape[0], shape[1], ceil_div(shape[2] - columns.begin, width), columns.size()},
          {strides[0], strides[1], strides[2] * width, strides[2]},
          columns.begin * line.tensor.byte_stride(2));
    };
    Convolution step{
        .y = folded(c.y), .x = folded(c.x), .bias = c.bias, .strides = {1, 1}, .dilations = {1, 1}};
    if (c.residual) step.residual = folded(*c.residual);
    for (int64_t i = 0; i < pieces; ++i) {
      const Range some = share(taps, pieces, i);
      step.filter = c.filter.sliced(2, some.begin, some.size()).unsqueezed(3);
      step.starts = {c.starts[0] / width + some.begin, 0};
      emit_planar(out, step, attributes, /*activates=*/i + 1 == pieces);
      step.bias.reset();
      step.residual = step.y;
    }
  }
}

// The taps along the depth that lie inside x, for one plane of y.
Range depth_taps(const Convolution& c, int64_t plane) {
  const int64_t first = c.starts[0] + plane * c.strides[0];
  return Range{ceil_div(-first, c.dilations[0]), ceil_div(c.x.shape()[2] - first, c.dilations[0])}
      .clipped(c.filter.shape()[2]);
}

void emit_volume(Lowering& out, Convolution c, const AttributeMap& attributes, bool activates);

// Planes of y that have the same taps. Each tap is a convolution over the other axes that adds to
// the one before. Its batch is the planes or the samples, whichever are more.
void emit_planes(Lowering& out, const Convolution& c, Range planes, const AttributeMap& attributes,
                 bool activates) {
  const auto emit_step = c.starts.size() == 3 ? emit_planar : emit_volume;
  std::vector<int> planes_first = first_axes(c.y.rank() - 1);
  std::swap(planes_first[0], planes_first[1]);
  const Range taps = depth_taps(c, planes.begin);
  const bool by_sample = c.y.shape()[0] < planes.size();
  for (int64_t i = 0; i < (by_sample ? c.y.shape()[0] : planes.size()); ++i) {
    const auto images = [&](const Operand& volume, int64_t first, int64_t step) {
      const Operand some = volume.sliced(2, first, planes.size(), step);
      return by_sample ? some.at(0, i).permuted(planes_first) : some.at(2, i);
    };
    const auto planar = [](const Shape& values) { return Shape(values.begin() + 1, values.end()); };
    Convolution step{.y = images(c.y, planes.begin, 1),
                     .x = c.x,
                     .filter = c.filter.at(2, 0),
                     .bias = c.bias,
                     .strides = planar(c.strides),
                     .dilations = planar(c.dilations),
                     .starts = planar(c.starts)};
    if (c.residual) step.residual = images(*c.residual, planes.begin, 1);
    if (taps.empty()) {
      leave_out_the_sum(step);
      emit_step(out, step, attributes, activates);
    }
    for (int64_t tap = taps.begin; tap < taps.end; ++tap) {
      step.x = images(c.x, c.starts[0] + planes.begin * c.strides[0] + tap * c.dilations[0],
                      c.strides[0]);
      step.filter = c.filter.at(2, tap);
      emit_step(out, step, attributes, activates && tap + 1 == taps.end);
      step.bias.reset();
      step.residual = step.y;
    }
  }
}

void emit_volume(Lowering& out, Convolution c, const AttributeMap& attributes, bool activates) {
  const Operand y = c.y;
  if (c.filter.shape()[2] > 1) {  // the sums so far pass through y
    c.y = out.destination(y, DataType::kF32);
    c.x = out.widened(c.x);
    c.filter = out.widened(c.filter);
    if (c.bias) c.bias = out.widened(*c.bias);
    if (c.residual) c.residual = out.widened(*c.residual);
  }
  for (Range planes; planes.begin < y.shape()[2]; planes.begin = planes.end) {
    // Both ends of the taps only fall, so planes with the same ones are neighbours.
    for (int64_t step = int64_t{1} << 56; step > 0; step /= 2) {
      if (planes.end + step <= y.shape()[2] &&
          depth_taps(c, planes.end + step - 1) == depth_taps(c, planes.begin))
        planes.end += step;
    }
    emit_planes(out, c, planes, attributes, activates);
  }
  out.copy(c.y, y);
}

}  // namespace

Convolution convolution_of(const Sliding& sliding, Operand y, Operand x, Operand filter) {
  Shape starts(sliding.output.size());
  for (size_t i = 0; i < starts.size(); ++i) starts[i] = -sliding.pads[2 * i];
  return {.y = std::move(y),
          .x = std::move(x),
          .filter = std::move(filter),
          .strides = sliding.strides,
          .dilations = sliding.dilations,
          .starts = std::move(starts)};
}

void emit(Lowering& out, Convolution convolution, const AttributeMap& attributes) {
  Convolution& c = convolution;
  if (c.starts.size() >= 3) return emit_volume(out, std::move(c), attributes, true);
  if (c.starts.size() == 1 && is_worth_folding(out, c, attributes))
    return emit_folded(out, std::move(c), attributes);
  if (c.starts.size() == 1) {  // an image of one row
    for (Operand* operand : {&c.y, &c.x, &c.filter}) *operand = operand->unsqueezed(2);
    if (c.residual) c.residual = c.residual->unsqueezed(2);
    c.strides = {1, c.strides[0]};
    c.dilations = {1, c.dilations[0]};
    c.starts = {0, c.starts[0]};
  }
  emit_planar(out, std::move(c), attributes, true);
}

}  // namespace tilework::conv
