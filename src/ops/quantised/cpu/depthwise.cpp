// Depthwise layers. A lane has no neighbours to sum with, so the dot products of bytes do not
// serve. But whole numbers under 2^24 are exact in f32, and Conv2D's sliding tiles take one FMA for
// a tap.
//
// An item is a band of y's rows. For each chunk of channels, it widens each row of x once, into a
// ring of rows that fits L1.
#include "ops/conv/cpu/slide.h"
#include "ops/quantised/cpu/bands.h"
#include "ops/quantised/cpu/output.h"

namespace tilework::quantised {
namespace {

constexpr int64_t kRingBytes = int64_t{20} * 1024;
constexpr int64_t kLongestChunk = 128;
constexpr int64_t kWidestTile = 8;

int64_t reach_of(const conv2d::Axis& axis) { return (axis.taps - 1) * axis.dilation + 1; }

// The columns of a staged row, which has padding for whole tiles.
int64_t staged_columns(const conv2d::Axis& axis, int64_t tile) {
  return (round_up(axis.output, tile) - 1) * axis.stride + reach_of(axis);
}

class IntegerDepthwise final : public Plan {
 public:
  IntegerDepthwise(const Layer& layer, const cpu::Machine& machine)
      : layer_(layer),
        isa_(machine.isa),
        kernels_(TILEWORK_FOR_ISA(isa_, kLayerKernels)),
        lanes_(Depthwise::lanes(machine)),
        ring_rows_(reach_of(rows())) {
    slide_ = conv2d::depthwise_kernels(isa_).slide(
        DataType::kF32, columns().dilation == 1 ? columns().taps : 0, columns().stride,
        conv2d::tile_pixels(columns().output));
    width_ = staged_columns(columns(), slide_.pixels);
    const int64_t vectors = ceil_div(layer.groups, lanes_);
    chunk_ = lanes_ *
             even_piece(vectors,
                        std::min(kRingBytes / 4 / (ring_rows_ * width_), kLongestChunk) / lanes_);
    bands_ = {layer, chunk_, cpu::cost::product(chunk_ / lanes_, layer.taps() + 10, 0.5), machine};
    ring_ = scratch_.reserve<float>({ring_rows_, width_, chunk_});
    sums_ = scratch_.reserve<float>({round_up(columns().output, slide_.pixels), chunk_});
    offsets_ = scratch_.reserve<int64_t>({layer.taps()});
    scratches_ = workspace_.reserve<std::byte>({bands_.threads(), scratch_.bytes()});
  }

  void run(const Call& call) const override {
    bands_.for_each([&](int64_t sample, Range band, Range channels, int thread) {
      std::byte* const scratch = scratches_.in(call.workspace) + thread * scratch_.bytes();
      compute(call, sample, band, channels, scratch);
    });
  }

  int64_t workspace_bytes() const override { return workspace_.bytes(); }

  double operations() const override { return layer_.operations(); }

  std::string describe() const override {
    return text("int8 depthwise, ", cpu::name_of(isa_), ", ", bands_.describe());
  }

 private:
  const conv2d::Axis& rows() const { return layer_.axes[1]; }
  const conv2d::Axis& columns() const { return layer_.axes[2]; }

