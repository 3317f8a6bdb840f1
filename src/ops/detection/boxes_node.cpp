// BoundingBoxEncode, BoundingBoxDecode and BoxIoU in a graph.
#include "lower/registry.h"
#include "ops/detection/boxes_plan.h"

namespace tilework::boxes {
namespace {

constexpr std::array kDecodeAttributes{
    AttributePort{"means", AttributeKind::kNumbers, "0 0 0 0"},
    AttributePort{"stds", AttributeKind::kNumbers, "1 1 1 1"},
    AttributePort{"max_shape", AttributeKind::kIntegers, ""},
    AttributePort{"wh_ratio_clip", AttributeKind::kNumber, "0.016"}};

Attributes read(const Arguments& in) {
  Attributes attributes{in.attributes.floats<4>("means"), in.attributes.floats<4>("stds")};
  if (&in.prototype == &kDecode) {
    attributes.max_shape = in.attributes.integers("max_shape");
    attributes.wh_ratio_clip = static_cast<float>(in.attributes.number("wh_ratio_clip"));
  }
  return attributes;
}

template <auto Check>
Inferred infer_coding(const Arguments& in) {
  const Attributes attributes = read(in);
  if (in.known()) {
    const Tensor result = Tensor::make("the result", in[0].type(), in.shape(0));
    Check(in.tensors(), {result}, attributes);
  }
  return in.shape(0);
}

template <auto Check>
void lower_coding(const Arguments& in, Lowering& out) {
  out.emit(out.target.plan(Check(in.tensors(), out.output_tensors(), read(in))), {&in[0], &in[1]},
           {&out.output(0)});
}

Inferred infer_iou(const Arguments& in) {
  const Shape &a = in.shape(0), &b = in.shape(1);
  const auto are_boxes = [](const Shape& shape) {
    return shape.size() >= 2 && common_size(shape.back(), 4);
  };
  std::optional<Shape> shape;
  if (are_boxes(a) && are_boxes(b))
    shape = broadcast_together({a.begin(), a.end() - 2}, {b.begin(), b.end() - 2});
  require(shape.has_value(), Status::kBadShape, "boxes1 has shape ", a, " and boxes2 has ", b,
          "; expected [..., N, 4] and [..., M, 4], whose leading axes broadcast");
  shape->insert(shape->end(), {a.rbegin()[1], b.rbegin()[1]});
  return shape;
}

void lower_iou(const Arguments& in, Lowering& out) {
  std::vector<int> by_corner = first_axes(in.rank(1));
  std::swap(by_corner.back(), by_corner.rbegin()[1]);
  const Operand first = out.contiguous(in[0], DataType::kF32);
  const Operand second = out.contiguous(in[1].permuted(by_corner), DataType::kF32);
  const Shape& shape = out.output(0).shape();
  const Operand y = out.destination(out.output(0), Tensor::make("iou", in[0].type(), shape));
  out.emit(
      out.target.plan(Iou{y.tensor, first.sliced(first.rank() - 1, 0, 1).broadcast_to(shape).tensor,
                          second.sliced(second.rank() - 2, 0, 1).broadcast_to(shape).tensor}),
      {&first, &second}, {&y});
  out.copy(y, out.output(0));
}

constexpr std::array kOperators{Operator{.prototype = &kEncode,
                                         .attributes = std::span(kDecodeAttributes).first(2),
                                         .infer_shapes = one_shape<infer_coding<check_encode>>,
                                         .lower = lower_coding<check_encode>,
                                         .layout = Prefers::kContiguous,
                                         .on_cuda = true},
                                Operator{.prototype = &kDecode,
                                         .attributes = kDecodeAttributes,
                                         .infer_shapes = one_shape<infer_coding<check_decode>>,
                                         .lower = lower_coding<check_decode>,
                                         .layout = Prefers::kContiguous,
                                         .on_cuda = true},
                                Operator{.prototype = &kIou,
                                         .infer_shapes = one_shape<infer_iou>,
                                         .lower = lower_iou,
                                         .layout = Prefers::kContiguous,
                                         .on_cuda = true}};

}  // namespace

std::span<const Operator> operators() { return kOperators; }

}  // namespace tilework::boxes
