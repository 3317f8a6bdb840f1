// Depthwise layers in which a vector is adjacent elements of a row of y, whatever their channels.
//
// With few channels last, as in a blur of an image, a row's channels repeat after a vector's worth
// of pixels. So that many pixels are one of the sliding kernel's, each of whose vectors has its own
// rotation of the weights. A plane is the case of one channel, for filters of any size.
#include "ops/conv/cpu/channel_filters.h"
#include "ops/conv/cpu/cost.h"
#include "ops/conv/cpu/epilogue.h"
#include "ops/conv/cpu/grid.h"
#include "ops/conv/cpu/slide.h"

namespace tilework::conv2d {
namespace flat_depthwise {
namespace {

constexpr int64_t kMostPixels = 16384, kMostTaps = 4096;
constexpr double kUnalignedTap = 0.8, kRow = 60;  // cycles

// The channels that a row of y has, or 0 if it has gaps.
int64_t channels_in_row(const Layer& layer) {
  const auto all_have = [&](int64_t Strides::* axis, int64_t elements) {
    return layer.y.*axis == elements * layer.bytes() && layer.residual.*axis == layer.y.*axis;
  };
  if (all_have(&Strides::column, 1)) return 1;
  return all_have(&Strides::channel, 1) && all_have(&Strides::column, layer.groups) ? layer.groups
                                                                                    : 0;
}

// For a row of `channels`.
double row_cycles(const Layer& layer, int64_t channels) {
  const int64_t width = layer.columns.output, reads = std::min(layer.rows.stride, layer.rows.taps);
  const double staging =
      channels == 1 ? cost::move(layer, width, layer.x.column, 0)
                    : cost::product(width, cost::stage_pixel(layer, channels, layer.x.column));
  // A tile of few vectors still waits for each tap's latency.
  const int64_t vectors = channels * round_up(ceil_div(width, layer.kernels.lanes), 4);
  return cost::product(vectors,
                       cost::product(layer.taps(), kUnalignedTap) + cost::kFinish + cost::kCopy) +
         cost::product(reads, staging) + kRow;
}

class FlatDepthwise final : public ChannelFilters {
 public:
  explicit FlatDepthwise(const Layer& layer)
      : ChannelFilters(layer),
        lanes_(layer_.kernels.lanes),
        in_row_(channels_in_row(layer_)),
        kernels_(layer_.kernels.depthwise->slide(
            DataType::kF32, 0, 1, tile_pixels(ceil_div(layer_.columns.output, lanes_)))),
        limit_(largest_block(image_of(layer_), kMostPixels, lanes_,
                             [this](const BlockLimit& limit) {
                               return Window(layer_, limit.block()).pixels() <=
                                      layer_.machine.l2_bytes / 16 / in_row_;
                             })),
        grid_(layer_, {.limit = limit_,
                       .column_unit = lanes_,
                       .groups = channels_ / in_row_,
                       .channels = in_row_,
                       .channel_unit = in_row_,
                       .most_channels = in_row_,
                       .cycles_for_both =
                           row_cycles(layer_, in_row_) / cost::product(layer_.columns.output),
                       .cycles_for_channel_unit = cost::product(in_row_, layer_.taps(), lanes_)}),
        window_(
            scratch_.reserve<float>({Window(layer_, limit_.block()).pixels() + lanes_, in_row_})),
        staged_(scratch_.reserve<float>({round_up(in_row_, lanes_), layer_.taps()})),
        weights_(scratch_.reserve<float>({in_row_, layer_.taps() + 1, lanes_})),
        sums_(scratch_.reserve<float>({round_up(limit_.columns, lanes_), in_row_})),
        offsets_(scratch_.reserve<int64_t>({layer_.taps()})) {
    schedule(kFlatDepthwise.name, grid_.items(), grid_.threads());
  }

 private:
  std::string describe_tiling() const override { return grid_.describe(); }

