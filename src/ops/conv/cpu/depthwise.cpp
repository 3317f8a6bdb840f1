// Depthwise layers and small groups: a vector is adjacent output channels, across groups.
//
// Channels-last tensors are read and written as they lie, where a permute in registers hands each
// lane the inputs of its group. Anything else is staged first, and where lanes share inputs those
// are spread to one vector for each input of a group. No lane ever multiplies another group's
// values, so a NaN cannot cross from one group to the next.
#include "ops/conv/cpu/algorithm.h"
#include "ops/conv/cpu/cost.h"
#include "ops/conv/cpu/epilogue.h"
#include "ops/conv/cpu/grid.h"
#include "ops/conv/cpu/slide.h"
#include "ops/conv/cpu/unpack.h"

namespace tilework::conv2d {
namespace depthwise {
namespace {

constexpr int64_t kMostLanes = 16;
constexpr int64_t kMostPixels = 4096;
constexpr int64_t kL1Words = 8192;
constexpr int64_t kShortestPiece = 192;  // channels of a pixel, below which prefetchers lose track
constexpr int64_t kMostChannels = 1024;  // of an item

constexpr double kPermute = 0.6, kSpread = 2, kLoadWeights = 4;  // cycles for one vector

bool is_depthwise(const Layer& layer) { return layer.inputs == 1 && layer.outputs == 1; }

SlideKernels staged_kernels(const Layer& layer) {
  const Axis& axis = layer.columns;
  return layer.kernels.depthwise->slide(DataType::kF32, axis.dilation == 1 ? axis.taps : 0,
                                        axis.stride, tile_pixels(layer.columns.output));
}

// Without taps if there are none for the layer.
SlideKernels in_place_kernels(const Layer& layer) {
  const Axis& axis = layer.columns;
  if (layer.inputs != layer.outputs || (axis.dilation > 1 && axis.stride > 1)) return {};
  const DepthwiseKernels& kernels = *layer.kernels.depthwise;
  const int pixels = tile_pixels(ceil_div(axis.output, axis.dilation));
  return is_depthwise(layer)
             ? kernels.slide(layer.type, axis.taps, axis.stride, pixels)
             : kernels.slide_groups(layer.type, axis.taps, axis.stride, pixels, layer.inputs);
}

bool works_in_place(const Layer& layer) {
  const int64_t bytes = layer.bytes();
  return layer.groups * layer.outputs >= layer.kernels.lanes && layer.x.channel == bytes &&
         layer.y.channel == bytes && layer.residual.channel == bytes &&
         in_place_kernels(layer).taps > 1;
}

// The cycles for one vector at one pixel.
double vector_cycles(const Layer& layer) {
  const int64_t lanes = layer.kernels.lanes;
  const double per_tap = staged_kernels(layer).taps > 1 ? cost::kSlidingTap : cost::kLoneTap;
  double cycles = cost::product(layer.inputs, layer.taps(), per_tap) + cost::kFinish;
  cycles *= cost::product(round_up(layer.columns.output, tile_pixels(layer.columns.output))) /
            cost::product(layer.columns.output);
  if (works_in_place(layer)) {
    const double permutes = cost::product(layer.inputs, layer.rows.taps, layer.columns.stride);
    return cycles + (is_depthwise(layer) ? 0 : permutes * kPermute);
  }
  const int64_t reads = std::min(layer.rows.stride, layer.rows.taps) *
                        std::min(layer.columns.stride, layer.columns.taps);
  const double spread = is_depthwise(layer) ? 0 : cost::product(layer.inputs, kSpread);
  return cycles +
         cost::product(reads, cost::move(layer, lanes, layer.x.channel, layer.x.column) + spread) +
         cost::move(layer, lanes, layer.y.channel, layer.y.column);
}

class Depthwise final : public Algorithm {
 public:
  explicit Depthwise(const Layer& layer)
      : Algorithm(layer),
        lanes_(layer_.kernels.lanes),
        channels_(layer_.groups * layer_.outputs),
        weights_pitch_(saturating_product({layer_.inputs, layer_.taps(), lanes_})),
        in_place_(works_in_place(layer_)),
        staged_kernels_(staged_kernels(layer_)),
        in_place_kernels_(in_place_kernels(layer_)),
        overlaps_(in_place_ && is_depthwise(layer_) && !layer_.has_residual),
        most_vectors_(std::min(ceil_div(channels_, lanes_), vectors_at_once())),
        // In place, at most a last partial vector is staged.
        staged_vectors_(in_place_ ? 1 : most_vectors_),
        limit_(largest_block(image_of(layer_), kMostPixels, staged_kernels_.pixels,
                             [this](const BlockLimit& limit) {
                               return spread_words(limit) * 4 <= layer_.machine.l2_bytes / 4;
                             })),
        grid_(layer_, {.limit = limit_,
                       .column_unit = staged_kernels_.pixels,
                       .groups = 1,
                       .channels = overlaps_ ? channels_ / lanes_ * lanes_ : channels_,
                       .channel_unit = lanes_,
                       .most_channels = most_vectors_ * lanes_,
                       .cycles_for_both = vector_cycles(layer_),
                       .cycles_for_pixel = in_place_ ? cost::kCut : cost::kFinish,
                       .cycles_for_channel_unit =
                           cost::product(layer_.inputs, layer_.taps(), kLoadWeights)}) {
    window_ = scratch_.reserve<float>(
        {Window(layer_, limit_.block()).pixels() + 1, staged_vectors_, lanes_});
    if (!is_depthwise(layer_)) spread_ = scratch_.reserve<float>({spread_words(limit_)});
    offsets_ = scratch_.reserve<int64_t>({layer_.inputs, layer_.taps()});
    weights_ = scratch_.reserve<float>({most_vectors_ + 1, weights_pitch_});
    if (overlaps_) last_weights_ = scratch_.reserve<float>({weights_pitch_});
    if (layer_.has_factor) factor_ = scratch_.reserve<float>({most_vectors_ + 1, lanes_});
    bias_ = scratch_.reserve<float>({most_vectors_ + 1, lanes_});
    sums_ = scratch_.reserve<float>({limit_.pixels(), staged_vectors_, lanes_});
    set_schedule({.name = kDepthwiseSlide.name,
                  .items = grid_.items(),
                  .threads = grid_.threads(),
                  .packing = text("vectors of ", lanes_, " stored as ", storage_),
                  .packed_bytes = saturating_product(
                      {ceil_div(channels_, lanes_), weights_pitch_, size_of(storage_)}),
                  .pack_items = ceil_div(channels_, lanes_)});
  }

