// Cast in a graph.
#include "ops/cast/plan.h"
#include "ops/registry.h"

namespace tilework::cast {
namespace {

constexpr std::array kInputs{Port{.name = "x", .types = kFloats}};
constexpr std::array kOutputs{Port{.name = "y", .types = kFloats}};
constexpr Prototype kPrototype{"Cast", kInputs, kOutputs};
constexpr std::array kAttributes{AttributePort{"to", AttributeKind::kText}};

DataType type_of(const AttributeMap& attributes) {
  constexpr std::array kTypes{DataType::kF32, DataType::kF16, DataType::kBF16};
  return kTypes[attributes.choice("to", {"float32", "float16", "bfloat16"})];
}

void lower(const Arguments& in, Lowering& out) { emit(out, out.output(0), in[0]); }

constexpr std::array kOperators{Operator{.prototype = &kPrototype,
                                         .attributes = kAttributes,
                                         .infer = first_shape,
                                         .lower = lower,
                                         .output_type = type_of}};

}  // namespace

std::span<const Operator> operators() { return kOperators; }

}  // namespace tilework::cast
