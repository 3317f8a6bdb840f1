// A tensor with its place in a program, and the views that can be taken of it.
#pragma once

#include <cstddef>
#include <optional>

#include "core/tensor.h"

namespace tilework {

// A tensor that lies `offset` bytes into a buffer. During shape inference it has no place or
// strides yet, and sizes may be unknown.
struct Operand {
  Tensor tensor;
  const std::byte* constant = nullptr;  // its contiguous values, if they are fixed
  size_t buffer = 0;
  int64_t offset = 0;
  bool packable = false;  // it is a constant, or a view of one

  DataType type() const { return tensor.type; }
  const Shape& shape() const { return tensor.shape; }
  int rank() const { return tensor.rank(); }

  // The values of a constant of rank 0 or 1.
  Shape integers() const;
  std::vector<double> numbers() const;

  // The same memory seen as another tensor, `shift` bytes on.
  Operand viewed(Shape shape, Shape strides, int64_t shift = 0) const;
  Operand broadcast_to(const Shape& shape) const;
  Operand permuted(const std::vector<int>& axes) const;
  Operand sliced(int axis, int64_t first, int64_t count, int64_t step = 1) const;
  Operand at(int axis, int64_t index) const;  // without that axis
  Operand unsqueezed(int axis) const;

  // The same elements in the same order, or nothing if the strides forbid that.
  std::optional<Operand> reshaped(const Shape& shape) const;
};

}  // namespace tilework