 private:
  std::string describe_tiling() const override {
    return text(staged_kernels_.pixels, "x", lanes_, " tiles, ", grid_.describe());
  }

  // Where the inputs of a block lie. Output (0, 0) reads its first tap at `origin`.
  struct View {
    const std::byte* origin;
    int64_t output_row, tap_row, column, output_column, tap_column, input, vector;  // in bytes
    bool padded;        // or else taps beyond the image must be left out
    int64_t ahead = 0;  // from a row's first input to those that only the next row reads
  };

  int64_t vectors_at_once() const {
    if (in_place_) {
      // Whole pixels, unless long pieces of them keep a narrow image's rows in L1.
      const int64_t fitting =
          kL1Words * 3 / 4 / saturating_product({layer_.rows.taps, layer_.columns.input});
      return (fitting >= kShortestPiece ? std::min(fitting, kMostChannels) : kMostChannels) /
             lanes_;
    }
    // Whole cache lines of each pixel where channels are adjacent; if not, the planes that fit L1.
    if (layer_.x.channel == layer_.bytes())
      return std::max<int64_t>(1, 32 / lanes_ / layer_.inputs);
    const Block image{0, {0, layer_.rows.output}, {0, layer_.columns.output}};
    return std::clamp<int64_t>(kL1Words / lanes_ / layer_.inputs / Window(layer_, image).pixels(),
                               1, 8);
  }

  int64_t spread_words(const BlockLimit& limit) const {
    return saturating_product(
        {Window(layer_, limit.block()).pixels(), staged_vectors_, layer_.inputs, lanes_});
  }

  // A packed filter is [vector][input][tap][lane].
  void pack_vector(const std::byte* filter, int64_t vector, float* out) const {
    const Range channels = piece(channels_, lanes_, vector);
    const Strides& strides = layer_.filter;
    if (channels.size() < lanes_) std::fill_n(out, weights_pitch_, 0.0f);
    const int64_t run = layer_.flat_filter() ? layer_.inputs * layer_.taps() : layer_.columns.taps;
    for (int64_t i = 0; i * run * lanes_ < weights_pitch_; ++i) {
      const int64_t offset =
          strides.offset(channels.begin, i / layer_.rows.taps, i % layer_.rows.taps, 0);
      layer_.kernels.f32->pack({filter + offset, layer_.type, strides.column, strides.sample}, run,
                               channels.size(), {out + i * run * lanes_, lanes_});
    }
  }

