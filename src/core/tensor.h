// A tensor's type, shape and strides, without its data.
#pragma once

#include <string_view>
#include <vector>

#include "core/data_type.h"
#include "core/integer.h"
#include "core/shape.h"

namespace tilework {

inline constexpr int kMaxRank = 16;

struct Tensor {
  DataType type{};
  Shape shape;
  // In elements. Zero wherever a stride means nothing (size-1 axes, empty tensors), so that equal
  // layouts compare equal.
  Shape strides;

  // Checks the size limits; empty `strides` mean contiguous. `name` is for messages.
  static Tensor make(std::string_view name, DataType type, Shape shape, Shape strides = {});

  int rank() const { return static_cast<int>(shape.size()); }
  int64_t elements() const;
  int64_t byte_stride(int axis) const { return strides[axis] * size_of(type); }

  // The bytes that the elements span, relative to element zero.
  Range extent() const;

  // Conservative: false proves that no two elements share an address.
  bool may_overlap_itself() const;

  bool is_contiguous() const;

  // Whether the elements fill the bytes from element zero on, in any order of the axes.
  bool is_dense() const {
    return !may_overlap_itself() && extent() == Range{0, elements() * size_of(type)};
  }

  // With size 1 along the axes that only repeat its elements.
  Tensor without_repeats() const;

  bool operator==(const Tensor&) const = default;
};

}  // namespace tilework
