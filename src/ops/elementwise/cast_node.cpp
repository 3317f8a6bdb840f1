// Cast in a graph.
#include "lower/registry.h"
#include "ops/elementwise/cast_plan.h"

namespace tilework::cast {
namespace {

constexpr std::array kInputs{Port{.name = "x", .types = kAllTypes}};
constexpr std::array kOutputs{Port{.name = "y", .types = kAllTypes}};
constexpr Prototype kPrototype{"Cast", kInputs, kOutputs};
constexpr std::array kAttributes{AttributePort{"to", AttributeKind::kText}};

Types infer_types(const Arguments& in) {
  return {static_cast<DataType>(in.attributes.choice("to", kNumPyNames))};
}

// Any byte but zero is true, so even from bool the result is not a copy.
void lower(const Arguments& in, Lowering& out) {
  const Operand& y = out.output(0);
  if (y.type() != DataType::kBool) return out.copy(in[0], y);
  out.emit(out.target.plan(Problem{y.tensor, in[0].tensor}), {in.optional(0)}, {&y});
}

constexpr std::array kOperators{Operator{.prototype = &kPrototype,
                                         .attributes = kAttributes,
                                         .infer_types = infer_types,
                                         .infer_shapes = one_shape<first_shape>,
                                         .lower = lower,
                                         .is_elementwise = true,
                                         .on_cuda = true}};

}  // namespace

std::span<const Operator> operators() { return kOperators; }

}  // namespace tilework::cast

std::unique_ptr<tilework::Plan> tilework::Target::plan_cast(const Tensor& to,
                                                            const Tensor& from) const {
  return plan(cast::Problem{to, from});
}
