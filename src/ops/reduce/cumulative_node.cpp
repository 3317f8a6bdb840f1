// CumSum, CumProd and LogCumSumExp.
#include "lower/registry.h"
#include "ops/reduce/cumulative_plan.h"

namespace tilework::cumulative {
namespace {

constexpr std::array kInputs{Port{.name = "x", .types = kNumbers}, list_port("axis")};
constexpr Prototype kSum{"CumSum", kInputs, kLikeFirstInput};
constexpr Prototype kProduct{"CumProd", kInputs, kLikeFirstInput};
constexpr std::array kRealInputs{Port{.name = "x", .types = kReals}, list_port("axis")};
constexpr Prototype kLogSumExp{"LogCumSumExp", kRealInputs, kLikeFirstInput};
constexpr std::array kAttributes{AttributePort{"exclusive", AttributeKind::kInteger, "0"},
                                 AttributePort{"reverse", AttributeKind::kInteger, "0"}};

int axis_of(const Arguments& in) {
  return resolve_axis(in.single(1).integers()[0], "x", in.rank(0));
}

Inferred infer(const Arguments& in) {
  axis_of(in);
  for (const AttributePort& port : kAttributes) in.attributes.flag(port.name);
  return in.shape(0);
}

template <Total Kind>
void lower(const Arguments& in, Lowering& out) {
  const Operand& y = out.output(0);
  const Range axes{axis_of(in), axis_of(in) + 1};
  const DataType type = kReals.contains(y.type()) ? wide_type(y.type()) : DataType::kI64;
  const Tensor layout = dense_like(y.tensor, type);
  const Operand from = out.laid_as(in[0], layout), to = out.destination(y, layout);
  out.emit(out.target.plan(Problem{type, slices_of(layout, axes), Kind,
                                   in.attributes.flag("exclusive"), in.attributes.flag("reverse")}),
           {&from}, {&to});
  out.copy(to, y);
}

template <Total Kind>
constexpr Operator running(const Prototype& prototype) {
  return {.prototype = &prototype,
          .attributes = kAttributes,
          .infer_shapes = one_shape<infer>,
          .outline = first_shape,
          .lower = lower<Kind>};
}

constexpr std::array kOperators{running<Total::kSum>(kSum), running<Total::kProduct>(kProduct),
                                running<Total::kLogSumExp>(kLogSumExp)};

}  // namespace

std::span<const Operator> operators() { return kOperators; }

}  // namespace tilework::cumulative
