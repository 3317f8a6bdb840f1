// Softmax, as steps of the reductions and of elementwise arithmetic.
#include "ops/cast/plan.h"
#include "ops/elementwise/plan.h"
#include "ops/reduce/plan.h"
#include "ops/registry.h"

namespace tilework::softmax {
namespace {

constexpr std::array kInputs{Port{.name = "x", .types = kFloats}};
constexpr std::array kOutputs{Port{.name = "y", .types = kFloats, .same_type_as = 0}};
constexpr Prototype kPrototype{"Softmax", kInputs, kOutputs};
constexpr std::array kAttributes{AttributePort{"axis", AttributeKind::kInteger, "-1"},
                                 AttributePort{"with_later_axes", AttributeKind::kInteger, "0"}};

reduce::Attributes axes_of(const Arguments& in) {
  Shape axes{resolve_axis(in.attributes.integer("axis"), "x", in.rank(0))};
  const bool later = in.attributes.flag("with_later_axes");
  while (later && axes.back() + 1 < in.rank(0)) axes.push_back(axes.back() + 1);
  return {axes, true};
}

Inferred infer(const Arguments& in) {
  axes_of(in);
  return in.shape(0);
}

void emit_softmax(Lowering& out, const Operand& y, const Operand& x,
                  const reduce::Attributes& axes) {
  const auto reduced = [&](reduce::Kind kind, const Operand& from) {
    Operand to = out.temporary(dense_like(from.tensor, infer_shape(kind, {from.tensor}, axes)));
    out.emit(out.target.plan(check(kind, {from.tensor}, {to.tensor}, axes)), {&from}, {&to});
    return to;
  };
  const Operand largest = reduced(reduce::Kind::kMax, x);
  elementwise::emit<functions::ExpDifference>(out, y, {&x, &largest});
  const Operand sum = reduced(reduce::Kind::kSum, y);
  elementwise::emit<functions::Divide>(out, y, {&y, &sum});
}

void lower(const Arguments& in, Lowering& out) {
  const Operand& y = out.output(0);
  if (y.tensor.type == DataType::kF32) return emit_softmax(out, y, in[0], axes_of(in));
  // In 16 bits the sum would overflow, and small terms would vanish from it.
  const Operand wide =
      out.temporary(Tensor::make("the result", DataType::kF32, y.tensor.shape, y.tensor.strides));
  cast::emit(out, wide, in[0]);
  emit_softmax(out, wide, wide, axes_of(in));
  cast::emit(out, y, wide);
}

constexpr std::array kOperators{Operator{.prototype = &kPrototype,
                                         .attributes = kAttributes,
                                         .infer_shapes = one_shape<infer>,
                                         .lower = lower,
                                         .on_cuda = true}};

}  // namespace

std::span<const Operator> operators() { return kOperators; }

}  // namespace tilework::softmax
