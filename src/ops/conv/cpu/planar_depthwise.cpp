// Depthwise layers plane by plane: a vector is adjacent columns of one channel.
//
// A block is several small planes, or a band of a large one. f32 is read and written as it lies.
// Anything else is staged, for the same kernel and so with the same sums.
#include "ops/conv/cpu/channel_filters.h"
#include "ops/conv/cpu/cost.h"
#include "ops/conv/cpu/epilogue.h"
#include "ops/conv/cpu/window.h"

namespace tilework::conv2d {
namespace planar_depthwise {
namespace {

constexpr int64_t kBandWords = 4096;  // of input: two bands and their outputs fit L1
constexpr int64_t kBlockWords = 4 * kBandWords;
constexpr int64_t kMostColumns = 2048, kLongestSpan = 128;
constexpr double kWalk = 8;  // cycles to start a vector on its way down

// The kernel for a layer. `run` is null if there is none.
struct KernelChoice {
  explicit KernelChoice(const Layer& layer) {
    const Axis &down = layer.rows, &across = layer.columns;
    if (std::max({down.span(1), across.span(1), down.stride, across.stride}) > kLongestSpan) return;
    planes = layer.outputs == 1 && 2 * across.output <= layer.kernels.lanes ? 2 : 1;
    for (; planes > 0; --planes) {
      run = layer.kernels.plane_kernel({static_cast<int>(down.taps), static_cast<int>(across.taps),
                                        static_cast<int>(down.stride),
                                        static_cast<int>(across.stride),
                                        down.dilation > 1 || across.dilation > 1, planes});
      if (run != nullptr) return;
    }
  }

  PlaneKernel* run = nullptr;
  int planes = 0;  // in a vector
};

bool reads_x(const Layer& layer) {
  const Strides& x = layer.x;
  return layer.type == DataType::kF32 && std::min({x.sample, x.channel, x.row}) >= 0;
}

bool writes_y(const Layer& layer) {
  return layer.stores_directly(&Strides::column) && !layer.has_residual &&
         layer.activation.is_clip();
}

double plane_cycles(const Layer& layer, const KernelChoice& kernel) {
  const Axis &down = layer.rows, &across = layer.columns;
  const int64_t shuffles = down.stride * (across.stride * across.taps / 2);
  double cycles = cost::product(ceil_div(across.output, layer.kernels.lanes),
                                cost::product(down.output, layer.taps() + shuffles, 0.5) +
                                    cost::product(down.dilation, kWalk)) /
                  kernel.planes;
  if (!reads_x(layer))
    cycles += cost::product(down.input, cost::move(layer, across.input, layer.x.column, 0));
  if (!writes_y(layer))
    cycles += cost::product(down.output, cost::move(layer, across.output, layer.y.column, 0));
  return cycles;
}

class PlanarDepthwise final : public ChannelFilters {
 public:
  explicit PlanarDepthwise(const Layer& layer)
      : ChannelFilters(layer),
        kernel_(layer_),
        lanes_(layer_.kernels.lanes),
        strip_columns_(round_up(even_piece(layer_.columns.output, kMostColumns), lanes_)),
        row_words_(std::min(layer_.columns.span(strip_columns_), layer_.columns.input)),
        band_rows_(rows_that_fit()),
        band_words_(std::min(layer_.rows.span(band_rows_), layer_.rows.input) * row_words_),
        strips_(ceil_div(layer_.columns.output, strip_columns_)),
        bands_(ceil_div(layer_.rows.output, band_rows_)),
        planes_(layer_.outputs > 1 || bands_ > 1 ? 1 : planes_that_fit()),
        runs_(ceil_div(channels_, planes_)),
        blocks_(saturating_product({layer_.batch, runs_, bands_, strips_})),
        margin_(round_up(layer_.columns.span(strip_columns_), lanes_)),
        staged_(scratch_.reserve<float>({planes_ * band_words_ + 2 * margin_})),
        weights_(scratch_.reserve<float>({planes_, layer_.taps()})),
        bias_(scratch_.reserve<float>({round_up(planes_, lanes_)})),
        sums_(scratch_.reserve<float>({planes_ * band_rows_ + 1, strip_columns_})) {
    const double cycles = cost::product(layer_.batch, channels_, plane_cycles(layer_, kernel_));
    const int threads = cycles > 3 * cost::kWakeTeam ? layer_.machine.threads : 1;
    items_ = std::min<int64_t>(blocks_, threads == 1 ? 1 : 4 * threads);
    schedule(kPlanarDepthwise.name, items_, threads);
  }

