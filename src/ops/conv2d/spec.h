// What Conv2D means on every device: its prototype, checks and shape inference.
#pragma once

#include <array>

#include "core/epilogue.h"
#include "core/prototype.h"

namespace tilework::conv2d {

extern const Prototype kPrototype;
enum Input : uint8_t { kX, kFilter, kBias, kResidual };

struct Attributes {
  std::array<int64_t, 2> strides{1, 1};
  std::array<int64_t, 4> pads{};  // top, bottom, left, right
  std::array<int64_t, 2> dilations{1, 1};
  int64_t groups = 1;
  Activation activation;
  bool direct = false;  // no transform such as Winograd
  bool packed_filter = false;
  bool in_network = false;  // so that its filter will have left the cache by the next call
};

void require_ranks(const Tensor& x, const Tensor& filter);

// Checks the inputs and attributes, and gives the shape of y.
Shape infer_shape(const Tensors& inputs, const Attributes& attributes);

struct Problem {
  Tensor x, filter, y;
  std::optional<Tensor> bias, residual;
  Attributes attributes;
};

Problem check(const Tensors& inputs, const Tensors& outputs, const Attributes& attributes);

}  // namespace tilework::conv2d
