// An operator for each named row of the elementwise table.
#include "lower/registry.h"
#include "ops/elementwise/elementwise_plan.h"

namespace tilework::elementwise {
namespace {

Coefficients read_coefficients(const Signature& signature, const AttributeMap& attributes) {
  const auto number = [&](size_t i) -> float {
    if (i >= signature.coefficients.size()) return 0;
    const AttributePort& port = signature.coefficients[i];
    if (port.kind == AttributeKind::kInteger) return attributes.flag(port.name) ? 1 : 0;
    return static_cast<float>(attributes.number(port.name));
  };
  return {number(0), number(1)};
}

template <class Function>
struct Node {
  static constexpr const Signature& kSignature = kSignatureOf<Function>;
  static constexpr size_t kAsActivation = kPositionIn<Function, Activations>;

  static constexpr std::array kInputs{
      Port{.name = kSignature.arity == 1 ? "x" : "a", .types = kSignature.types, .in_place = true},
      Port{.name = "b", .types = kSignature.types, .same_type_as = 0, .in_place = true},
      Port{.name = "c", .types = kSignature.types, .same_type_as = 0, .in_place = true}};
  static constexpr std::array kOutputs{
      kSignature.gives_bool ? Port{.name = "y", .types = kBool}
                            : Port{.name = "y", .types = kSignature.types, .same_type_as = 0}};
  static constexpr Prototype kPrototype{kSignature.name, std::span(kInputs).first(kSignature.arity),
                                        kOutputs};

  static Coefficients coefficients(const AttributeMap& attributes) {
    return read_coefficients(kSignature, attributes);
  }

  static void lower(const Arguments& in, Lowering& out) {
    std::vector<const Operand*> inputs(kSignature.arity);
    for (size_t i = 0; i < inputs.size(); ++i) inputs[i] = &in[i];
    emit_row(out, kRowOf<Function>, out.output(0), inputs, coefficients(in.attributes));
  }

  static Activation as_activation(const AttributeMap& attributes) {
    return {kAsActivation, coefficients(attributes)};
  }

  static constexpr Operator kOperator{
      .prototype = &kPrototype,
      .attributes = kSignature.coefficients,
      .infer_shapes = one_shape<broadcast_shape>,
      .lower = lower,
      .as_activation = kAsActivation < std::tuple_size_v<Activations> ? as_activation : nullptr,
      .writes_slices = true,
      .is_elementwise = true,
      .commutative = kSignature.commutative,
      .on_cuda = kSignature.on_cuda};
};

constexpr auto kOperators = std::apply(
    []<class... Function>(Function...) {
      std::array<Operator, ((kSignatureOf<Function>.name.empty() ? 0 : 1) + ...)> named{};
      const std::array all{Node<Function>::kOperator...};
      std::ranges::copy_if(all, named.begin(),
                           [](const Operator& op) { return !op.prototype->name.empty(); });
      return named;
    },
    Functions{});

}  // namespace

void emit_row(Lowering& out, size_t row, const Operand& y,
              const std::vector<const Operand*>& inputs, Coefficients coefficients) {
  Problem problem{.row = row, .coefficients = coefficients, .y = y.tensor};
  for (const Operand* input : inputs)
    problem.inputs.push_back(input->broadcast_to(y.tensor.shape).tensor);
  out.emit(out.target.plan(problem), inputs, {&y});
}

std::span<const Operator> operators() { return kOperators; }

}  // namespace tilework::elementwise
