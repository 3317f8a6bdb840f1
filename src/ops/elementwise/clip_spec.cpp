#include "ops/elementwise/clip_spec.h"

#include <cmath>

#include "core/error.h"
#include "core/scalar.h"

namespace tilework::clip {
namespace {

// Only a graph gives the bounds as tensors.
constexpr std::array kInputs{
    Port{.name = "src", .types = kNumbers, .in_place = true},
    Port{.name = "min", .types = kNumbers, .same_type_as = 0, .optional = true},
    Port{.name = "max", .types = kNumbers, .same_type_as = 0, .optional = true},
};
constexpr std::array kOutputs{Port{.name = "dst", .types = kNumbers, .same_type_as = 0}};

}  // namespace

constinit const Prototype kPrototype{"Clip", kInputs, kOutputs};

Bounds read_bounds(DataType type, const void* min, const void* max) {
  const BitFields fields(type);
  uint64_t low = min != nullptr ? read_bits(type, min) : fields.lowest();
  uint64_t high = max != nullptr ? read_bits(type, max) : fields.highest();
  if (fields.is_nan(low)) high = low;
  if (fields.is_nan(high) || fields.rank(low) > fields.rank(high)) low = high;
  return {low, high};
}

Problem check(const Tensors& inputs, const Tensors& outputs, float min, float max) {
  check_inputs(kPrototype, inputs);
  const DataType type = inputs[0]->type;
  if (!BitFields(type).is_float()) {
    require(!std::isnan(min) && !std::isnan(max), Status::kBadParam,
            std::isnan(min) ? "min" : "max", " is NaN; expected a number, as src has type ", type);
    min = std::ceil(min);
    max = std::floor(max);
  }
  const uint64_t low = to_bits(type, min), high = to_bits(type, max);
  return check_typed(inputs, outputs, &low, &high);
}

Problem check_typed(const Tensors& inputs, const Tensors& outputs, const void* min,
                    const void* max) {
  check_inputs(kPrototype, inputs);
  const Tensor& src = *inputs[0];
  check_outputs(kPrototype, inputs, outputs, src.shape);
  return {src, *outputs[0], read_bounds(src.type, min, max)};
}

}  // namespace tilework::clip