  void pack(const std::byte* filter, int64_t item, std::byte* packed,
            std::byte* scratch) const override {
    pack_vector(filter, item, weights_.in(scratch));
    narrow(*layer_.kernels.f32, weights_.in(scratch), weights_pitch_, storage_,
           packed + item * weights_pitch_ * size_of(storage_));
  }

  void unpack(const std::byte* packed, int64_t item, std::byte* filter) const override {
    const Range channels = piece(channels_, lanes_, item);
    const int64_t bytes = size_of(storage_);
    PackedWeights from{packed + item * weights_pitch_ * bytes, layer_.taps() * lanes_ * bytes,
                       lanes_ * bytes};
    for (int64_t channel = channels.begin; channel < channels.end; ++channel, from.data += bytes)
      unpack_weights(layer_, from, channel, {0, layer_.inputs}, filter);
  }

  // In f32, times their factors: the taps are too few to repay a multiplication of each sum.
  const float* fetch_weights(const Operands& operands, Range channels, std::byte* scratch) const {
    const int64_t first = channels.begin / lanes_, vectors = ceil_div(channels.size(), lanes_);
    float* const weights = weights_.in(scratch);
    if (operands.packed != nullptr) {
      const std::byte* const stored = operands.packed + first * weights_pitch_ * size_of(storage_);
      const int64_t count = vectors * weights_pitch_;
      if (!layer_.has_factor)
        return as_words(*layer_.kernels.f32, stored, storage_, count, weights);
      widen(*layer_.kernels.f32, stored, storage_, count, weights);
    } else {
      for (int64_t v = 0; v < vectors; ++v)
        pack_vector(operands.filter, first + v, weights + v * weights_pitch_);
    }
    if (layer_.has_factor) {
      stage_factor(layer_, operands, channels, factor_.in(scratch));
      layer_.kernels.depthwise->scale(weights, weights_pitch_, vectors, factor_.in(scratch));
    }
    return weights;
  }

  // `slide` has its weights, bias and the block's first output; y and residual rows are given.
  void slide_block(const SlideKernels& kernels, const View& view, const Axis& columns,
                   const Block& block, Slide slide, int64_t y_row, int64_t residual_row,
                   int64_t* offsets) const {
    slide.offsets = offsets;
    const int64_t inputs = view.padded ? layer_.inputs : 1;  // in place, the kernel steps over them
    for (int64_t input = 0; input < inputs; ++input) {
      for (int64_t row = 0; row < layer_.rows.taps; ++row) {
        for (int64_t column = 0; column < layer_.columns.taps; column += kernels.taps) {
          *offsets++ = input * view.input + row * view.tap_row + column * view.tap_column;
        }
      }
    }
    slide.steps = offsets - slide.offsets;
    slide.x = view.origin;
    slide.pixel_stride = view.column;
    slide.output_stride = view.output_column;
    slide.vector_stride = view.vector;
    const int64_t interior_end = columns.interior().end;
    for (int64_t output = block.rows.begin; output < block.rows.end; ++output) {
      Slide row = slide;
      if (inputs == 1 && (output < interior_rows_.begin || output >= interior_rows_.end)) {
        const Range live = layer_.rows.live_taps({output, output + 1});
        const int64_t steps_per_row = layer_.columns.taps / kernels.taps;
        row.offsets += live.begin * steps_per_row;
        row.steps = live.size() * steps_per_row;
        row.weights += live.begin * layer_.columns.taps * lanes_;
      }
      if (view.ahead != 0) row.ahead = row.x + view.ahead;
      slide_row(kernels, row, columns, block.columns, interior_end, view.padded);
      slide.x += view.output_row;
      slide.y += y_row;
      if (slide.residual != nullptr) slide.residual += residual_row;
    }
  }

