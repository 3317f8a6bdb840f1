// NMS: the indices of the boxes that are kept, by falling score.
#include "ops/detection/nms_ranked.h"

#include <cmath>

#include "lower/registry.h"
#include "ops/detection/nms_node.h"
#include "ops/detection/nms_plan.h"

namespace tilework::nms::ranked {
namespace {

enum Input : uint8_t { kBoxes, kScores, kClasses };
constexpr std::array kInputs{Port{.name = "boxes", .types = kFloats},
                             Port{.name = "scores", .types = kFloats},
                             Port{.name = "classes", .types = kIndexTypes, .optional = true}};
constexpr std::array kMeasured{Port{.name = "indices", .types = {DataType::kI64}},
                               Port{.name = "count", .types = {DataType::kI64}, .by_value = true}};
constexpr std::span kOutputs = std::span(kMeasured).first(1);
constexpr Prototype kPrototype{"NMS", kInputs, kOutputs};
constexpr Prototype kWriting{"NMS", kMeasured, kOutputs};
constexpr std::array kAttributes{AttributePort{"iou_threshold", AttributeKind::kNumber}};

// An f32 is above the result exactly if it is above the threshold.
float read_threshold(double threshold) {
  require(threshold >= 0, Status::kBadParam, "iou_threshold is ", threshold,
          "; expected at least 0");
  const auto nearest = static_cast<float>(std::min(threshold, 2.0));
  return nearest > threshold ? std::nextafter(nearest, 0.0f) : nearest;
}

Inferred infer(const Arguments& in) {
  count_boxes(in.inputs);
  read_threshold(in.attributes.number("iou_threshold"));
  return Shape{kUnknown};
}

Shapes measured_shapes(const Arguments& in) { return {Shape{count_boxes(in.inputs)}, Shape{1}}; }

void measure(const Arguments& in, Lowering& out) {
  suppress(in.inputs, out, in.attributes.number("iou_threshold"));
}

constexpr Operator kMeasure{.prototype = &kMeasuring,
                            .attributes = kAttributes,
                            .infer_shapes = measured_shapes,
                            .lower = measure};
constexpr Operator kWrite{
    .prototype = &kWriting, .infer_shapes = one_shape<shape_of_filled_rows>, .views = filled_rows};
constexpr std::array kOperators{Operator{.prototype = &kPrototype,
                                         .attributes = kAttributes,
                                         .infer_shapes = one_shape<infer>,
                                         .measured = {&kMeasure, &kWrite}}};

}  // namespace

constinit const Prototype kMeasuring{"NMS", kInputs, kMeasured};

int64_t count_boxes(const Inputs& in) {
  const Shape& boxes = in[kBoxes]->shape();
  require(boxes.size() == 2 && common_size(boxes[1], 4) && boxes[0] <= 0x7fffffff,
          Status::kBadShape, "boxes has shape ", boxes, "; expected [N, 4], with under 2^31 boxes");
  for (const Input port : {kScores, kClasses}) {
    if (!in[port]) continue;
    require(may_be_equal(in[port]->shape(), {boxes[0]}), Status::kBadShape, kInputs[port].name,
            " has shape ", in[port]->shape(), "; expected ", Shape{boxes[0]});
  }
  return boxes[0];
}

void suppress(const Inputs& in, Lowering& out, double iou_threshold) {
  const Ranked problem{count_boxes(in), read_threshold(iou_threshold)};
  const Operand boxes = out.contiguous(*in[kBoxes], DataType::kF32),
                scores = out.contiguous(*in[kScores], DataType::kF32);
  std::optional<Operand> classes;
  if (in[kClasses]) classes = out.contiguous(*in[kClasses], DataType::kI64);
  const Operand indices =
      out.destination(out.output(0), Tensor::make("indices", DataType::kI64, {problem.boxes}));
  out.emit(out.target.plan(problem), {&boxes, &scores, classes ? &*classes : nullptr},
           {&indices, &out.output(1)});
  out.copy(indices, out.output(0));
}

std::span<const Operator> operators() { return kOperators; }

}  // namespace tilework::nms::ranked
