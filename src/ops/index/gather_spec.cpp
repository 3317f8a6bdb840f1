#include "ops/index/gather_spec.h"

#include <array>

namespace tilework::gather {
namespace {

constexpr std::array kInputs{Port{.name = "data", .types = kAllTypes},
                             Port{.name = "indices", .types = kIndexTypes}};
constexpr std::array kOutputs{Port{.name = "dst", .types = kAllTypes, .same_type_as = 0}};

}  // namespace

constinit const Prototype kPrototype{"Gather", kInputs, kOutputs};

Shape gathered_shape(Shape data, const Shape& indices, int64_t axis) {
  const auto* const place =
      data.erase(data.begin() + resolve_axis(axis, "data", static_cast<int>(data.size())));
  data.insert(place, indices.begin(), indices.end());
  return data;
}

Shape infer_shape(const Tensors& inputs, int64_t axis) {
  check_inputs(kPrototype, inputs);
  return Tensor::make("dst", inputs[0]->type,
                      gathered_shape(inputs[0]->shape, inputs[1]->shape, axis))
      .shape;
}

Problem check(const Tensors& inputs, const Tensors& outputs, int64_t axis) {
  check_outputs(kPrototype, inputs, outputs, infer_shape(inputs, axis));
  const Tensor &data = *inputs[0], &indices = *inputs[1], &dst = *outputs[0];
  const int first = resolve_axis(axis, "data", data.rank());
  Loop loop = Loop::over(std::array{&dst});
  for (int i = 0; i < dst.rank(); ++i) {
    Offsets& strides = loop.axes[i].strides;
    if (i >= first && i < first + indices.rank()) {
      strides[kIndices] = indices.byte_stride(i - first);
    } else {
      strides[kData] = data.byte_stride(i < first ? i : i - indices.rank() + 1);
    }
  }
  return {indices, size_of(data.type), data.shape[first], data.byte_stride(first), fold(loop)};
}

}  // namespace tilework::gather