  void compute_in_place(const Operands& operands, const Block& block, Range channels, Slide slide,
                        std::byte* scratch) const {
    const Strides& x = layer_.x;
    const Axis &rows = layer_.rows, &columns = layer_.columns;
    const int64_t step = columns.dilation;
    View view{.origin = nullptr,
              .output_row = rows.stride * x.row,
              .tap_row = rows.dilation * x.row,
              .column = step * x.column,
              .output_column = step * columns.stride * x.column,
              .tap_column = step * x.column,
              .input = 0,
              .vector = lanes_ * x.channel,
              .padded = false};
    slide.y_pixel_stride = step * layer_.y.column;
    slide.residual_pixel_stride = step * layer_.residual.column;
    slide.activation = layer_.activation_or_null();
    slide.vectors = channels.size() / lanes_;
    // Hardware prefetchers lose track of a tile's many streams, which matters beyond the cache.
    if (beyond_cache_ && step == 1 && x.column == channels.size() * x.channel &&
        x.row == columns.input * x.column && block.columns.size() == columns.output) {
      view.ahead = (rows.taps - 1) * view.tap_row + x.row;
      const int64_t calls = ceil_div(columns.output, in_place_kernels_.pixels) * slide.vectors;
      slide.ahead_lines = std::min<int64_t>(ceil_div(view.output_row, calls * kCacheLine), 32);
    }
    // A dilated row is several plain ones, of every step-th pixel.
    for (int64_t first = block.columns.begin;
         first < std::min(block.columns.end, block.columns.begin + step); ++first) {
      const int64_t start = columns.position(first, 0);
      const int64_t pad = ceil_div(-start, step);
      const Axis subsampled{.input = ceil_div(columns.input - start, step) - pad,
                            .output = ceil_div(block.columns.end - first, step),
                            .taps = columns.taps,
                            .stride = columns.stride,
                            .dilation = 1,
                            .pad = pad};
      const auto at = [&](const Strides& strides) {
        return strides.offset(block.sample, channels.begin, block.rows.begin, first);
      };
      view.origin = operands.x + x.offset(block.sample, channels.begin,
                                          rows.position(block.rows.begin, 0), start);
      slide.y = operands.y + at(layer_.y);
      slide.residual = layer_.has_residual ? operands.residual + at(layer_.residual) : nullptr;
      slide_block(in_place_kernels_, view, subsampled,
                  {block.sample, block.rows, {0, subsampled.output}}, slide, layer_.y.row,
                  layer_.residual.row, offsets_.in(scratch));
    }
  }

  // Gives each vector one vector of inputs for each input of a group: [pixel][vector][input][lane].
  void spread(Range channels, int64_t pixels, const float* window, int64_t pitch,
              float* out) const {
    const int64_t vectors = ceil_div(channels.size(), lanes_);
    const auto first_input = [&](int64_t channel) {
      return channel / layer_.outputs * layer_.inputs;
    };
    for (int64_t v = 0; v < vectors; ++v) {
      const int64_t first = channels.begin + v * lanes_;
      std::array<int32_t, kMostLanes> lane_inputs{};
      for (int64_t lane = 0; lane < lanes_ && first + lane < channels.end; ++lane) {
        lane_inputs[lane] = static_cast<int32_t>(first_input(first + lane) - first_input(first));
      }
      layer_.kernels.depthwise->spread(window + first_input(first) - first_input(channels.begin),
                                       pitch, lane_inputs.data(), layer_.inputs, pixels,
                                       out + v * layer_.inputs * lanes_,
                                       vectors * layer_.inputs * lanes_);
    }
  }

  void compute_staged(const Operands& operands, const Block& block, Range channels, Slide slide,
                      std::byte* scratch) const {
    const Window window(layer_, block);
    const int64_t vectors = ceil_div(channels.size(), lanes_);
    const int64_t width = vectors * lanes_;
    const Range inputs{channels.begin / layer_.outputs * layer_.inputs,
                       ceil_div(channels.end, layer_.outputs) * layer_.inputs};
    float* staged = window_.in(scratch);
    if (inputs.size() < width && is_depthwise(layer_)) {
      std::fill_n(staged, window.pixels() * width, 0.0f);
    } else {
      zero_padding(layer_, window, staged, width);
    }
    stage_window(layer_, window,
                 {operands.x + layer_.x.offset(block.sample, inputs.begin, 0, 0), inputs.size(),
                  layer_.kernels.f32, staged, width});
    if (!is_depthwise(layer_)) {
      spread(channels, window.pixels(), staged, width, spread_.in(scratch));
      staged = spread_.in(scratch);
    }

    const int64_t pixel = width * layer_.inputs * 4;
    const int64_t row = window.columns.size() * pixel;
    const View view{.origin = reinterpret_cast<const std::byte*>(staged),
                    .output_row = window.rows.output_step * row,
                    .tap_row = window.rows.tap_step * row,
                    .column = pixel,
                    .output_column = window.columns.output_step * pixel,
                    .tap_column = window.columns.tap_step * pixel,
                    .input = lanes_ * 4,
                    .vector = layer_.inputs * lanes_ * 4,
                    .padded = true};
    slide.y = reinterpret_cast<std::byte*>(sums_.in(scratch));
    slide.y_pixel_stride = width * 4;
    slide.vectors = vectors;
    slide_block(staged_kernels_, view, layer_.columns, block, slide,
                block.columns.size() * width * 4, 0, offsets_.in(scratch));
    finish_by_pixel(layer_, operands, block, channels, sums_.in(scratch), width);
  }

