// What Conv2D means on every device: its prototype, checks and shape inference.
#pragma once

#include <array>

#include "core/epilogue.h"
#include "core/prototype.h"

namespace tilework::conv2d {

extern const Prototype kPrototype;
enum Input : uint8_t { kX, kFilter, kBias, kResidual, kFactor };

inline constexpr std::array kInputs{
    Port{.name = "x", .types = kFloats},
    Port{.name = "filter", .types = kFloats, .same_type_as = kX, .packs = true},
    Port{.name = "bias", .types = kFloats, .same_type_as = kX, .optional = true},
    Port{.name = "residual",
         .types = kFloats,
         .same_type_as = kX,
         .optional = true,
         .in_place = true},
};
inline constexpr std::array kOutputs{Port{.name = "y", .types = kFloats, .same_type_as = kX}};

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
  // On a CPU: a fifth input multiplies each output channel's sums. It and the bias are f32 lists.
  bool has_factor = false;
};

Problem check(const Tensors& inputs, const Tensors& outputs, const Attributes& attributes);

}  // namespace tilework::conv2d
