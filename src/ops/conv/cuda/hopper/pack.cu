// Packs a filter as product.h lays it out. A thread makes 16 bytes, and neighbouring threads take
// the taps of the same inputs, which are neighbours in a contiguous filter.
#include "cuda/divisor.h"
#include "ops/conv/cuda/hopper/plan.cuh"
#include "ops/conv/cuda/hopper/tf32.cuh"

namespace tilework::conv2d::on_gpu::hopper {
namespace {

constexpr int kPackThreads = 256;

struct PackParameters {
  const std::byte* filter;
  std::byte* packed;
  Strides strides;
  int64_t items;
  Product product;
  cuda::Divisor<int32_t> taps, columns;            // of the packed filter, and of the plain one
  cuda::Divisor<int32_t> inputs, outputs, bundle;  // of a plain group, and such groups
  cuda::Divisor<int64_t> channel_items;
};

template <class U>
__global__ void __launch_bounds__(kPackThreads)
    pack_kernel(const __grid_constant__ PackParameters p) {
  constexpr int kCount = cuda::kPackCount<U>;
  cuda::await_prior_kernels();
  cuda::for_each_item(p.items, [&](int64_t item) {
    const auto [channel, within] = p.channel_items.divide(item);
    const auto at = p.taps.divide(static_cast<int>(within));
    const int first = at.quotient * kCount;
    const int own = p.bundle.divide(p.outputs.divide(static_cast<int>(channel)).quotient).remainder;
    const std::byte* const from = p.filter + channel * p.strides.sample;
    uint32_t weights[kCount];
    TILEWORK_UNROLL_ALL
    for (int i = 0; i < kCount; ++i) {
      // The quotient is a tap of an unfolded window, or else a group of the bundle.
      const auto term = p.inputs.divide(first + i);
      const auto tap = p.columns.divide(p.product.unfolded ? term.quotient : at.remainder);
      weights[i] = cuda::load_or_zero<U>(
          from + p.strides.offset(0, term.remainder, tap.quotient, tap.remainder),
          p.product.unfolded ? first + i < p.product.inputs : term.quotient == own);
    }
    std::byte* const to =
        p.packed + (channel * p.taps.value() + at.remainder) * p.product.tap_bytes;
    if constexpr (sizeof(U) == 2) {
      cuda::store(to + int64_t{first} * 2,
                  cuda::Pack<U>::of([&](int i) { return static_cast<U>(weights[i]); }));
    } else {
      std::byte* const high = to + int64_t{high_half_index(first)} * 4;
      cuda::store(high, cuda::Pack<U>::of([&](int i) { return split_weight(weights[i]).high; }));
      cuda::store(high + kLowHalf,
                  cuda::Pack<U>::of([&](int i) { return split_weight(weights[i]).low; }));
    }
  });
}

class Pack final : public Plan {
 public:
  Pack(const PackParameters& parameters, int width, const cuda::Gpu& gpu)
      : parameters_(parameters),
        blocks_(cuda::grid_for(ceil_div(parameters.items, kPackThreads), gpu)),
        kernel_(width == 2 ? pack_kernel<uint16_t> : pack_kernel<uint32_t>, gpu.id, kPackThreads) {}

  void run(const Call& call) const override {
    PackParameters parameters = parameters_;
    parameters.filter = static_cast<const std::byte*>(call.inputs[0]);
    parameters.packed = static_cast<std::byte*>(call.outputs[0]);
    kernel_.launch(blocks_, parameters, call.stream);
  }

  std::string describe() const override { return "pack"; }

 private:
  PackParameters parameters_;
  int64_t blocks_;
  cuda::Kernel<PackParameters> kernel_;
};

}  // namespace

Packing plan_packing(const Tensor& filter, const Geometry& g, const Product& product,
                     const cuda::Gpu& gpu) {
  using Divisor = cuda::Divisor<int32_t>;
  const int64_t taps = int64_t{product.filter_rows} * product.filter_columns;
  const int64_t channel_items = taps * product.tap_bytes / (g.width == 2 ? 16 : 32);
  const PackParameters parameters{.strides = Strides::of(filter),
                                  .items = g.channels() * channel_items,
                                  .product = product,
                                  .taps = Divisor(taps),
                                  .columns = Divisor(g.columns.taps),
                                  .inputs = Divisor(g.inputs),
                                  .outputs = Divisor(g.outputs),
                                  .bundle = Divisor(product.bundle),
                                  .channel_items = cuda::Divisor<int64_t>(channel_items)};
  const bool plain = g.width == 2 && product.bundle == 1 && product.inputs % 8 == 0;
  return {text("wgmma", product.unfolded ? " unfolded" : ""),
          g.channels() * taps * product.tap_bytes,
          plain && gemm::is_dense(channels_last_axes(filter), g.width),
          std::make_unique<Pack>(parameters, g.width, gpu)};
}

}  // namespace tilework::conv2d::on_gpu::hopper