 private:
  std::string describe_tiling() const override {
    return text("blocks of ", band_rows_, "x", strip_columns_, " pixels by ", planes_, " channels");
  }

  // The rows that two bands share are summed for both, so a band is never very short.
  int64_t rows_that_fit() const {
    const int64_t fitting =
        kBandWords / (layer_.rows.stride * std::max(row_words_, strip_columns_));
    return even_piece(layer_.rows.output, std::max(fitting, 8 * (layer_.rows.span(1) - 1)));
  }

  // No more than leave each thread a few blocks.
  int64_t planes_that_fit() const {
    const int64_t fitting = kBlockWords / std::max(band_words_, band_rows_ * strip_columns_);
    return even_piece(channels_,
                      std::min(fitting, ceil_div(channels_, 2 * int64_t{layer_.machine.threads})));
  }

  // Copies the part of the window that is inside the image, without gaps, and points to the copy.
  void stage(const std::byte* window, float* staged, Planes& planes) const {
    const Strides& x = layer_.x;
    const int64_t rows = planes.live_rows.size(), columns = planes.live_columns.size();
    Source from{window + x.offset(0, 0, planes.live_rows.begin, planes.live_columns.begin),
                layer_.type, x.row, x.column};
    planes.x = staged - planes.live_rows.begin * columns - planes.live_columns.begin;
    planes.row_pitch = columns;
    planes.plane_pitch = rows * columns;
    if (x.row == columns * x.column) {
      from.row_stride = x.channel;
      return layer_.kernels.f32->pack(from, planes.planes, rows * columns,
                                      {staged, rows * columns});
    }
    for (int64_t plane = 0; plane < planes.planes; ++plane, from.data += x.channel)
      layer_.kernels.f32->pack(from, rows, columns, {staged + plane * rows * columns, columns});
  }

  // Whether what the kernel reads beside the rows of a window at this offset is still within x.
  bool stays_in_x(int64_t offset, const Planes& planes) const {
    const Strides& x = layer_.x;
    const int64_t columns = layer_.columns.span(std::max(planes.columns, lanes_));
    return offset + planes.live_rows.begin * x.row >= 0 &&
           offset + x.offset(0, planes.planes - 1, planes.live_rows.end - 1, columns) <=
               x.offset(layer_.batch - 1, layer_.groups - 1, layer_.rows.input - 1,
                        layer_.columns.input);
  }

  // The rows that follow a block's are fetched in order, which its vectors' own loads are not.
  Planes::Ahead ahead(int64_t rows, int64_t row_pitch, int64_t columns) const {
    constexpr int64_t kLeastDistance = 256;
    const int64_t vectors = ceil_div(columns, lanes_);
    return {(vectors > 1 ? rows * row_pitch : 0) + kLeastDistance,
            ceil_div(row_pitch * kernel_.planes, vectors)};
  }

