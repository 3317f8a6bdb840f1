#include "ops/conv/cuda/hopper/product.h"

#include <cstdlib>
#include <numeric>

namespace tilework::conv2d::on_gpu::hopper {
namespace {

constexpr int64_t kLongest = 1 << 28;  // leaves room for sums of a few coordinates

// Tensor cores round sums toward zero, which a longer chain of 16-bit products would show.
constexpr int64_t kMostTerms = 1 << 15;

constexpr int kMostUnfoldedTaps = 15;  // of an axis: the bits of half a mask

bool is_short(const WindowAxis& axis) {
  return std::max({int64_t{axis.input}, int64_t{axis.pad}, int64_t{axis.output} * axis.stride,
                   int64_t{axis.taps} * axis.dilation}) < kLongest;
}

Sweep sweep_of(const WindowAxis& axis, Range taps) {
  const auto word = [](int64_t value) { return static_cast<int>(value); };
  return {.input = word(axis.input),
          .output = word(axis.output),
          .stride = word(axis.stride),
          .dilation = word(axis.dilation),
          .pad = word(axis.pad - taps.begin * axis.dilation),
          .first_tap = word(taps.begin),
          .taps = word(taps.size()),
          .views = word(taps.size()),
          .shift = 0,
          .size = word(axis.output)};
}

int bundle_of(const Geometry& g) {
  int bundle = std::clamp(kBandChannels / g.outputs, 1, g.groups);
  while (g.groups % bundle != 0) --bundle;
  return bundle;
}

bool unfolds(const Geometry& g) {
  const int64_t taps = int64_t{g.rows.taps} * g.columns.taps;
  const auto span = [](int64_t count, int64_t stride) {
    return saturating_product({count, std::abs(stride)});
  };
  const int64_t window = span(g.inputs, g.x.channel) +
                         span(int64_t{g.rows.taps} * g.rows.dilation, g.x.row) +
                         span(int64_t{g.columns.taps} * g.columns.dilation, g.x.column);
  return g.inputs < 8 && taps > 1 && std::max(g.rows.taps, g.columns.taps) <= kMostUnfoldedTaps &&
         g.inputs * taps <= Product::kMostUnfolded && window < 4 * kLongest;
}

}  // namespace

Sweep Sweep::with_halo() const {
  Sweep shared = *this;
  shared.views = std::min(stride / std::gcd(stride, dilation), taps);
  shared.shift = dilation / std::gcd(stride, dilation);
  // A tap that runs off a row's end into padding may as well find the next row's leading zeros.
  const int64_t zeros = std::max<int64_t>(ceil_div(pad - (shared.views - 1) * dilation, stride), 0);
  const int64_t needed = output + shared.halo();
  shared.size = static_cast<int>(
      std::clamp<int64_t>(std::max(needed - zeros, ceil_div(input + pad, stride)), output, needed));
  return shared;
}

std::optional<Product> Product::of(const Geometry& g) {
  const Range rows = g.rows.useful_taps(), columns = g.columns.useful_taps();
  const int64_t terms = saturating_product({g.inputs, g.rows.taps, g.columns.taps});
  if (g.pixels() == 0 || g.outputs == 0 || g.inputs == 0 || rows.empty() || columns.empty() ||
      !is_short(g.rows) || !is_short(g.columns) || terms > (g.width == 2 ? kMostTerms : 1 << 20) ||
      std::max(g.channels(), int64_t{g.groups} * g.inputs) >= kLongest)
    return std::nullopt;

  const int bundle = bundle_of(g);
  const bool unfolded = bundle == 1 && unfolds(g);
  Product product{.bundle = bundle,
                  .unfolded = unfolded,
                  .groups = g.groups / bundle,
                  .inputs = unfolded ? static_cast<int>(terms) : g.inputs * bundle,
                  .outputs = g.outputs * bundle,
                  .filter_rows = unfolded ? 1 : static_cast<int>(g.rows.taps),
                  .filter_columns = unfolded ? 1 : static_cast<int>(g.columns.taps),
                  .rows = sweep_of(g.rows, unfolded ? Range{0, 1} : rows),
                  .columns = sweep_of(g.columns, unfolded ? Range{0, 1} : columns),
                  .block_inputs = g.width == 2 ? 64 : 16};
  product.tap_bytes = g.width == 2 ? static_cast<int>(round_up(product.inputs, 8)) * 2
                                   : product.blocks() * cuda::kRowBytes;
  return product;
}

}  // namespace tilework::conv2d::on_gpu::hopper
