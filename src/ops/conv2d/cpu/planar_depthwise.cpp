// Depthwise layers whose rows are contiguous: a vector is adjacent columns of one channel.
//
// It runs the depthwise kernels on their side. A tile is seven or eight rows of one vector, and
// slides down a column of taps that are the same in every lane. A band of rows is staged first,
// which pads it and splits a stride into its phases. At stride 2 that would cost more than the
// sums, so f32 planes are read as they lie, with the same sums in the same order.
#include "ops/conv2d/cpu/algorithm.h"
#include "ops/conv2d/cpu/cost.h"
#include "ops/conv2d/cpu/epilogue.h"
#include "ops/conv2d/cpu/slide.h"

namespace tilework::conv2d {
namespace {

constexpr int64_t kBandWords = 4096;  // half of L1
constexpr int64_t kMostColumns = 512, kMostReach = 64;
constexpr double kPlane = 350;                           // cycles to start one
constexpr double kPick = 0.5;                            // more for a tap whose input is not staged
constexpr double kShiftedTap = 1.1 * cost::kSlidingTap;  // most inputs straddle two cache lines

SlideKernels kernels_down(const Layer& layer) {
  return layer.kernels.depthwise->slide(DataType::kF32, layer.rows.taps, layer.rows.stride,
                                        tile_pixels(layer.rows.output));
}

// Without taps if there are none for the layer.
SlideKernels unstaged_kernels(const Layer& layer) {
  const Strides& x = layer.x;
  if (layer.type != DataType::kF32 || layer.rows.stride != 2 || layer.columns.stride != 2 ||
      std::min({x.sample, x.channel, x.row}) < 0 ||
      std::max(layer.columns.input, layer.columns.output) > 1 << 28)
    return {};
  return layer.kernels.depthwise->slide_planes(layer.rows.taps, tile_pixels(layer.rows.output));
}

// The columns of a phase that a strip reads beyond its outputs.
int64_t reach(const Axis& axis) { return (axis.taps - 1) * axis.dilation / axis.stride; }

// The last vector of a row overlaps the one before, so a residual in y's place would count twice.
bool writes_y(const Layer& layer, int64_t columns) {
  return layer.stores_directly(&Strides::column) && !layer.has_residual &&
         columns >= layer.kernels.lanes;
}

double plane_cycles(const Layer& layer) {
  const Axis &down = layer.rows, &across = layer.columns;
  const int64_t lanes = layer.kernels.lanes, vectors = ceil_div(across.output, lanes);
  const double stage = unstaged_kernels(layer).taps > 0
                           ? cost::product(vectors, layer.taps(), kPick / 4)
                           : cost::move(layer, across.output, across.stride * layer.bytes(), 0);
  const double finish =
      writes_y(layer, across.output) ? 0 : cost::move(layer, across.output, layer.bytes(), 0);
  return cost::product(round_up(down.output, tile_pixels(down.output)), vectors,
                       cost::product(layer.taps(), kShiftedTap) + cost::kFinish) +
         cost::product(down.output, cost::product(down.stride, across.stride, stage) + finish) +
         cost::product(layer.taps() + vectors, lanes, 0.25) + kPlane;
}

class PlanarDepthwise final : public Algorithm {
 public:
  explicit PlanarDepthwise(const Layer& layer)
      : Algorithm(layer),
        kernels_(kernels_down(layer_)),
        unstaged_kernels_(unstaged_kernels(layer_)),
        lanes_(layer_.kernels.lanes),
        channels_(layer_.groups * layer_.outputs),
        strip_columns_(round_up(even_piece(layer_.columns.output, kMostColumns), lanes_)),
        pitch_(strip_columns_ + round_up(reach(layer_.columns), lanes_)),
        band_rows_(rows_that_fit()),
        phase_words_(((band_rows_ - 1) * layer_.rows.stride + layer_.rows.taps) * pitch_ + lanes_),
        bands_(ceil_div(layer_.rows.output, band_rows_)),
        per_strip_(saturating_product({layer_.batch, channels_, bands_})),
        blocks_(saturating_product({per_strip_, ceil_div(layer_.columns.output, strip_columns_)})),
        staged_(scratch_.reserve<float>({layer_.columns.stride, phase_words_})),
        weights_(scratch_.reserve<float>({layer_.taps(), lanes_})),
        bias_(scratch_.reserve<float>({strip_columns_})),
        sums_(scratch_.reserve<float>({band_rows_, strip_columns_})) {
    const Axis& across = layer_.columns;
    for (int64_t tap = 0; tap < across.taps; ++tap) {
      const int64_t column = tap * across.dilation;
      offsets_.push_back((phase_start(column % across.stride) + column / across.stride) * 4);
      unstaged_offsets_.push_back(column * 4);
    }
    const double cycles = cost::product(layer_.batch, channels_, plane_cycles(layer_));
    const int threads = cycles > 3 * cost::kWakeTeam ? layer_.machine.threads : 1;
    items_ = std::min<int64_t>(blocks_, threads == 1 ? 1 : 4 * threads);
    set_schedule({.name = std::string(kPlanarDepthwise.name),
                  .tiling = text(kernels_.pixels, "x", lanes_, " tiles, bands of ", band_rows_, "x",
                                 strip_columns_, " pixels"),
                  .items = items_,
                  .threads = threads,
                  .packed_words = saturating_product({channels_, layer_.taps()}),
                  .pack_items = across.taps,
                  .pack_first = true});
  }