  void compute(const Operands& operands, int64_t index, std::byte* scratch) const override {
    const Grid::Item item = grid_.item(index);
    Range channels = item.channels;
    if (overlaps_ && channels_ - channels.end < lanes_) channels.end = channels_;
    Slide slide{.weights = fetch_weights(operands, channels, scratch),
                .weights_pitch = weights_pitch_,
                .group = layer_.inputs,
                .input_pitch = layer_.taps() * lanes_,
                .bias = bias_.in(scratch)};
    stage_bias(layer_, operands, channels, bias_.in(scratch));

    const int64_t whole = in_place_ ? channels.size() / lanes_ : 0;
    const int64_t split = channels.begin + whole * lanes_;
    const auto in_place = [&](Range some) {
      // The passes over a dilated row follow each other, so that x is read in order.
      const int64_t rows = layer_.columns.dilation > 1 ? 1 : item.block.rows.size();
      for (int64_t row = item.block.rows.begin; row < item.block.rows.end; row += rows) {
        compute_in_place(operands, {item.block.sample, {row, row + rows}, item.block.columns}, some,
                         slide, scratch);
      }
    };
    if (whole > 0) in_place({channels.begin, split});
    if (split == channels.end) return;
    slide.weights += whole * weights_pitch_;
    slide.bias += whole * lanes_;
    if (!overlaps_)
      return compute_staged(operands, item.block, {split, channels.end}, slide, scratch);
    const int64_t again = split + lanes_ - channels.end;
    for (int64_t tap = 0; tap < weights_pitch_; tap += lanes_) {
      const float* const rest = slide.weights + tap;
      std::copy_n(rest, lanes_ - again,
                  std::copy_n(rest - weights_pitch_ + lanes_ - again, again,
                              last_weights_.in(scratch) + tap));
    }
    slide.weights = last_weights_.in(scratch);
    slide.bias -= again;
    in_place({channels.end - lanes_, channels.end});
  }

  int64_t lanes_, channels_, weights_pitch_;
  DataType storage_ = layer_.storage_type(*layer_.kernels.f32);
  bool in_place_;
  SlideKernels staged_kernels_, in_place_kernels_;
  bool overlaps_;  // a last partial vector moves back over the one before it, within its item
  int64_t most_vectors_, staged_vectors_;
  BlockLimit limit_;
  Grid grid_;
  bool beyond_cache_ = cost::product(layer_.batch, layer_.x.sample) >
                       cost::product(layer_.machine.l3_bytes, 0.25);
  Range interior_rows_ = layer_.rows.interior();
  Slot<float> window_, spread_, weights_, last_weights_, factor_, bias_, sums_;
  Slot<int64_t> offsets_;
};

std::optional<double> estimate(const Layer& layer) {
  // The inputs of each vector of outputs must fit in one vector, to be spread by a permute.
  const int64_t lanes = layer.kernels.lanes;
  const int64_t channels = layer.groups * layer.outputs;
  if (layer.outputs > 4 * lanes) return std::nullopt;
  for (int64_t first = 0; first < std::min(channels, layer.outputs * lanes); first += lanes) {
    const int64_t groups =
        (std::min(first + lanes, channels) - 1) / layer.outputs - first / layer.outputs + 1;
    if (groups * layer.inputs > lanes) return std::nullopt;
  }
  return cost::product(ceil_div(channels, lanes),
                       cost::product(layer.pixels(), vector_cycles(layer)) + cost::kItem);
}

}  // namespace
}  // namespace depthwise

constinit const Candidate kDepthwiseSlide{"depthwise", depthwise::estimate,
                                          make_algorithm<depthwise::Depthwise>};

}  // namespace tilework::conv2d
