// DFT and STFT. The last axis of a signal holds its real part, and perhaps its imaginary one.
#include "lower/registry.h"
#include "ops/signal/fourier_plan.h"

namespace tilework::fourier {
namespace {

constexpr Port kSignal{.name = "x", .types = kReals};

int64_t read_length(const Arguments& in, size_t port) {
  const int64_t length = in.single(port).integers()[0];
  require(length >= 1 && length <= INT32_MAX, Status::kBadParam, in.prototype.input(port).name,
          " is ", length, "; expected 1 to 2^31 - 1");
  return length;
}

void require_parts(const Arguments& in, bool must_be_real) {
  const int64_t parts = in.rank(0) >= 2 ? in.shape(0).back() : 0;
  require(parts == kUnknown || parts == 1 || (parts == 2 && !must_be_real), Status::kBadShape,
          "x has shape ", in.shape(0), "; expected an axis of points, and a last axis of 1",
          must_be_real ? ", as onesided needs a real signal" : " or 2");
}

void emit_transform(Lowering& out, const Operand& x, const Operand& y, Problem problem) {
  const Operand from = out.widened(x), to = out.destination(y, from.type());
  problem.x = from.tensor;
  problem.y = to.tensor;
  out.check_memory(bytes_needed(problem));
  out.emit(out.target.plan(problem), {&from}, {&to});
  out.copy(to, y);
}

constexpr std::array kDftInputs{kSignal, list_port("length", true), list_port("axis")};
constexpr Prototype kDft{"DFT", kDftInputs, kLikeFirstInput};
constexpr std::array kDftAttributes{AttributePort{"inverse", AttributeKind::kInteger, "0"},
                                    AttributePort{"onesided", AttributeKind::kInteger, "0"}};

int axis_of_points(const Arguments& in) {
  const int axis = resolve_axis(in.single(2).integers()[0], "x", in.rank(0));
  require(axis < in.rank(0) - 1, Status::kBadParam, "axis is the last; expected one of points");
  return axis;
}

Problem dft_of(const Arguments& in) {
  const bool inverse = in.attributes.flag("inverse");
  Problem problem{.inverse = inverse, .mirrors = inverse && in.attributes.flag("onesided")};
  const int64_t points = in.shape(0)[axis_of_points(in)];
  problem.length = in.inputs[1]                            ? read_length(in, 1)
                   : problem.mirrors && points != kUnknown ? 2 * (points - 1)
                                                           : points;
  require(problem.length > 0 || points == kUnknown, Status::kBadShape, "x has shape ", in.shape(0),
          "; expected more points");
  return problem;
}

Inferred infer_dft(const Arguments& in) {
  const bool halves = in.attributes.flag("onesided") && !in.attributes.flag("inverse");
  require_parts(in, halves);
  const Problem problem = dft_of(in);
  Shape shape = in.shape(0);
  shape[axis_of_points(in)] =
      halves && problem.length != kUnknown ? problem.length / 2 + 1 : problem.length;
  shape.back() = problem.mirrors ? 1 : 2;
  return shape;
}

void lower_dft(const Arguments& in, Lowering& out) {
  std::vector<int> order = first_axes(in.rank(0));
  const auto points = order.begin() + axis_of_points(in);
  std::rotate(points, points + 1, order.end() - 1);
  emit_transform(out, in[0].permuted(order), out.output(0).permuted(order), dft_of(in));
}

enum StftInput : uint8_t { kStep = 1, kWindow, kLength };
constexpr std::array kStftInputs{
    kSignal, list_port("step"),
    Port{.name = "window", .types = kReals, .same_type_as = 0, .optional = true},
    list_port("length", true)};
constexpr Prototype kStft{"STFT", kStftInputs, kLikeFirstInput};
constexpr std::array kStftAttributes{AttributePort{"onesided", AttributeKind::kInteger, "1"}};

// Real signals may come without their last axis.
int64_t frame_length(const Arguments& in) {
  if (in.inputs[kLength]) return read_length(in, kLength);
  return in.inputs[kWindow] ? in.length(kWindow) : in.shape(0)[1];
}

Inferred infer_stft(const Arguments& in) {
  require(in.rank(0) == 2 || in.rank(0) == 3, Status::kBadShape, "x has shape ", in.shape(0),
          "; expected [batch, points] or [batch, points, parts]");
  const bool halves = in.attributes.flag("onesided");
  if (in.rank(0) == 3) require_parts(in, halves);
  const int64_t length = frame_length(in), step = read_length(in, kStep), points = in.shape(0)[1];
  require_input_shape(in, kWindow, {length});
  if (length == kUnknown) return Shape{in.shape(0)[0], kUnknown, kUnknown, 2};
  require(length > 0 && (points == kUnknown || points >= length), Status::kBadShape, "x has shape ",
          in.shape(0), "; expected at least one frame, of ", length, " points");
  return Shape{in.shape(0)[0], points == kUnknown ? kUnknown : (points - length) / step + 1,
               halves ? length / 2 + 1 : length, 2};
}

// The frames are a view of the signal.
void lower_stft(const Arguments& in, Lowering& out) {
  const Operand x = out.widened(in.rank(0) == 2 ? in[0].unsqueezed(2) : in[0]);
  const Shape& strides = x.tensor.strides;
  const int64_t length = frame_length(in), count = out.output(0).shape()[1];
  const int64_t hop = count > 1 ? strides[1] * read_length(in, kStep) : 0;
  Operand frames = x.viewed({x.shape()[0], count, length, x.shape()[2]},
                            {strides[0], hop, strides[1], strides[2]});
  if (in.inputs[kWindow])
    frames = out.apply("Mul", {frames, out.widened(in[kWindow]).unsqueezed(1)});
  emit_transform(out, frames, out.output(0), {.length = length});
}

constexpr std::array kOperators{
    Operator{.prototype = &kDft,
             .attributes = kDftAttributes,
             .infer_shapes = one_shape<infer_dft>,
             .outline = first_rank,
             .lower = lower_dft,
             .layout = Prefers::kContiguous},
    Operator{.prototype = &kStft,
             .attributes = kStftAttributes,
             .infer_shapes = one_shape<infer_stft>,
             .outline = [](const Arguments& /*in*/) { return of_rank(4); },
             .lower = lower_stft,
             .layout = Prefers::kContiguous}};

}  // namespace

std::span<const Operator> operators() { return kOperators; }

}  // namespace tilework::fourier
