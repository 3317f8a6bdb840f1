// The operators that read a weight of 4 or 8 bits in blocks. They run on the CPU only.
#pragma once

#include "core/block_format.h"
#include "lower/lowering.h"

namespace tilework::blocks {

// The first is a product's left side, or a gather's indices.
enum Input : uint8_t { kA, kB, kScales, kZeroPoints, kBias, kResidual, kFactor };

// A weight's codes, scales and zero points, packed.
using Packed = std::array<std::shared_ptr<const std::byte>, 3>;

struct Weight {
  BlockFormat format;

  // The parts that a session packs once. The plan packs the others on each run.
  std::array<bool, 3> is_constant{};

  // Or else the plan owns them, and its calls omit them.
  std::optional<Packed> owned;
};

// y = activation(a w + bias + residual) * factor. Only a's rows need not be contiguous.
struct Product {
  Weight weight;
  Tensor y, a;                             // matrices
  int64_t residual_stride, factor_stride;  // from row to row, in bytes
  Activation activation;
  bool int8_activations;
};

// Dequantises the columns of w that `indices` lists, each to a row of y. Both are contiguous.
struct Lookup {
  Weight weight;
  DataType type;
  Tensor indices;
};

// Widens values of 2 or 4 bits, which follow each other from a byte's low bits up, to bytes.
struct Unpacking {
  int64_t count, bits;
  bool is_signed;
};

std::unique_ptr<Plan> plan_on_cpu(const Product& problem, const cpu::Machine& machine);
std::unique_ptr<Plan> plan_on_cpu(const Lookup& problem, const cpu::Machine& machine);
std::unique_ptr<Plan> plan_on_cpu(const Unpacking& problem, const cpu::Machine& machine);

Packed pack(const BlockFormat& format, const std::array<const void*, 3>& plain,
            const cpu::Machine& machine);

// Checks the shapes of a and of the epilogue's inputs, and gives that of y.
Shape product_shape(const Inputs& inputs, int64_t depth, int64_t columns);

// The steps of a product whose operands have any rank and strides.
void emit_product(Inputs inputs, Weight weight, const Activation& activation, bool int8_activations,
                  Lowering& out);

}  // namespace tilework::blocks
