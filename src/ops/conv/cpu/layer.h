// A checked Conv2D problem in the terms that the CPU algorithms work in.
#pragma once

#include "core/plan.h"
#include "ops/conv/axes.h"
#include "ops/conv/cpu/conv2d_kernels.h"

namespace tilework::conv2d {

// A rectangle of one sample's output.
struct Block {
  int64_t sample;
  Range rows, columns;

  int64_t pixels() const { return rows.size() * columns.size(); }
};

struct Operands {
  const std::byte* x;
  const std::byte* filter;  // null when the caller gave a packed one
  const std::byte* packed;  // null when panels are packed as they are needed
  const std::byte* bias;
  const float* factor;  // of each output channel's sums, or null
  const std::byte* residual;
  std::byte* y;
};

// Taps that never leave the padding are dropped, and a pointwise layer's image becomes one row.
struct Layer {
  Layer(const Problem& problem, const cpu::Machine& machine);

  DataType type;
  int64_t batch, groups;
  int64_t inputs, outputs;  // channels of one group
  Axis rows, columns;
  Strides x, filter, y, residual;
  int64_t filter_offset = 0;  // of the first tap that was kept
  bool keeps_every_tap = true;
  DataType bias_type;
  int64_t bias_stride = 0;
  bool has_factor, has_residual;
  Activation activation;
  bool direct, packed, in_network;
  std::string filter_name;  // its type and shape, and the taps that were kept

  cpu::Machine machine;
  Kernels kernels;
  gemm::StoreFunction* store;  // the fastest into y, whichever kernel makes the sums

  int64_t bytes() const { return size_of(type); }
  int64_t taps() const { return rows.taps * columns.taps; }
  int64_t pixels() const { return rows.output * columns.output; }
  const Activation* activation_or_null() const {
    return activation.is_identity() ? nullptr : &activation;
  }

  // For the direct algorithms. A word of its reduction is adjacent input channels.
  const gemm::Kernel& gemm_kernel() const { return gemm::kernel_for(machine.isa, type, inputs); }

  // Of a packed filter's plain part. One that is packed for a single call is in words.
  DataType storage_type(const gemm::Kernel& kernel) const {
    return packed ? gemm::storage_type(kernel, type) : DataType::kF32;
  }

  // Whether the filter's taps, or its taps and input channels, lie at one stride: filter.column.
  bool flat_taps() const { return filter.row == columns.taps * filter.column; }
  bool flat_filter() const { return flat_taps() && filter.channel == taps() * filter.column; }

  // Whether the block's pixels lie at one stride in y and in the residual.
  bool flat(const Block& block) const;

  // Whether register tiles can be stored in y as they are, with vectors along `axis`.
  bool stores_directly(int64_t Strides::* axis) const {
    return type == DataType::kF32 && y.*axis == 4 && (!has_residual || residual.*axis == 4);
  }
};

}  // namespace tilework::conv2d
