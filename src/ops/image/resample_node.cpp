// The operators that sample an image between its pixels.
#include "cpu/cost.h"
#include "lower/registry.h"
#include "ops/image/resample_plan.h"
#include "ops/image/resize.h"
#include "ops/image/roi_align.h"
#include "ops/sliding.h"

namespace tilework::resample {
namespace {

// Resize and Interpolate

constexpr std::array<Port, 4> resize_inputs(TypeSet types) {
  return {Port{.name = "x", .types = types},
          Port{.name = "scales", .types = {DataType::kF32}, .optional = true, .by_value = true},
          list_port("sizes", true),
          Port{.name = "roi", .types = kReals, .optional = true, .by_value = true}};
}
constexpr auto kResizeInputs = resize_inputs(kAllTypes);
constexpr auto kInterpolateInputs = resize_inputs(kFloats | TypeSet{DataType::kI8, DataType::kU8});
constexpr Prototype kResize{"Resize", kResizeInputs, kLikeFirstInput};
constexpr Prototype kInterpolate{"Interpolate", kInterpolateInputs, kLikeFirstInput};

constexpr AttributePort kAxes{"axes", AttributeKind::kIntegers, ""};
constexpr AttributePort kCoordinates{"coordinates", AttributeKind::kText, "half_pixel"};
constexpr AttributePort kAspectRatio{"aspect_ratio", AttributeKind::kText, "stretch"};
constexpr AttributePort kExtrapolation{"extrapolation", AttributeKind::kNumber, "0"};
constexpr AttributePort kLinear{"mode", AttributeKind::kText, "linear"};
constexpr std::array kResizeAttributes{
    kAxes, kCoordinates, AttributePort{"rounding", AttributeKind::kText, "round_prefer_floor"},
    kAspectRatio, kExtrapolation};
constexpr std::array kInterpolateAttributes{
    kAxes,
    kCoordinates,
    kAspectRatio,
    kExtrapolation,
    kLinear,
    AttributePort{"antialias", AttributeKind::kInteger, "0"},
    AttributePort{"exclude_outside", AttributeKind::kInteger, "0"},
    AttributePort{"cubic_coefficient", AttributeKind::kNumber, "-0.75"}};

int64_t count_pixels(const Shape& x) {
  const int64_t pixels = product_of(std::span(x).subspan(2));
  require(pixels != 0 && pixels <= kMostPixels, Status::kBadShape, "x has shape ", x,
          "; expected 1 to 2^31 - 1 pixels");
  return pixels;
}

// GridSample

constexpr std::array kGridInputs{Port{.name = "x", .types = kFloats},
                                 Port{.name = "grid", .types = kFloats}};
constexpr Prototype kGridSample{"GridSample", kGridInputs, kLikeFirstInput};
constexpr std::array kGridAttributes{kLinear,
                                     AttributePort{"padding_mode", AttributeKind::kText, "zeros"},
                                     AttributePort{"align_corners", AttributeKind::kInteger, "0"}};

GridTaps grid_taps(const Arguments& in) {
  return {.image = {in.shape(0).begin() + 2, in.shape(0).end()},
          .samples = in.shape(0)[0],
          .positions = product_of(std::span(in.shape(1)).subspan(1, in.rank(1) - 2)),
          .axis_taps = 1 << in.attributes.choice("mode", {"nearest", "linear", "cubic"}),
          .border = static_cast<Border>(
              in.attributes.choice("padding_mode", {"zeros", "border", "reflection"})),
          .align_corners = in.attributes.flag("align_corners")};
}

Inferred infer_grid(const Arguments& in) {
  const Shape &x = in.shape(0), &grid = in.shape(1);
  Shape expected(x.size(), kUnknown);
  expected.back() = static_cast<int64_t>(count_spatial_axes(x));
  expected[0] = x[0];
  require_input_shape(in, 1, expected);
  count_pixels(x);
  grid_taps(in);
  return image_shape(x[0], x[1], {grid.begin() + 1, grid.end() - 1});
}

void lower_grid(const Arguments& in, Lowering& out) {
  constexpr int64_t kChannelsWorthLanes = 6;
  const GridTaps taps = grid_taps(in);
  const Shape table{taps.samples, taps.taps(), taps.positions};
  const Operand grid = out.contiguous(in[1], DataType::kF32);
  const Operand indices = out.temporary(Tensor::make("grid", DataType::kI32, table)),
                weights = out.temporary(Tensor::make("grid", DataType::kF32, table));
  out.emit(out.target.plan(taps), {&grid}, {&indices, &weights});

  const int64_t channels = in.shape(0)[1], inner = channels >= kChannelsWorthLanes ? channels : 1;
  const auto layout = [&](const Shape& shape) {
    return inner > 1 ? channels_last(DataType::kF32, shape)
                     : Tensor::make("x", DataType::kF32, shape);
  };
  const Operand x = out.laid_as(in[0], layout(in.shape(0))),
                y = out.destination(out.output(0), layout(out.output(0).shape()));
  const Blend blend{.x = {taps.samples * channels / inner, count_pixels(x.shape()), inner},
                    .positions = taps.positions,
                    .taps = taps.taps(),
                    .sharing = channels / inner};
  out.emit(out.target.plan(blend), {&x, &indices, &weights}, {&y});
  out.copy(y, out.output(0));
}

// ONNX's RoiAlign, and RoIAlign, whose boxes begin with their samples' indices

constexpr std::array kRoiInputs{Port{.name = "x", .types = kFloats},
                                Port{.name = "boxes", .types = kFloats},
                                Port{.name = "batch_indices", .types = kIndexTypes}};
constexpr Prototype kRoiAlign{"RoiAlign", kRoiInputs, kLikeFirstInput};
constexpr std::array kRoiAttributes{AttributePort{"output_size", AttributeKind::kIntegers, "1"},
                                    AttributePort{"spatial_scale", AttributeKind::kNumber, "1"},
                                    AttributePort{"sampling_ratio", AttributeKind::kInteger, "0"},
                                    AttributePort{"aligned", AttributeKind::kInteger, "0"},
                                    AttributePort{"mode", AttributeKind::kText, "avg"}};

RoiAlign read_rois(const Arguments& in) {
  const Shape &x = in.shape(0), size = read_per_axis(in.attributes, "output_size", 2);
  require(x.size() == 4, Status::kBadShape, "x has shape ", x, "; expected [N, C, H, W]");
  count_pixels(x);
  const bool is_onnx = &in.prototype == &kRoiAlign;
  require_input_shape(in, 1, {kUnknown, is_onnx ? 4 : 5});
  if (is_onnx) require_input_shape(in, 2, {in.shape(1)[0]});
  const auto scale = static_cast<float>(in.attributes.number("spatial_scale"));
  require(std::isfinite(scale) && (is_onnx || scale > 0), Status::kBadParam, "spatial_scale is ",
          scale, "; expected a finite, positive number");
  const int64_t sampling = in.attributes.integer("sampling_ratio");
  require(sampling <= kMostSampling, Status::kBadParam, "sampling_ratio is ", sampling,
          "; expected at most ", kMostSampling);
  return {.samples = x[0],
          .channels = x[1],
          .height = x[2],
          .width = x[3],
          .count = in.shape(1)[0],
          .rows = size[0],
          .columns = size[1],
          .scale = scale,
          .sampling = std::max<int64_t>(sampling, 0),
          .half_pixel = in.attributes.flag("aligned"),
          .takes_max = is_onnx && in.attributes.choice("mode", {"avg", "max"}) == 1};
}

Inferred infer_rois(const Arguments& in) {
  const RoiAlign rois = read_rois(in);
  return Shape{rois.count, rois.channels, rois.rows, rois.columns};
}

// Whether picking the boxes' pixels out of each plane costs less than turning all of x
// channels-last.
bool reads_planes(const RoiAlign& rois, const Tensor& x) {
  constexpr double kPixelsPerBin = 4;  // that can be turned in the time of a bin's taps
  return !rois.takes_max && x == Tensor::make("x", DataType::kF32, x.shape) && rois.channels > 1 &&
         cpu::cost::product(rois.count, rois.rows, rois.columns, kPixelsPerBin) <
             cpu::cost::product(rois.samples, rois.height, rois.width);
}

void lower_rois(const Arguments& in, Lowering& out) {
  RoiAlign rois = read_rois(in);
  rois.planar = reads_planes(rois, in[0].tensor);
  const Operand x =
      rois.planar ? in[0] : out.laid_as(in[0], channels_last(DataType::kF32, in.shape(0)));
  const Operand boxes = out.contiguous(in[1], DataType::kF32);
  std::optional<Operand> samples;
  if (in.inputs.size() > 2) samples = out.contiguous(in[2], DataType::kI64);
  const Operand& whole = out.output(0);
  const Shape by_bin{rois.count, rois.channels, rois.rows * rois.columns};
  const Operand y = whole.reshaped(by_bin)
                        ? whole
                        : out.temporary(Tensor::make("y", whole.type(), whole.shape()));
  rois.y = y.reshaped(by_bin)->tensor;
  out.emit(out.target.plan(rois), {&x, &boxes, samples ? &*samples : nullptr}, {&y});
  out.copy(y, whole);
}

constexpr std::array kOperators{Operator{.prototype = &kResize,
                                         .attributes = kResizeAttributes,
                                         .infer_shapes = one_shape<infer_resize>,
                                         .outline = first_rank,
                                         .lower = lower_resize,
                                         .writes_slices = true,
                                         .on_cuda = true},
                                Operator{.prototype = &kInterpolate,
                                         .attributes = kInterpolateAttributes,
                                         .infer_shapes = one_shape<infer_interpolate>,
                                         .outline = first_rank,
                                         .lower = lower_interpolate},
                                Operator{.prototype = &kGridSample,
                                         .attributes = kGridAttributes,
                                         .infer_shapes = one_shape<infer_grid>,
                                         .lower = lower_grid},
                                Operator{.prototype = &kRoiAlign,
                                         .attributes = kRoiAttributes,
                                         .infer_shapes = one_shape<infer_rois>,
                                         .lower = lower_rois,
                                         .layout = Prefers::kChannelsLast},
                                Operator{.prototype = &kRoIAlign,
                                         .attributes = std::span(kRoiAttributes).first(4),
                                         .infer_shapes = one_shape<infer_rois>,
                                         .lower = lower_rois,
                                         .layout = Prefers::kChannelsLast}};

}  // namespace

constinit const Prototype kRoIAlign{"RoIAlign", std::span(kRoiInputs).first(2), kLikeFirstInput};

std::span<const Operator> operators() { return kOperators; }

}  // namespace tilework::resample
