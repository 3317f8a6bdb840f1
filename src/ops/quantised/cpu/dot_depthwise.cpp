// Depthwise layers where bytes have a dot product. Each row of x is gathered once, into a ring that
// fits L1, as words of four adjacent pixels. One product then takes a row of three taps.
//
// Words begin at even pixels only. At a stride of 1, an odd pixel reads its neighbour's words, with
// the taps moved by a byte.
#include "ops/quantised/cpu/bands.h"
#include "ops/quantised/cpu/dots.h"

namespace tilework::quantised {
namespace {

class DotDepthwise final : public Plan {
 public:
  DotDepthwise(const Layer& layer, const cpu::Machine& machine)
      : layer_(layer),
        isa_(machine.isa),
        tiles_(cpu::gemm::byte_kernel(isa_)),
        sharing_(columns().stride == 1 ? 2 : 1),
        row_steps_(ceil_div(columns().taps + sharing_ - 1, 4)),
        words_(round_up(columns().output, kDotPixels) / sharing_ + 2 * (row_steps_ - 1)),
        ring_rows_(rows().span(1)) {
    constexpr int64_t kRingBytes = int64_t{24} * 1024;
    const int64_t lanes = tiles_.lanes, vectors = ceil_div(layer.groups, lanes);
    // Pixels are gathered four vectors of channels at a time.
    chunk_ = 4 * lanes *
             even_piece(ceil_div(vectors, 4), kRingBytes / (16 * lanes * ring_rows_ * words_));
    chunk_ = std::min(chunk_, vectors * lanes);
    bands_ = {layer, chunk_, cpu::cost::product(chunk_ / lanes, steps() + 6, 0.5), machine};
    ring_ = scratch_.reserve<int32_t>({ring_rows_, words_, chunk_});
    offsets_ = scratch_.reserve<int64_t>({steps()});
    workspace_.reserve<std::byte>({bands_.threads(), scratch_.bytes()});

    Reservation packed;
    weights_ = packed.reserve<int32_t>({vectors, steps(), sharing_, lanes});
    column_sums_ = packed.reserve<uint32_t>({vectors, lanes});
    packed_ = {.index = 1,
               .form = text("quads of ", layer.filter_type, " ",
                            Shape{layer.groups, rows().taps, columns().taps}, " for ", sharing_,
                            " pixels in vectors of ", lanes),
               .bytes = packed.bytes()};
  }

  void run(const Call& call) const override {
    bands_.for_each([&](int64_t sample, Range band, Range channels, int thread) {
      compute(call, sample, band, channels, call.workspace + thread * scratch_.bytes());
    });
  }

  int64_t workspace_bytes() const override { return workspace_.bytes(); }
  double operations() const override { return layer_.operations(); }
  std::span<const PackedInput> packed_inputs() const override { return {&packed_, 1}; }

  std::shared_ptr<const void> pack_input(size_t /*index*/, const void* filter,
                                         void* /*stream*/) const override {
    auto packed = allocate_lines(packed_.bytes);
    std::fill_n(packed.get(), packed_.bytes, std::byte{0});
    const int64_t lanes = tiles_.lanes;
    for (int64_t channel = 0; channel < layer_.groups; ++channel) {
      int32_t* const words = weights_.in(packed.get()) +
                             channel / lanes * lanes * steps() * sharing_ + channel % lanes;
      for (int64_t tap = 0; tap < layer_.taps(); ++tap) {
        const int64_t offset = channel * layer_.filter_group + tap * layer_.filter_tap;
        const auto weight =
            static_cast<int8_t>(static_cast<const uint8_t*>(filter)[offset] ^ layer_.filter_flip());
        column_sums_.in(packed.get())[channel] += weight;
        for (int64_t pixel = 0; pixel < sharing_; ++pixel) {
          const int64_t byte = tap % columns().taps + pixel,
                        step = tap / columns().taps * row_steps_ + byte / 4;
          reinterpret_cast<int8_t*>(words + (step * sharing_ + pixel) * lanes)[byte % 4] = weight;
        }
      }
    }
    return packed;
  }

  std::string describe() const override {
    return text("int8 depthwise by dot products, ", cpu::name_of(isa_), ", ", bands_.describe());
  }

