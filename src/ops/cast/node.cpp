// Cast in a graph.
#include "ops/cast/plan.h"
#include "ops/registry.h"

namespace tilework::cast {
namespace {

constexpr std::array kInputs{Port{.name = "x", .types = kAllTypes}};
constexpr std::array kOutputs{Port{.name = "y", .types = kAllTypes}};
constexpr Prototype kPrototype{"Cast", kInputs, kOutputs};
constexpr std::array kAttributes{AttributePort{"to", AttributeKind::kText}};

Types infer_types(const Arguments& in) {
  // NumPy's names, in the order of DataType.
  return {static_cast<DataType>(in.attributes.choice(
      "to", {"float16", "bfloat16", "float32", "float64", "int8", "int16", "int32", "int64",
             "uint8", "uint16", "uint32", "uint64", "bool"}))};
}

void lower(const Arguments& in, Lowering& out) { emit(out, out.output(0), in[0]); }

constexpr std::array kOperators{Operator{.prototype = &kPrototype,
                                         .attributes = kAttributes,
                                         .infer_types = infer_types,
                                         .infer_shapes = one_shape<first_shape>,
                                         .lower = lower,
                                         .on_cuda = true}};

}  // namespace

std::span<const Operator> operators() { return kOperators; }

}  // namespace tilework::cast