  void compute(const Call& call, int64_t sample, Range band, Range channels,
               std::byte* scratch) const {
    const Terms& terms = *static_cast<const Terms*>(call.inputs[2]);
    const Encoding encoding(layer_.x_type, 1, terms.x_zero);
    const std::byte* const x =
        static_cast<const std::byte*>(call.inputs[0]) + sample * layer_.x_sample + channels.begin;
    const Range inside = Range{columns().pad, columns().pad + columns().input}.clipped(width_);
    const int64_t pixel = 4 * chunk_, row_words = width_ * chunk_;
    for (int64_t row = 0; row < ring_rows_; ++row) {
      float* const words = ring_.in(scratch) + row * row_words;
      std::fill(words, words + inside.begin * chunk_, 0.0f);
      std::fill(words + inside.end * chunk_, words + row_words, 0.0f);
    }
    const float* const weights =
        static_cast<const float*>(call.inputs[1]) + channels.begin * layer_.taps();
    conv2d::Slide slide{.x = reinterpret_cast<const std::byte*>(ring_.in(scratch)),
                        .pixel_stride = pixel,
                        .output_stride = columns().stride * pixel,
                        .vector_stride = 4 * lanes_,
                        .offsets = offsets_.in(scratch),
                        .weights_pitch = layer_.taps() * lanes_,
                        .bias = terms.array<float>(Terms::kOffsets) + channels.begin,
                        .y = reinterpret_cast<std::byte*>(sums_.in(scratch)),
                        .y_pixel_stride = pixel,
                        .tiles = ceil_div(columns().output, slide_.pixels),
                        .vectors = ceil_div(channels.size(), lanes_)};

    for (int64_t output = band.begin, staged = 0; output < band.end; ++output) {
      const int64_t top = rows().position(output, 0),
                    end = std::min(top + ring_rows_, rows().input);
      for (staged = std::max(staged, top); staged < end; ++staged) {
        kernels_.widen({x + staged * layer_.x_strides[1], layer_.x_strides[2],
                        ring_.in(scratch) + staged % ring_rows_ * row_words + inside.begin * chunk_,
                        chunk_, inside.size(), channels.size()},
                       encoding);
      }
      const bool is_interior = top >= 0 && top + ring_rows_ <= rows().input;
      const Range live =
          is_interior ? Range{0, rows().taps} : rows().live_taps({output, output + 1});
      int64_t* offset = offsets_.in(scratch);
      for (int64_t tap = live.begin; tap < live.end; ++tap) {
        const int64_t row = rows().position(output, tap) % ring_rows_ * row_words * 4;
        for (int64_t column = 0; column < columns().taps; column += slide_.taps)
          *offset++ = row + column * columns().dilation * pixel;
      }
      slide.steps = offset - slide.offsets;
      slide.weights = weights + live.begin * columns().taps * lanes_;
      slide_.interior(slide);
      write_sums(layer_, isa_, call,
                 (sample * rows().output + output) * columns().output * layer_.y_pixel +
                     channels.begin * layer_.y_group,
                 kernels_.finish_floats,
                 {.data = sums_.in(scratch),
                  .pitch = chunk_,
                  .rows = columns().output,
                  .columns = channels.size(),
                  .terms = &terms,
                  .first_term = channels.begin});
    }
  }

  Layer layer_;
  cpu::Isa isa_;
  const LayerKernels& kernels_;
  conv2d::SlideKernels slide_{};
  int64_t lanes_, ring_rows_, width_, chunk_;
  Bands bands_;
  Reservation workspace_, scratch_;  // the second for each thread
  Slot<std::byte> scratches_;
  Slot<float> ring_, sums_;
  Slot<int64_t> offsets_;
};

}  // namespace

bool Depthwise::takes(const Layer& layer) {
  constexpr int64_t kMostTaps = (1 << 24) / kLargestProduct, kMostRingPixels = 1 << 16;
  const auto& [planes, rows, columns] = layer.axes;
  return layer.inputs == 1 && layer.outputs == 1 && layer.groups > 1 && layer.taps() <= kMostTaps &&
         planes.input == 1 && planes.output == 1 && planes.taps == 1 && planes.pad == 0 &&
         saturating_product({reach_of(rows), staged_columns(columns, kWidestTile)}) <=
             kMostRingPixels;
}

int64_t Depthwise::lanes(const cpu::Machine& machine) {
  return cpu::gemm::f32_kernel(machine.isa).lanes;
}

std::unique_ptr<Plan> plan_on_cpu(const Depthwise& problem, const cpu::Machine& machine) {
  return std::make_unique<IntegerDepthwise>(problem.layer, machine);
}

}  // namespace tilework::quantised