  // NOLINTNEXTLINE(misc-no-recursion)
  void compute_block(const Operands& operands, const Block& block, Range channels,
                     std::byte* scratch) const {
    const Axis &down = layer_.rows, &across = layer_.columns;
    const Run rows{down.position(block.rows.begin, 0), 1, down.span(block.rows.size())};
    const Run columns{across.position(block.columns.begin, 0), 1,
                      across.span(block.columns.size())};
    Planes planes{.live_rows = rows.inside(down.input),
                  .live_columns = columns.inside(across.input),
                  .row_dilation = down.dilation,
                  .column_dilation = across.dilation,
                  .bias = bias_.in(scratch),
                  .y = sums_.in(scratch),
                  .y_plane_pitch = block.pixels(),
                  .y_row_pitch = block.columns.size(),
                  .planes = channels.size(),
                  .rows = block.rows.size(),
                  .columns = block.columns.size()};
    const int64_t window =
        layer_.x.offset(block.sample, channels.begin / layer_.outputs, rows.start, columns.start);
    if (reads_x_ && stays_in_x(window, planes)) {
      planes.x = reinterpret_cast<const float*>(operands.x + window);
      planes.plane_pitch = layer_.x.channel / 4;
      planes.row_pitch = layer_.x.row / 4;
      planes.x_ahead = ahead(planes.live_rows.end, planes.row_pitch, planes.columns);
    } else if (reads_x_ && channels.size() > 2) {  // only the planes at x's ends need staging
      const int64_t few = round_up(ceil_div(channels.size(), 32), 2);
      const int64_t middle = channels.begin == 0 ? few : channels.end - few;
      compute_block(operands, block, {channels.begin, middle}, scratch);
      return compute_block(operands, block, {middle, channels.end}, scratch);
    } else {
      stage(operands.x + window, staged_.in(scratch) + margin_, planes);
    }
    if (writes_y_) {
      planes.y = reinterpret_cast<float*>(operands.y + layer_.y.offset(block.sample, channels.begin,
                                                                       block.rows.begin,
                                                                       block.columns.begin));
      planes.y_plane_pitch = layer_.y.channel / 4;
      planes.y_row_pitch = layer_.y.row / 4;
      planes.y_ahead = ahead(planes.rows, planes.y_row_pitch, planes.columns);
      planes.low = layer_.activation.coefficients.alpha;
      planes.high = layer_.activation.coefficients.beta;
    }
    planes.weights = fetch_weights(operands, channels, weights_.in(scratch));
    stage_bias(layer_, operands, channels, bias_.in(scratch));
    kernel_.run(planes);
    if (!writes_y_)
      finish_by_channel(layer_, operands, block, channels, sums_.in(scratch), block.pixels(), 0);
  }

  // Blocks are numbered [sample][run of channels][band][strip].
  void compute(const Operands& operands, int64_t item, std::byte* scratch) const override {
    const Range blocks = share(blocks_, items_, item);
    for (int64_t index = blocks.begin; index < blocks.end; ++index) {
      const int64_t band = index / strips_, run = band / bands_;
      compute_block(operands,
                    {run / runs_, piece(layer_.rows.output, band_rows_, band % bands_),
                     piece(layer_.columns.output, strip_columns_, index % strips_)},
                    piece(channels_, planes_, run % runs_), scratch);
    }
  }

  KernelChoice kernel_;
  int64_t lanes_, strip_columns_, row_words_, band_rows_, band_words_;
  int64_t strips_, bands_, planes_, runs_, blocks_, items_ = 0;
  int64_t margin_;  // that the kernel may read before and after the staged planes
  bool reads_x_ = reads_x(layer_), writes_y_ = writes_y(layer_);
  Slot<float> staged_, weights_, bias_, sums_;
};

std::optional<double> estimate(const Layer& layer) {
  // Enough outputs to fill a GEMM's tile do better there, where they share each load.
  if (layer.inputs != 1 || layer.outputs >= kTileRows || layer.x.column != layer.bytes() ||
      layer.y.column != layer.bytes())
    return std::nullopt;
  const KernelChoice kernel(layer);
  if (kernel.run == nullptr) return std::nullopt;
  return cost::product(layer.groups, layer.outputs, plane_cycles(layer, kernel)) + cost::kItem;
}

}  // namespace
}  // namespace planar_depthwise

constinit const Candidate kPlanarDepthwise{"planar depthwise", planar_depthwise::estimate,
                                           make_algorithm<planar_depthwise::PlanarDepthwise>};

}  // namespace tilework::conv2d
