#include "lower/operand.h"

#include "core/scalar.h"

namespace tilework {
namespace {

template <class List, class Convert>
List read_all(const Operand& operand, const Convert& convert) {
  const Tensor& tensor = operand.tensor;
  List values(tensor.elements());
  for (size_t i = 0; i < values.size(); ++i)
    values[i] = convert(operand.constant + i * size_of(tensor.type));
  return values;
}

}  // namespace

Shape Operand::integers() const {
  const BitFields fields(tensor.type);
  return read_all<Shape>(*this, [&](const void* at) {
    return static_cast<int64_t>(fields.rank(read_bits(tensor.type, at)));
  });
}

std::vector<double> Operand::numbers() const {
  return read_all<std::vector<double>>(*this,
                                       [&](const void* at) { return read_float(tensor.type, at); });
}

Operand Operand::viewed(Shape shape, Shape strides, int64_t shift) const {
  Tensor view = Tensor::make("the result", tensor.type, std::move(shape), std::move(strides));
  const int64_t start = view.elements() > 0 ? offset + shift : 0;
  return {std::move(view), nullptr, buffer, start, packable};
}

Operand Operand::broadcast_to(const Shape& shape) const {
  Shape strides(shape.size() - tensor.shape.size());
  strides.insert(strides.end(), tensor.strides.begin(), tensor.strides.end());
  return viewed(shape, strides);
}

Operand Operand::permuted(const std::vector<int>& axes) const {
  Shape sizes, strides;
  for (const int axis : axes) {
    sizes.push_back(tensor.shape[axis]);
    strides.push_back(tensor.strides[axis]);
  }
  return viewed(std::move(sizes), std::move(strides));
}

Operand Operand::sliced(int axis, int64_t first, int64_t count, int64_t step) const {
  Tensor part = tensor;
  part.shape[axis] = count;
  if (count > 1) part.strides[axis] *= step;
  return viewed(std::move(part.shape), std::move(part.strides),
                count > 0 ? first * tensor.byte_stride(axis) : 0);
}

Operand Operand::at(int axis, int64_t index) const {
  Operand part = sliced(axis, index, 1);
  part.tensor.shape.erase(part.tensor.shape.begin() + axis);
  part.tensor.strides.erase(part.tensor.strides.begin() + axis);
  return part;
}

Operand Operand::unsqueezed(int axis) const {
  Tensor more = tensor;
  more.shape.insert(more.shape.begin() + axis, 1);
  more.strides.insert(more.strides.begin() + axis, 0);
  return viewed(std::move(more.shape), std::move(more.strides));
}

// A new axis must lie within one evenly spaced run of old ones.
std::optional<Operand> Operand::reshaped(const Shape& shape) const {
  if (tensor.elements() == 0) return viewed(shape, {});
  Shape strides(shape.size());
  int old = rank();
  int64_t left = 1, stride = 0;  // of the run
  for (size_t axis = shape.size(); axis-- > 0;) {
    while (left % shape[axis] != 0) {
      if (tensor.shape[--old] == 1) continue;
      if (left == 1) stride = tensor.strides[old];
      if (tensor.strides[old] != stride * left) return std::nullopt;
      left *= tensor.shape[old];
    }
    strides[axis] = stride;
    stride *= shape[axis];
    left /= shape[axis];
  }
  return viewed(shape, strides);
}

}  // namespace tilework
