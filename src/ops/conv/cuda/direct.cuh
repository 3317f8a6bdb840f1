// Depthwise layers and small groups, on CUDA cores: they have too few products for each element to
// keep tensor cores busy, and are bound by memory.
//
// A thread computes a short column of outputs for a block of channels. For each column of taps it
// loads the inputs under it once, and slides them through the taps in registers; the other columns
// find them in L1. Neighbouring threads lie along x's closest axis, so loads coalesce in either
// layout. The packed filter is [tap row][tap column][input of the group][block][output].
#pragma once

#include "cuda/divisor.h"
#include "ops/conv/cuda/algorithm.cuh"

namespace tilework::conv2d::on_gpu {

inline constexpr int kDirectThreads = 128;

struct DirectParameters {
  Geometry geometry;
  Pointers data;
  int64_t filter_row, filter_column, filter_input, filter_block;  // strides
  bool channels_first;                                            // in the order of the threads
  int64_t items;
  cuda::Divisor<int64_t> blocks, columns, strips;
  cuda::Divisor<int32_t> blocks_per_group;
};

// A load takes `In` adjacent channels, and a block has `Out`. If `Depthwise`, lane i of one makes
// lane i of the other; otherwise every input feeds every output.
template <int In, int Out, bool Depthwise>
struct DirectForm {
  static constexpr int kIn = In, kOut = Out;
  static constexpr bool kDepthwise = Depthwise;
  static constexpr int kRows = Out == 1 ? 8 : 4;  // of a strip
};

// Bit i tells whether row top + i * step lies in the image.
template <int Span>
__device__ uint32_t rows_inside(int64_t top, int64_t step, int64_t height) {
  if (step == 1) {
    const Range inside = Range{-top, height - top}.clipped(Span);
    return (1U << inside.end) - (1U << inside.begin);
  }
  uint32_t bits = 0;
  TILEWORK_UNROLL_ALL
  for (int i = 0; i < Span; ++i, top += step) bits |= (top >= 0 && top < height ? 1U : 0U) << i;
  return bits;
}

// With `Taps` above 1 the window is that square, undilated down the rows, where its stride is
// `Stride`. Otherwise it is anything, and rows share no loads.
template <class T, class Form, int Taps, int Stride>
__global__ void __launch_bounds__(kDirectThreads)
    direct_kernel(const __grid_constant__ DirectParameters p) {
  using namespace cuda;
  constexpr int kIn = Form::kIn, kOut = Form::kOut, kRows = Form::kRows;
  constexpr int kSpan = (kRows - 1) * Stride + Taps;
  constexpr int kInputs = Form::kDepthwise ? 1 : kIn;
  // Narrow loads are latency-bound unless a whole window's are in flight together.
  constexpr int kColumns = Taps == 3 && kOut == 1 ? 3 : 1;
  const Geometry& g = p.geometry;

  await_prior_kernels();
  for_each_item(p.items, [&](int64_t item) {
    const auto take = [&](const Divisor<int64_t>& size) {
      const auto split = size.divide(item);
      item = split.quotient;
      return static_cast<int>(split.remainder);
    };
    int block = p.channels_first ? take(p.blocks) : 0;
    const uint32_t column = take(p.columns), first_row = take(p.strips) * kRows;
    if (!p.channels_first) block = take(p.blocks);
    const int64_t sample = item;

    int64_t input = int64_t{block} * kOut, channel = input;
    int count = kOut;
    if constexpr (!Form::kDepthwise) {
      const auto at = p.blocks_per_group.divide(block);
      input = int64_t{at.quotient} * g.inputs;
      channel = int64_t{at.quotient} * g.outputs + int64_t{at.remainder} * kOut;
      count = std::min(g.outputs - at.remainder * kOut, +kOut);
    }
    const int64_t top = g.rows.start(first_row), left = g.columns.start(column);
    const std::byte* x =
        p.data.x + g.x.far_offset(sample * g.x.sample + input * g.x.channel, top, left);
    const std::byte* filter = p.data.filter + block * p.filter_block;
    const int64_t row_step = Taps > 1 ? 1 : g.rows.stride;

    float sums[kRows][kOut] = {};
    const auto add_column = [&](int64_t down, uint32_t rows, const std::byte* weights_at,
                                uint32_t tap_column, int first_input) {
      const int64_t right = int64_t{tap_column} * g.columns.dilation;
      const auto w = static_cast<uint32_t>(left + right);
      const uint32_t inside = w < g.columns.input ? rows : 0;
      const std::byte* under = x + g.x.far_offset(first_input * g.x.channel, down, right);
      Pack<T, kIn> window[kSpan];
      TILEWORK_UNROLL_ALL
      for (int i = 0; i < kSpan; ++i, under += g.x.far_offset(0, row_step, 0)) {
        const bool present = (inside >> i & 1) != 0;
        if constexpr (kIn == 1) {
          window[i] = from_bits<Pack<T, 1>>(load_or_zero<T>(under, present));
        } else {
          window[i] = present ? load<Pack<T, kIn>>(under) : Pack<T, kIn>{};
        }
      }
      weights_at += tap_column * p.filter_column + first_input * p.filter_input;
      TILEWORK_UNROLL_ALL
      for (int i = 0; i < kInputs * Taps; ++i) {
        const int lane = i / Taps, tap = i % Taps;
        const auto weights =
            load<Pack<T, kOut>>(weights_at + (tap * p.filter_row + lane * p.filter_input));
        TILEWORK_UNROLL_ALL
        for (int j = 0; j < kRows * kOut; ++j) {
          const int row = j / kOut, out = j % kOut;
          sums[row][out] = fmaf(widen(window[row * Stride + tap][Form::kDepthwise ? out : lane]),
                                widen(weights[out]), sums[row][out]);
        }
      }
    };
    TILEWORK_UNROLL_NONE
    for (uint32_t tap_row = 0; tap_row < (Taps > 1 ? 1 : g.rows.taps); ++tap_row) {
      const int64_t down = int64_t{tap_row} * g.rows.dilation;
      const uint32_t inside = rows_inside<kSpan>(top + down, row_step, g.rows.input);
      TILEWORK_UNROLL_NONE
      for (uint32_t tap = 0; tap < (Taps > 1 ? Taps : g.columns.taps); tap += kColumns) {
        TILEWORK_UNROLL_NONE
        for (int from = 0; from < (Form::kDepthwise ? 1 : g.inputs); from += kInputs) {
          TILEWORK_UNROLL_ALL
          for (int i = 0; i < kColumns; ++i)
            add_column(down, inside, filter + tap_row * p.filter_row, tap + i, from);
        }
      }
    }

    // Every residual is read before any of y, which may lie over it, is written.
    const Pack<T, kOut> bias =
        p.data.bias != nullptr
            ? load_pack<T, kOut>(p.data.bias + channel * g.bias_stride, g.bias_stride, count)
            : Pack<T, kOut>{};
    const auto rows = static_cast<int>(g.rows.output - first_row);
    const auto corner = [&](const ImageStrides& strides) {
      return strides.at_pixel(sample, first_row, column) + channel * strides.channel;
    };
    Pack<T, kOut> residuals[kRows] = {};
    if (p.data.residual != nullptr) {
      const std::byte* residual = p.data.residual + corner(g.residual);
      TILEWORK_UNROLL_ALL
      for (int row = 0; row < kRows; ++row, residual += g.residual.row) {
        if (row < rows) residuals[row] = load_pack<T, kOut>(residual, g.residual.channel, count);
      }
    }
    std::byte* y = p.data.y + corner(g.y);
    TILEWORK_UNROLL_ALL
    for (int row = 0; row < kRows; ++row, y += g.y.row) {
      const auto results = activate<T, kOut>(g.activation, [&](int i) {
        return sums[row][i] + widen(bias[i]) + widen(residuals[row][i]);
      });
      if (row < rows) store_pack(y, g.y.channel, count, results);
    }
  });
}

}  // namespace tilework::conv2d::on_gpu