 private:
  int64_t rows_that_fit() const {
    const int64_t tile_words =
        kernels_.pixels * layer_.rows.stride * layer_.columns.stride * pitch_;
    return kernels_.pixels *
           even_piece(ceil_div(layer_.rows.output, kernels_.pixels), kBandWords / tile_words);
  }

  // Shifted so that the image's first column begins a vector, and stores do not straddle lines.
  int64_t phase_start(int64_t phase) const {
    const int64_t padding = ceil_div(layer_.columns.pad - phase, layer_.columns.stride);
    return phase * phase_words_ + (-padding & (lanes_ - 1));
  }

  // A packed filter is [channel][column][row].
  void pack(const std::byte* filter, int64_t column, float* packed,
            std::byte* /*scratch*/) const override {
    const Strides& strides = layer_.filter;
    layer_.kernels.f32->pack(
        {filter + column * strides.column, layer_.type, strides.sample, strides.row}, channels_,
        layer_.rows.taps, {packed + column * layer_.rows.taps, layer_.taps()});
  }

  void spread_weights(const Operands& operands, int64_t channel, std::byte* scratch) const {
    for (int64_t tap = 0; tap < layer_.taps(); ++tap) {
      std::fill_n(weights_.in(scratch) + tap * lanes_, lanes_,
                  operands.packed[channel * layer_.taps() + tap]);
    }
    float* const bias = bias_.in(scratch);
    stage_bias(layer_, operands, {channel, channel + 1}, bias);
    const float value = *bias;
    std::fill_n(bias, strip_columns_, value);
  }

  // Whether what the unstaged kernels read beside a plane's rows is still within x.
  bool is_read_unstaged(int64_t plane) const {
    const Axis& across = layer_.columns;
    const int64_t end = across.position(round_up(across.output, lanes_), across.taps - 1);
    return unstaged_kernels_.taps > 0 && plane >= across.pad * 4 &&
           plane + (end - across.input) * 4 <=
               layer_.x.offset(layer_.batch - 1, layer_.groups - 1, 0, 0);
  }

  // Leaves the padding as it is.
  void stage(const std::byte* plane, const Block& block, const Run& rows, float* staged) const {
    const Axis& across = layer_.columns;
    const Range live = rows.inside(layer_.rows.input);
    for (int64_t phase = 0; phase < across.stride && !live.empty(); ++phase) {
      const Run columns{across.position(block.columns.begin, 0) + phase, across.stride,
                        block.columns.size() + reach(across)};
      const Range inside = columns.inside(across.input);
      if (inside.empty()) continue;
      const int64_t first = layer_.x.offset(0, 0, rows.start + live.begin,
                                            columns.start + inside.begin * across.stride);
      layer_.kernels.f32->pack(
          {plane + first, layer_.type, layer_.x.row, across.stride * layer_.x.column}, live.size(),
          inside.size(),
          {staged + phase_start(phase) + live.begin * pitch_ + inside.begin, pitch_});
    }
  }