 private:
  const conv2d::Axis& rows() const { return layer_.axes[1]; }
  const conv2d::Axis& columns() const { return layer_.axes[2]; }
  int64_t steps() const { return rows().taps * row_steps_; }

  void compute(const Call& call, int64_t sample, Range band, Range channels,
               std::byte* scratch) const {
    const DotKernels& kernels = TILEWORK_FOR_ISA(isa_, kDotKernels);
    const Terms& terms = *static_cast<const Terms*>(call.inputs[2]);
    const auto* const packed = static_cast<const std::byte*>(call.inputs[1]);
    const std::byte* const x =
        static_cast<const std::byte*>(call.inputs[0]) + sample * layer_.x_sample + channels.begin;
    Quads quads{.step = layer_.x_strides[2],
                .pad = columns().pad,
                .channels = channels.size(),
                .zero = static_cast<uint8_t>(terms.x_zero),
                .flip = static_cast<uint8_t>(layer_.x_type != tiles_.operand ? 128 : 0),
                .words = words_};
    const QuadRow row{.x = ring_.in(scratch),
                      .offsets = offsets_.in(scratch),
                      .steps = steps(),
                      .words = words_,
                      .shares_words = sharing_ > 1,
                      .weights = weights_.in(packed) + channels.begin * steps() * sharing_};
    Sums sums{.rows = columns().output,
              .columns = channels.size(),
              .terms = &terms,
              .first_term = channels.begin,
              .column_sums = column_sums_.in(packed) + channels.begin,
              .x_zero = terms.x_zero - lowest_of(layer_.x_type) + lowest_of(tiles_.operand),
              .y_type = layer_.y_type,
              .y_stride = layer_.y_pixel};

    // Rows are counted from the first one of the padding.
    const auto in_ring = [&](int64_t padded) { return padded % ring_rows_ * words_ * chunk_; };
    for (int64_t output = band.begin, staged = 0; output < band.end; ++output) {
      const int64_t top = output * rows().stride;
      for (staged = std::max(staged, top); staged < top + ring_rows_; ++staged) {
        const int64_t input = staged - rows().pad;
        const bool is_inside = input >= 0 && input < rows().input;
        quads.x = is_inside ? x + input * layer_.x_strides[1] : nullptr;
        quads.pixels = is_inside ? columns().input : 0;
        quads.to = ring_.in(scratch) + in_ring(staged);
        kernels.gather_quads(quads);
      }
      int64_t* offset = offsets_.in(scratch);
      for (int64_t tap = 0; tap < rows().taps; ++tap) {
        const int64_t first = in_ring(top + tap * rows().dilation);
        for (int64_t step = 0; step < row_steps_; ++step)
          *offset++ = first + 2 * step * tiles_.lanes;
      }
      sums.y = static_cast<std::byte*>(call.outputs[0]) + channels.begin +
               (sample * rows().output + output) * columns().output * layer_.y_pixel;
      kernels.depthwise(row, sums);
    }
  }

  Layer layer_;
  cpu::Isa isa_;
  const cpu::gemm::Kernel& tiles_;
  int64_t sharing_;    // the pixels that read one word
  int64_t row_steps_;  // the words that a row of taps spans
  int64_t words_, ring_rows_, chunk_;
  Bands bands_;
  PackedInput packed_;
  Reservation workspace_, scratch_;  // the second for each thread
  Slot<int32_t> ring_, weights_;
  Slot<int64_t> offsets_;
  Slot<uint32_t> column_sums_;
};

}  // namespace

bool Depthwise::is_quicker_by_dots(const Layer& layer, const cpu::Machine& machine) {
  const conv2d::Axis& columns = layer.axes[2];
  return cpu::gemm::has_byte_dot(machine.isa) && takes(layer) && layer.packed_filter &&
         layer.is_centred && !layer.shares_terms && size_of(layer.y_type) == 1 &&
         columns.taps > 1 && columns.stride <= 2 && columns.dilation == 1;
}

std::unique_ptr<Plan> plan_dot_depthwise(const Layer& layer, const cpu::Machine& machine) {
  return std::make_unique<DotDepthwise>(layer, machine);
}

}  // namespace tilework::quantised
