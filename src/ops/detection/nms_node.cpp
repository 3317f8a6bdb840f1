// NonMaxSuppression: the rows [sample, class, box] of the boxes that are kept, by falling score
// within each class.
#include "ops/detection/nms_node.h"

#include "lower/registry.h"
#include "ops/detection/nms_plan.h"

namespace tilework::nms {
namespace {

enum Input : uint8_t { kBoxes, kScores, kMost, kIouThreshold, kScoreThreshold };
constexpr std::array kInputs{Port{.name = "boxes", .types = kFloats},
                             Port{.name = "scores", .types = kFloats},
                             list_port("max_per_class", true),
                             Port{.name = "iou_threshold", .types = kFloats, .optional = true},
                             Port{.name = "score_threshold", .types = kFloats, .optional = true}};
constexpr std::array kMeasured{Port{.name = "rows", .types = {DataType::kI64}},
                               Port{.name = "count", .types = {DataType::kI64}, .by_value = true}};
constexpr std::array kOutputs{Port{.name = "indices", .types = {DataType::kI64}}};
constexpr Prototype kPrototype{"NonMaxSuppression", kInputs, kOutputs};
constexpr Prototype kMeasuring{"NonMaxSuppression", kInputs, kMeasured};
constexpr Prototype kWriting{"NonMaxSuppression", kMeasured, kOutputs};
constexpr std::array kAttributes{AttributePort{"center_point_box", AttributeKind::kInteger, "0"}};

Problem read(const Arguments& in) {
  const Shape& boxes = in.shape(kBoxes);
  require(boxes.size() == 3 && common_size(boxes[2], 4) && boxes[1] <= 0x7fffffff,
          Status::kBadShape, "boxes has shape ", boxes,
          "; expected [samples, boxes, 4], with under 2^31 boxes");
  require_input_shape(in, kScores, {boxes[0], kUnknown, boxes[1]});
  for (const Input port : {kIouThreshold, kScoreThreshold}) {
    if (in.inputs[port]) in.single(port);
  }
  const int64_t most = in.inputs[kMost] ? in.single(kMost).integers()[0] : 0;
  return {.samples = boxes[0],
          .classes = in.shape(kScores)[1],
          .boxes = boxes[1],
          .most = std::min(std::max<int64_t>(most, 0), boxes[1]),
          .centred = in.attributes.flag("center_point_box")};
}

Inferred infer(const Arguments& in) {
  read(in);
  return Shape{kUnknown, 3};
}

Shapes measured_shapes(const Arguments& in) {
  const Problem problem = read(in);
  return {Shape{product_of(std::array{problem.samples, problem.classes, problem.most}), 3},
          Shape()};
}

void measure(const Arguments& in, Lowering& out) {
  if (out.output(0).tensor.elements() == 0)
    return out.copy(out.scalar(DataType::kI64, 0), out.output(1));
  Inputs given(kInputs.size());
  std::vector<const Operand*> reads;
  for (const Input port : {kBoxes, kScores, kIouThreshold, kScoreThreshold})
    reads.push_back(in.inputs[port] ? &given[port].emplace(out.contiguous(in[port], DataType::kF32))
                                    : nullptr);
  out.emit(out.target.plan(read(in)), reads, {&out.output(0), &out.output(1)});
}

constexpr Operator kMeasure{.prototype = &kMeasuring,
                            .attributes = kAttributes,
                            .infer_shapes = measured_shapes,
                            .lower = measure};
constexpr Operator kWrite{.prototype = &kWriting,
                          .infer_shapes = one_shape<shape_of_filled_rows>,
                          .outline = first_rank,
                          .views = filled_rows};
constexpr std::array kOperators{Operator{.prototype = &kPrototype,
                                         .attributes = kAttributes,
                                         .infer_shapes = one_shape<infer>,
                                         .measured = {&kMeasure, &kWrite}}};

}  // namespace

Inferred shape_of_filled_rows(const Arguments& in) {
  Shape shape = in.shape(0);
  shape[0] = in[1].integers()[0];
  return shape;
}

std::vector<Operand> filled_rows(const Arguments& in, const Shapes& shapes) {
  return {in[0].sliced(0, 0, shapes[0]->front())};
}

std::span<const Operator> operators() { return kOperators; }

}  // namespace tilework::nms
