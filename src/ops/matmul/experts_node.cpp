// GroupedMatMul, the product of a mixture of experts: y[m, s] = x[m] weights[groups[m, s]].
#include "lower/registry.h"
#include "ops/matmul/experts_plan.h"

namespace tilework::experts {
namespace {

enum Input : uint8_t { kX, kWeights, kGroups };
constexpr std::array kInputs{Port{.name = "x", .types = kFloats},
                             Port{.name = "weights", .types = kFloats, .same_type_as = kX},
                             Port{.name = "groups", .types = kIndexTypes}};
constexpr Prototype kPrototype{"GroupedMatMul", kInputs, kLikeFirstInput};
constexpr std::array kAttributes{AttributePort{"transposed", AttributeKind::kInteger, "0"}};

Inferred infer(const Arguments& in) {
  const bool transposed = in.attributes.flag("transposed");
  require_input_shape(in, kX, {kUnknown, kUnknown});
  const int64_t rows = in.shape(kX)[0], depth = in.shape(kX)[1];
  require_input_shape(in, kWeights,
                      {kUnknown, transposed ? kUnknown : depth, transposed ? depth : kUnknown});
  require_input_shape(in, kGroups, {rows, kUnknown});
  return Shape{rows, in.shape(kGroups)[1], in.shape(kWeights)[transposed ? 1 : 2]};
}

void lower(const Arguments& in, Lowering& out) {
  const Operand& y = out.output(0);
  const Operand weights =
      in.attributes.flag("transposed") ? in[kWeights].permuted({0, 2, 1}) : in[kWeights];
  // Gather refuses a group that is out of range.
  const Operand numbers = out.integers(weights.shape()[0], [](int64_t i) { return i; });
  const Operand groups =
      out.contiguous(out.apply("Gather", {numbers, in[kGroups]}), DataType::kI64);
  if (weights.tensor.elements() == 0) return out.copy(out.scalar(y.type(), 0), y);
  const Operand x = out.contiguous(in[kX], y.type());
  out.emit(out.target.plan(Problem{weights.tensor, groups.tensor.elements(), y.shape()[1]}),
           {&x, &weights, &groups}, {&y});
}

constexpr std::array kOperators{Operator{.prototype = &kPrototype,
                                         .attributes = kAttributes,
                                         .infer_shapes = one_shape<infer>,
                                         .lower = lower,
                                         .layout = Prefers::kContiguous}};

}  // namespace

std::span<const Operator> operators() { return kOperators; }

}  // namespace tilework::experts
