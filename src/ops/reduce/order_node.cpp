// ArgMax, ArgMin and TopK. NaN is the result of both of the first two, and the largest for TopK.
#include "lower/registry.h"
#include "ops/reduce/order_plan.h"

namespace tilework::order {
namespace {

constexpr Port kX{.name = "x", .types = kNumbers};
constexpr Port kIndices{.name = "indices", .types = {DataType::kI64}};

// `indices` has x's rank.
void emit(Lowering& out, const Operand& indices, const Operand& given, int axis, Order order) {
  const Operand x = out.laid_as(given, dense_like(given.tensor, given.type()));
  const Tensor like{DataType::kI64, x.shape(), x.tensor.strides};
  const Operand to = out.destination(indices, dense_like(like, indices.shape()));
  out.emit(out.target.plan(Problem{x.type(), slices_of(x.tensor, {axis, axis + 1}),
                                   indices.shape()[axis], order}),
           {&x}, {&to});
  out.copy(to, indices);
}

constexpr std::array kArgInputs{kX};
constexpr std::array kArgOutputs{kIndices};
constexpr Prototype kArgMax{"ArgMax", kArgInputs, kArgOutputs};
constexpr Prototype kArgMin{"ArgMin", kArgInputs, kArgOutputs};
constexpr std::array kArgAttributes{
    AttributePort{"axis", AttributeKind::kInteger, "0"},
    AttributePort{"keepdims", AttributeKind::kInteger, "1"},
    AttributePort{"select_last_index", AttributeKind::kInteger, "0"}};

Inferred infer_arg(const Arguments& in) {
  in.attributes.flag("select_last_index");
  Shape shape = in.shape(0);
  require(shape[in.axis()] != 0, Status::kBadShape, "x has shape ", shape, "; expected axis ",
          in.axis(), " not to be empty");
  shape[in.axis()] = 1;
  if (!in.attributes.flag("keepdims")) shape.erase(shape.begin() + in.axis());
  return shape;
}

void lower_arg(const Arguments& in, Lowering& out) {
  const Operand& y = out.output(0);
  emit(out, y.rank() < in.rank(0) ? y.unsqueezed(in.axis()) : y, in[0], in.axis(),
       {.largest = &in.prototype == &kArgMax,
        .nan_first = true,
        .latest = in.attributes.flag("select_last_index")});
}

constexpr std::array kTopInputs{kX, list_port("k")};
constexpr std::array kTopOutputs{Port{.name = "values", .types = kNumbers, .same_type_as = 0},
                                 kIndices};
constexpr Prototype kTopK{"TopK", kTopInputs, kTopOutputs};
constexpr std::array kTopAttributes{AttributePort{"axis", AttributeKind::kInteger, "-1"},
                                    AttributePort{"largest", AttributeKind::kInteger, "1"}};

Inferred infer_top(const Arguments& in) {
  in.attributes.flag("largest");
  Shape shape = in.shape(0);
  const int64_t k = in.single(1).integers()[0], size = shape[in.axis()];
  require(k >= 0 && (k <= size || size == kUnknown), Status::kBadParam, "k is ", k,
          "; expected 0 to the size of axis ", in.axis(), " of x, of shape ", shape);
  shape[in.axis()] = k;
  return shape;
}

void lower_top(const Arguments& in, Lowering& out) {
  const bool largest = in.attributes.flag("largest");
  const Operand &values = out.output(0), &indices = out.output(1);
  emit(out, indices, in[0], in.axis(), {.largest = largest, .nan_first = largest, .latest = false});
  out.apply_into(values, "GatherElements", {in[0], indices}, {{"axis", in.axis()}});
}

constexpr std::array kOperators{Operator{.prototype = &kArgMax,
                                         .attributes = kArgAttributes,
                                         .infer_shapes = one_shape<infer_arg>,
                                         .lower = lower_arg,
                                         .layout = Prefers::kContiguous},
                                Operator{.prototype = &kArgMin,
                                         .attributes = kArgAttributes,
                                         .infer_shapes = one_shape<infer_arg>,
                                         .lower = lower_arg,
                                         .layout = Prefers::kContiguous},
                                Operator{.prototype = &kTopK,
                                         .attributes = kTopAttributes,
                                         .infer_shapes = one_shape<infer_top>,
                                         .outline = first_rank,
                                         .lower = lower_top}};

}  // namespace

std::span<const Operator> operators() { return kOperators; }

}  // namespace tilework::order