  void compute_band(const Operands& operands, const Block& block, int64_t channel,
                    std::byte* scratch) const {
    const Axis& down = layer_.rows;
    const int64_t offset = layer_.x.offset(block.sample, channel / layer_.outputs, 0, 0);
    const std::byte* const plane = operands.x + offset;
    const Run rows{down.position(block.rows.begin, 0), 1,
                   (block.rows.size() - 1) * down.stride + down.taps};
    const int64_t columns = block.columns.size();
    const bool direct = writes_y(layer_, columns);
    Slide slide{.x = reinterpret_cast<const std::byte*>(staged_.in(scratch)),
                .pixel_stride = pitch_ * 4,
                .output_stride = layer_.rows.stride * pitch_ * 4,
                .vector_stride = lanes_ * 4,
                .offsets = offsets_.data(),
                .steps = layer_.columns.taps,
                .weights = weights_.in(scratch),
                .bias = bias_.in(scratch),
                .y = reinterpret_cast<std::byte*>(sums_.in(scratch)),
                .y_pixel_stride = strip_columns_ * 4,
                .vectors = direct ? columns / lanes_ : ceil_div(columns, lanes_),
                .ahead = plane + (rows.start + rows.inside(down.input).end) * layer_.x.row};
    const bool is_unstaged = is_read_unstaged(offset);
    const SlideKernels& kernels = is_unstaged ? unstaged_kernels_ : kernels_;
    if (is_unstaged) {
      slide.first_element = layer_.columns.position(block.columns.begin, 0);
      slide.row_elements = layer_.columns.input;
      slide.x = plane + rows.start * layer_.x.row + slide.first_element * 4;
      slide.pixel_stride = layer_.x.row;
      slide.output_stride = 2 * layer_.x.row;
      slide.vector_stride *= 2;
      slide.offsets = unstaged_offsets_.data();
    } else {
      stage(plane, block, rows, staged_.in(scratch));
    }
    if (blocks_ == per_strip_ && layer_.x.row == layer_.columns.input * layer_.x.column) {
      slide.ahead_lines =
          ceil_div(kernels_.pixels * layer_.rows.stride * layer_.x.row, slide.vectors * kCacheLine);
    }
    if (direct) {
      slide.y = operands.y +
                layer_.y.offset(block.sample, channel, block.rows.begin, block.columns.begin);
      slide.y_pixel_stride = layer_.y.row;
      slide.activation = layer_.activation_or_null();
    }
    slide_row(kernels, slide, down, block.rows, interior_end_, false);
    if (!direct) return finish(operands, block, channel, sums_.in(scratch));
    if (columns % lanes_ == 0) return;
    slide.x += (columns - lanes_) * slide.vector_stride / lanes_;
    slide.first_element += 2 * (columns - lanes_);
    slide.y += (columns - lanes_) * 4;
    slide.vectors = 1;
    slide.ahead_lines = 0;
    slide_row(kernels, slide, down, block.rows, interior_end_, false);
  }

  void finish(const Operands& operands, const Block& block, int64_t channel,
              const float* sums) const {
    layer_.store(
        sums, strip_columns_, block.rows.size(), block.columns.size(),
        destination(layer_, operands, block, channel, 0, 0, &Strides::row, &Strides::column));
  }

  // Blocks are numbered [strip][sample][channel][band], so that the padding seldom changes.
  void compute(const Operands& operands, int64_t item, std::byte* scratch) const override {
    const Range blocks = share(blocks_, items_, item);
    for (int64_t index = blocks.begin; index < blocks.end; ++index) {
      const int64_t within = index % per_strip_, band = within % bands_, plane = within / bands_;
      if (index == blocks.begin || within == 0)
        std::fill_n(staged_.in(scratch), layer_.columns.stride * phase_words_, 0.0f);
      if (index == blocks.begin || band == 0) spread_weights(operands, plane % channels_, scratch);
      compute_band(operands,
                   {plane / channels_, piece(layer_.rows.output, band_rows_, band),
                    piece(layer_.columns.output, strip_columns_, index / per_strip_)},
                   plane % channels_, scratch);
    }
  }

  SlideKernels kernels_, unstaged_kernels_;
  int64_t lanes_, channels_, strip_columns_, pitch_, band_rows_, phase_words_;
  int64_t bands_, per_strip_, blocks_, items_ = 0;
  int64_t interior_end_ = layer_.rows.interior().end;
  std::vector<int64_t> offsets_, unstaged_offsets_;  // of each column of taps
  Slot<float> staged_, weights_, bias_, sums_;
};

std::optional<double> estimate(const Layer& layer) {
  const Axis& across = layer.columns;
  if (layer.inputs != 1 || layer.x.column != layer.bytes() || layer.y.column != layer.bytes() ||
      layer.rows.dilation > 1 || kernels_down(layer).taps == 1 || across.stride > 2 ||
      reach(across) > kMostReach)
    return std::nullopt;
  return cost::product(layer.groups, layer.outputs, plane_cycles(layer)) + cost::kItem;
}

}  // namespace

constinit const Candidate kPlanarDepthwise{"planar depthwise", estimate,
                                           make_algorithm<PlanarDepthwise>};

}  // namespace tilework::conv2d
