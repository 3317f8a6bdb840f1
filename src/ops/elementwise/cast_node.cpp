// Cast in a graph, and BitCast, which keeps the bits.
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

constexpr Prototype kBitCast{"BitCast", kInputs, kOutputs};

Types same_width_types(const Arguments& in) {
  const Types types = infer_types(in);
  require(size_of(types[0]) == size_of(in[0].type()), Status::kBadParam, "to is ", types[0],
          "; expected a type as wide as ", in[0].type());
  return types;
}

void lower_bit_cast(const Arguments& in, Lowering& out) {
  Operand bits = in[0];
  bits.tensor.type = out.output(0).type();
  out.copy(bits, out.output(0));
}

constexpr std::array kOperators{Operator{.prototype = &kBitCast,
                                         .attributes = kAttributes,
                                         .infer_types = same_width_types,
                                         .infer_shapes = one_shape<first_shape>,
                                         .lower = lower_bit_cast,
                                         .on_cuda = true},
                                Operator{.prototype = &kPrototype,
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
