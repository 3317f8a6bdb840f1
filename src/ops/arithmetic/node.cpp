// Add, Sub, Mul and Div, which broadcast, and the activations.
#include "ops/arithmetic/plan.h"
#include "ops/registry.h"

namespace tilework::arithmetic {
namespace {

using enum Function;

constexpr std::array kPair{
    Port{.name = "a", .types = kNumbers, .in_place = true},
    Port{.name = "b", .types = kNumbers, .same_type_as = 0, .in_place = true}};
constexpr std::array kSingle{Port{.name = "x", .types = kFloats, .in_place = true}};
constexpr std::array kOutputs{Port{.name = "y", .types = kNumbers, .same_type_as = 0}};
constexpr std::array kPrototypes{
    Prototype{"Add", kPair, kOutputs},         Prototype{"Sub", kPair, kOutputs},
    Prototype{"Mul", kPair, kOutputs},         Prototype{"Div", kPair, kOutputs},
    Prototype{"Sigmoid", kSingle, kOutputs},   Prototype{"HardSigmoid", kSingle, kOutputs},
    Prototype{"HardSwish", kSingle, kOutputs},
};
constexpr std::array kLine{AttributePort{"alpha", AttributeKind::kNumber, "0.2"},
                           AttributePort{"beta", AttributeKind::kNumber, "0.5"}};

template <Function F>
void lower(const Arguments& in, Lowering& out) {
  if (F <= kDivide) return emit(out, F, out.output(0), {&in[0], &in[1]});
  Line line{1.0f / 6, 0.5f};
  if (F == kHardSigmoid) {
    line = {static_cast<float>(in.attributes.number("alpha")),
            static_cast<float>(in.attributes.number("beta"))};
  }
  emit(out, F, out.output(0), {&in[0]}, line);
}

template <Function F>
constexpr Operator operator_of(std::span<const AttributePort> attributes = {}) {
  return {&kPrototypes[static_cast<size_t>(F)], attributes, broadcast_shape, lower<F>};
}

constexpr std::array kOperators{operator_of<kAdd>(),      operator_of<kSubtract>(),
                                operator_of<kMultiply>(), operator_of<kDivide>(),
                                operator_of<kSigmoid>(),  operator_of<kHardSigmoid>(kLine),
                                operator_of<kHardSwish>()};

}  // namespace

void emit(Lowering& out, Function function, const Operand& y,
          std::initializer_list<const Operand*> inputs, Line line) {
  Problem problem{function, line, y.tensor};
  for (const Operand* input : inputs)
    problem.inputs.push_back(input->broadcast_to(y.tensor.shape).tensor);
  out.emit(out.target.plan(problem), inputs, {&y});
}

std::span<const Operator> operators() { return kOperators; }

}  // namespace tilework::arithmetic
