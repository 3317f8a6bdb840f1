#include "ops/reduce/reduce_spec.h"

#include <cmath>

#include "core/error.h"
#include "core/scalar.h"

namespace tilework::reduce {
namespace {

// Only a graph gives the axes as a tensor.
constexpr Port kAxes{.name = "axes", .types = kIndexTypes, .optional = true, .by_value = true};
constexpr std::array kOrdered{Port{.name = "src", .types = kAllTypes}, kAxes};
constexpr std::array kAddable{Port{.name = "src", .types = kNumbers}, kAxes};
constexpr std::array kOutputs{Port{.name = "dst", .types = kAllTypes, .same_type_as = 0}};
std::array<bool, kMaxRank> reduced_axes(const Shape& axes, int rank) {
  std::array<bool, kMaxRank> reduced{};
  reduced.fill(axes.empty());
  for (const int axis : resolve_axes(axes, "src", rank)) reduced[axis] = true;
  return reduced;
}

}  // namespace

constinit const std::array<Prototype, 4> kPrototypes{
    Prototype{"ReduceMax", kOrdered, kOutputs},
    Prototype{"ReduceMin", kOrdered, kOutputs},
    Prototype{"ReduceMean", kAddable, kOutputs},
    Prototype{"ReduceSum", kAddable, kOutputs},
};

Shape infer_shape(Kind kind, const Tensors& inputs, const Attributes& attributes) {
  check_inputs(prototype_of(kind), inputs);
  const Tensor& src = *inputs[0];
  const auto reduced = reduced_axes(attributes.axes, src.rank());
  Shape shape;
  for (int axis = 0; axis < src.rank(); ++axis) {
    if (!reduced[axis] || attributes.keepdims) shape.push_back(reduced[axis] ? 1 : src.shape[axis]);
  }
  return shape;
}

Problem check(Kind kind, const Tensors& inputs, const Tensors& outputs,
              const Attributes& attributes) {
  Shape shape = infer_shape(kind, inputs, attributes);
  if (shape.empty() && outputs[0] && outputs[0]->shape == Shape{1}) shape = {1};
  check_outputs(prototype_of(kind), inputs, outputs, shape);
  const Tensor &src = *inputs[0], &dst = *outputs[0];
  require(kind != Kind::kMean || BitFields(src.type).is_float() || src.elements() > 0 ||
              dst.elements() == 0,
          Status::kBadShape, "src has shape ", src.shape, "; expected at least one ", src.type,
          " value in each mean");

  const auto is_reduced = reduced_axes(attributes.axes, src.rank());
  Loop kept, reduced;
  for (int axis = 0; axis < src.rank(); ++axis) {
    LoopAxis walk{src.shape[axis], {src.byte_stride(axis)}};
    if (!is_reduced[axis]) {
      walk.strides[kDst] =
          dst.byte_stride(attributes.keepdims ? axis : static_cast<int>(kept.axes.size()));
    }
    (is_reduced[axis] ? reduced : kept).axes.push_back(walk);
  }
  return {kind, dst, fold(kept), fold(reduced)};
}

uint64_t result_of_nothing(const Problem& problem) {
  const BitFields fields(problem.dst.type);
  if (problem.kind == Kind::kMax) return fields.lowest();
  if (problem.kind == Kind::kMin) return fields.highest();
  const bool nan = problem.kind == Kind::kMean && fields.is_float();
  return nan ? to_bits(problem.dst.type, NAN) : 0;
}

}  // namespace tilework::reduce
