#include "ops/elementwise/coordinates_spec.h"

#include "core/error.h"

namespace tilework::coordinates {
namespace {

constexpr TypeSet kTypes = kIndexTypes | TypeSet{DataType::kU64};
constexpr std::array kInputs{Port{.name = "x", .types = kTypes},
                             Port{.name = "shape", .types = kTypes, .same_type_as = 0}};
constexpr std::array kOutputs{
    Port{.name = "row", .types = kTypes, .same_type_as = 0, .alias = "output_row"},
    Port{.name = "col", .types = kTypes, .same_type_as = 0, .alias = "output_col"},
    Port{.name = "n", .types = kTypes, .same_type_as = 0, .alias = "output_n"},
};

}  // namespace

constinit const Prototype kPrototype{"Coordinates1DTo2D", kInputs, kOutputs};

Problem check(const Tensors& inputs, const Tensors& outputs) {
  check_inputs(kPrototype, inputs);
  const Tensor& shape = *inputs[1];
  require(shape.elements() == 4, Status::kBadShape, "shape has shape ", shape.shape,
          "; expected four elements: N, D, H, W");
  check_outputs(kPrototype, inputs, outputs, inputs[0]->shape);
  int64_t last = 0;
  for (int axis = 0; axis < shape.rank(); ++axis)
    last += (shape.shape[axis] - 1) * shape.byte_stride(axis);
  return {*inputs[0], *outputs[0], *outputs[1], *outputs[2], last};
}

}  // namespace tilework::coordinates