  // From [channel][tap] to [vector][tap][lane].
  void rotate(const float* from, int64_t taps, float* to) const {
    for (int64_t element = 0; element < in_row_ * lanes_; ++element) {
      const float* const own = from + element % in_row_ * taps;
      float* const lane = to + element / lanes_ * taps * lanes_ + element % lanes_;
      for (int64_t tap = 0; tap < taps; ++tap) lane[tap * lanes_] = own[tap];
    }
  }

  void compute(const Operands& operands, int64_t index, std::byte* scratch) const override {
    const Grid::Item item = grid_.item(index);
    const Block& block = item.block;
    const Range channels = piece(channels_, in_row_, item.group);
    float *const weights = weights_.in(scratch), *const bias =
                                                     weights + in_row_ * layer_.taps() * lanes_;
    rotate(fetch_weights(operands, channels, staged_.in(scratch)), layer_.taps(), weights);
    stage_bias(layer_, operands, channels, staged_.in(scratch));
    rotate(staged_.in(scratch), 1, bias);

    const Window window(layer_, block);
    float* const staged = window_.in(scratch);
    zero_padding(layer_, window, staged, in_row_);
    std::fill_n(staged + window.pixels() * in_row_, lanes_ * in_row_, 0.0f);
    stage_window(layer_, window,
                 {operands.x + layer_.x.offset(block.sample, channels.begin, 0, 0), in_row_,
                  layer_.kernels.f32, staged, in_row_});
    const int64_t pixel = 4 * in_row_, row = window.columns.size() * pixel;
    int64_t* offset = offsets_.in(scratch);
    for (int64_t i = 0; i < layer_.rows.taps; ++i) {
      for (int64_t j = 0; j < layer_.columns.taps; ++j)
        *offset++ = i * window.rows.tap_step * row + j * window.columns.tap_step * pixel;
    }

    Slide slide{.output_stride = lanes_ * pixel,
                .vector_stride = 4 * lanes_,
                .offsets = offsets_.in(scratch),
                .steps = layer_.taps(),
                .weights = weights,
                .weights_pitch = layer_.taps() * lanes_,
                .bias = bias,
                .y = reinterpret_cast<std::byte*>(sums_.in(scratch)),
                .y_pixel_stride = lanes_ * pixel,
                .vectors = in_row_};
    for (int64_t i = 0; i < block.rows.size(); ++i) {
      slide.x = reinterpret_cast<const std::byte*>(staged) + i * window.rows.output_step * row;
      slide_row(kernels_, slide, layer_.columns, {0, ceil_div(block.columns.size(), lanes_)}, 0,
                /*padded=*/true);
      layer_.store(sums_.in(scratch), 0, 1, block.columns.size() * in_row_,
                   destination(layer_, operands, block, channels.begin, i, 0, &Strides::row,
                               in_row_ == 1 ? &Strides::column : &Strides::channel));
    }
  }

  int64_t lanes_, in_row_;
  SlideKernels kernels_;
  BlockLimit limit_;
  Grid grid_;
  Slot<float> window_, staged_, weights_, sums_;  // the weights are followed by the bias
  Slot<int64_t> offsets_;
};

std::optional<double> estimate(const Layer& layer) {
  const int64_t channels = channels_in_row(layer);
  if (layer.inputs != 1 || layer.outputs != 1 || layer.columns.stride != 1 || channels == 0 ||
      channels >= 4 * layer.kernels.lanes || layer.taps() > kMostTaps)
    return std::nullopt;
  return cost::product(layer.groups / channels,
                       cost::product(layer.rows.output, row_cycles(layer, channels)) +
                           cost::product(channels, layer.taps(), layer.kernels.lanes) +
                           cost::kItem);
}

}  // namespace
}  // namespace flat_depthwise

constinit const Candidate kFlatDepthwise{"flat depthwise", flat_depthwise::estimate,
                                         make_algorithm<flat_depthwise::FlatDepthwise>};

}  // namespace tilework::conv2d
