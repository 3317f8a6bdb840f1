// Layers with nothing to multiply: an empty tensor, or every tap in the padding.
#include "ops/conv/cpu/algorithm.h"
#include "ops/conv/cpu/epilogue.h"

namespace tilework::conv2d {
namespace bias_only {
namespace {

constexpr int64_t kChannelsPerItem = 64;

class BiasOnly final : public Algorithm {
 public:
  explicit BiasOnly(const Layer& layer)
      : Algorithm(layer), blocks_(ceil_div(layer.groups * layer.outputs, kChannelsPerItem)) {
    set_schedule({.name = kBiasOnly.name, .items = layer.batch * blocks_});
  }

 private:
  std::string describe_tiling() const override {
    return text("blocks of ", kChannelsPerItem, " channels");
  }

  void pack(const std::byte* /*filter*/, int64_t /*item*/, std::byte* /*packed*/,
            std::byte* /*scratch*/) const override {}

  void unpack(const std::byte* /*packed*/, int64_t /*item*/, std::byte* /*filter*/) const override {
  }

  void compute(const Operands& operands, int64_t item, std::byte* /*scratch*/) const override {
    const Range channels = piece(layer_.groups * layer_.outputs, kChannelsPerItem, item % blocks_);
    const Block sample{item / blocks_, {0, layer_.rows.output}, {0, layer_.columns.output}};
    std::array<float, kChannelsPerItem> bias{};
    stage_bias(layer_, operands, channels, bias.data());
    finish_by_pixel(layer_, operands, sample, channels, bias.data(), 0);
  }

  int64_t blocks_;
};

std::optional<double> estimate(const Layer& layer) {
  if (layer.outputs > 0 && layer.inputs > 0 && layer.taps() > 0) return std::nullopt;
  return 0;
}

}  // namespace
}  // namespace bias_only

constinit const Candidate kBiasOnly{"bias only", bias_only::estimate,
                                    make_algorithm<bias_only::BiasOnly>};

}  // namespace tilework::conv2d
