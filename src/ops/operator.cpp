#include "ops/operator.h"

#include <cstdlib>

#include "core/scalar.h"

namespace tilework {
namespace {

template <class T, class Convert>
std::vector<T> read_all(const Operand& operand, const Convert& convert) {
  const Tensor& tensor = operand.tensor;
  std::vector<T> values;
  values.reserve(tensor.elements());
  for (int64_t i = 0; i < tensor.elements(); ++i)
    values.push_back(convert(operand.constant + i * size_of(tensor.type)));
  return values;
}

}  // namespace

Shape Operand::integers() const {
  const BitFields fields(tensor.type);
  return read_all<int64_t>(*this, [&](const void* at) {
    return static_cast<int64_t>(fields.rank(read_bits(tensor.type, at)));
  });
}

std::vector<double> Operand::numbers() const {
  return read_all<double>(*this, [&](const void* at) { return read_float(tensor.type, at); });
}

Operand Operand::viewed(Shape shape, Shape strides, int64_t shift) const {
  Tensor view = Tensor::make("the result", tensor.type, std::move(shape), std::move(strides));
  const int64_t start = view.elements() > 0 ? offset + shift : 0;
  return {std::move(view), nullptr, buffer, start};
}

Operand Operand::broadcast_to(const Shape& shape) const {
  Shape strides(shape.size() - tensor.shape.size());
  strides.insert(strides.end(), tensor.strides.begin(), tensor.strides.end());
  return viewed(shape, strides);
}

bool Arguments::known() const {
  return std::ranges::all_of(
      inputs, [](const auto& input) { return !input || is_known(input->tensor.shape); });
}

Tensors Arguments::tensors() const {
  Tensors tensors;
  for (const auto& input : inputs)
    tensors.push_back(input ? std::optional(input->tensor) : std::nullopt);
  return tensors;
}

void Lowering::copy(const Operand& from, const Operand& to) {
  if (to.tensor.elements() > 0) emit(target.plan_copy(to.tensor, from.tensor), {&from}, {&to});
}

Tensors Lowering::output_tensors() const {
  Tensors tensors;
  for (const Operand& output : outputs) tensors.emplace_back(output.tensor);
  return tensors;
}

Inferred first_shape(const Arguments& arguments) { return arguments.shape(0); }

Inferred broadcast_shape(const Arguments& arguments) {
  Shape result;
  for (size_t port = 0; port < arguments.inputs.size(); ++port) {
    Inferred both = broadcast_together(result, arguments.shape(port));
    require(both.has_value(), Status::kBadShape, arguments.prototype.input(port).name,
            " has shape ", arguments.shape(port), "; expected one that broadcasts with ", result);
    result = std::move(*both);
  }
  return result;
}

Types prototype_types(const Arguments& arguments) {
  Types types;
  for (const Port& port : arguments.prototype.outputs)
    types.push_back(port.same_type_as >= 0 ? arguments[port.same_type_as].tensor.type
                                           : port.types.first());
  return types;
}

Tensor dense_like(const Tensor& like, const Shape& shape) {
  Tensor::make("the result", like.type, shape);
  std::vector<int> order = first_axes(like.rank());
  std::ranges::sort(order, {}, [&](int axis) {
    return std::pair(like.strides[axis] == 0 ? kSizeLimit : std::abs(like.strides[axis]), -axis);
  });
  Shape strides(shape.size());
  int64_t stride = 1;
  for (const int axis : order) {
    strides[axis] = stride;
    stride *= std::max<int64_t>(shape[axis], 1);
  }
  return Tensor::make("the result", like.type, shape, strides);
}

}  // namespace tilework
