// Where bytes have no dot product, 16 products of i16 are quicker than the 36 of bytes they
// replace.
//
// The filter's transform is doubled along each axis to stay whole, so the sums come out four times
// too large. Points are numbered [column][row], and a packed filter is
// [panel][point][word][output].
#include "ops/quantised/cpu/winograd.h"

#include <cstring>

#include "cpu/cost.h"
#include "cpu/gemm/panel.h"
#include "cpu/split.h"
#include "cpu/threads.h"
#include "ops/quantised/cpu/output.h"

namespace tilework::quantised {
namespace {

namespace cost = cpu::cost;
using cpu::gemm::kTileRows;
using cpu::gemm::Word;

constexpr int64_t kMostUnits = 3;  // of a block's tiles, whose products then stay in L1
constexpr double kShortWord = 0.65, kByteWord = 0.85;    // cycles for a vector of products
constexpr double kInputVector = 30, kOutputVector = 36;  // and for one of a tile's transforms

class IntegerWinograd final : public Plan {
 public:
  IntegerWinograd(const Layer& layer, const cpu::Machine& machine)
      : layer_(layer),
        machine_(machine),
        tiles_(cpu::gemm::short_kernel(machine.isa)),
        kernels_(TILEWORK_FOR_ISA(machine.isa, kWinogradKernels)),
        words_(layer.inputs / 2),
        panels_(ceil_div(layer.outputs, tiles_.panel_width())),
        down_(ceil_div(layer.axes[1].output, 2)),
        across_(ceil_div(layer.axes[2].output, 2)),
        count_(layer.samples * down_ * across_),
        packed_{.index = 1,
                .form = text("F(2x2, 3x3) of ", layer.filter_type, " ",
                             Shape{layer.outputs, layer.inputs}, " in panels of ",
                             tiles_.panel_width(), " by ", tiles_.lanes),
                .bytes = 4 * kWinogradPoints * words_ * round_up(layer.outputs, tiles_.lanes),
                .unpacks = true} {
    const int64_t units = ceil_div(count_, kTileRows), tile_bytes = 4 * kWinogradPoints * words_;
    const int64_t most_units = std::clamp<int64_t>(machine.l2_bytes / 2 / tile_bytes / kTileRows, 1,
                                                   std::min<int64_t>(units, kMostUnits));
    const int64_t width = width_of(0), vectors = width / tiles_.lanes;
    split_ = cpu::choose_split(
        {.copies = 1,
         .row_units = units,
         .most_row_units = most_units,
         .column_units = panels_,
         .most_column_units = panels_,
         .cycles_for_both =
             cost::product(kTileRows, vectors,
                           cost::product(kWinogradPoints, words_, kShortWord) + kOutputVector),
         .cycles_for_row_unit =
             cost::product(kTileRows, ceil_div(words_, tiles_.lanes), kInputVector),
         .cycles_for_column_unit = cost::product(tile_bytes, width, cost::kByteFromMemory)},
        machine.threads);
    const int64_t most = most_units * kTileRows;
    input_step_ = cpu::gemm::odd_lines(most * words_);
    product_step_ = cpu::gemm::odd_lines(most * width);
    padding_ = scratch_.reserve<std::byte>({layer.inputs});
    inputs_ = scratch_.reserve<Word>({kWinogradPoints, input_step_});
    products_ = scratch_.reserve<float>({kWinogradPoints, product_step_});
    sums_ = scratch_.reserve<float>({4, most, width});
    workspace_.reserve<std::byte>({split_.threads, scratch_.bytes()});
  }

  void run(const Call& call) const override {
    cpu::parallel_for(split_.threads, items(), [&](int64_t item, int thread) {
      std::byte* const scratch = call.workspace + thread * scratch_.bytes();
      const Range tiles = share(count_, split_.row_blocks, item / split_.column_blocks),
                  panels = share(panels_, split_.column_blocks, item % split_.column_blocks);
      transform_inputs(call, tiles, scratch);
      for (int64_t panel = panels.begin; panel < panels.end; ++panel) {
        multiply(call, tiles.size(), panel, panel + 1 < panels.end ? panel + 1 : panels.begin,
                 scratch);
        write(call, tiles, panel, scratch);
      }
    });
  }

  int64_t workspace_bytes() const override { return workspace_.bytes(); }
  std::span<const PackedInput> packed_inputs() const override { return {&packed_, 1}; }

  std::shared_ptr<const void> pack_input(size_t /*index*/, const void* filter,
                                         void* /*stream*/) const override {
    auto packed = allocate_lines(packed_.bytes);
    std::fill(packed.get() + 4 * panel_offset(panels_ - 1), packed.get() + packed_.bytes,
              std::byte{0});
    for_each_filter([&](int64_t plain, int64_t first, int64_t step) {
      const auto tap = [&](int index) -> int {
        return static_cast<int8_t>(
            static_cast<const uint8_t*>(filter)[plain + index * layer_.filter_tap] ^
            layer_.filter_flip());
      };
      const auto spread = [](int a, int b, int c) {
        return std::array{2 * a, a + b + c, a - b + c, 2 * c};
      };
      const std::array rows{spread(tap(0), tap(1), tap(2)), spread(tap(3), tap(4), tap(5)),
                            spread(tap(6), tap(7), tap(8))};
      int16_t* point = reinterpret_cast<int16_t*>(packed.get()) + first;
      for (int j = 0; j < 4; ++j) {
        for (const int value : spread(rows[0][j], rows[1][j], rows[2][j]))
          *std::exchange(point, point + step) = static_cast<int16_t>(value);
      }
    });
    return packed;
  }

  void unpack_input(size_t /*index*/, const void* packed, void* filter) const override {
    for_each_filter([&](int64_t plain, int64_t first, int64_t step) {
      const auto gather = [](int a, int b, int c, int d) {
        return std::array{a / 2, (b - c) / 2, d / 2};
      };
      const auto column = [&](int64_t j) {
        const int16_t* const point = static_cast<const int16_t*>(packed) + first + 4 * j * step;
        return gather(point[0], point[step], point[2 * step], point[3 * step]);
      };
      const std::array columns{column(0), column(1), column(2), column(3)};
      for (int i = 0; i < 3; ++i) {
        for (const int value : gather(columns[0][i], columns[1][i], columns[2][i], columns[3][i]))
          static_cast<uint8_t*>(filter)[std::exchange(plain, plain + layer_.filter_tap)] =
              static_cast<uint8_t>(value) ^ layer_.filter_flip();
      }
    });
  }

  double operations() const override { return layer_.operations(); }

  std::string describe() const override {
    return text("int8 winograd, F(2x2, 3x3), ", cpu::name_of(machine_.isa), ", ", split_.row_blocks,
                "x", split_.column_blocks, " blocks, ",
                cpu::describe_split(items(), split_.threads));
  }

 private:
  int64_t items() const { return split_.row_blocks * split_.column_blocks; }
  Range outputs_of(int64_t panel) const {
    return piece(layer_.outputs, tiles_.panel_width(), panel);
  }
  int64_t width_of(int64_t panel) const { return round_up(outputs_of(panel).size(), tiles_.lanes); }
  int64_t panel_offset(int64_t panel) const {
    return outputs_of(panel).begin * kWinogradPoints * words_;
  }

  // Calls body(first tap, first point, step between points) for each input of each output.
  template <class Body>
  void for_each_filter(const Body& body) const {
    cpu::parallel_for(machine_.threads, panels_, [&](int64_t panel, int /*thread*/) {
      const Range outputs = outputs_of(panel);
      const int64_t width = width_of(panel);
      for (int64_t input = 0; input < layer_.inputs; ++input) {
        for (int64_t column = 0; column < outputs.size(); ++column) {
          body((outputs.begin + column) * layer_.filter_output + input * layer_.filter_input,
               2 * (panel_offset(panel) + input / 2 * width + column) + input % 2,
               2 * words_ * width);
        }
      }
    });
  }

  void transform_inputs(const Call& call, Range tiles, std::byte* scratch) const {
    const int32_t zero = static_cast<const Terms*>(call.inputs[2])->x_zero;
    const Encoding encoding(layer_.x_type, 1, zero);
    std::memset(padding_.in(scratch), zero, layer_.inputs);
    const conv2d::Axis &rows = layer_.axes[1], &columns = layer_.axes[2];
    for (int64_t tile = tiles.begin; tile < tiles.end; ++tile) {
      const int64_t line = tile / across_, top = rows.position(2 * (line % down_), 0),
                    left = columns.position(2 * (tile % across_), 0);
      const std::byte* const x =
          static_cast<const std::byte*>(call.inputs[0]) + line / down_ * layer_.x_sample;
      std::array<const std::byte*, kWinogradPoints> pixels;
      auto* pixel = pixels.data();
      for (int64_t h = top; h < top + 4; ++h) {
        for (int64_t w = left; w < left + 4; ++w) {
          const bool is_inside = h >= 0 && h < rows.input && w >= 0 && w < columns.input;
          *pixel++ = is_inside ? x + h * layer_.x_strides[1] + w * layer_.x_strides[2]
                               : padding_.in(scratch);
        }
      }
      kernels_.transform_input(
          pixels, layer_.inputs, encoding,
          {inputs_.in(scratch) + (tile - tiles.begin) * words_, words_, input_step_});
    }
  }

  void multiply(const Call& call, int64_t tiles, int64_t panel, int64_t next,
                std::byte* scratch) const {
    const auto* const packed = static_cast<const Word*>(call.inputs[1]);
    const int64_t width = width_of(panel);
    multiply_series(tiles_, inputs_.in(scratch), words_, tiles, words_,
                    {packed + panel_offset(panel),
                     width,
                     {packed + panel_offset(next), 4 * kWinogradPoints * words_ * width_of(next)}},
                    {.data = products_.in(scratch), .pitch = width},
                    {kWinogradPoints, input_step_, words_ * width, product_step_});
  }

  void write(const Call& call, Range tiles, int64_t panel, std::byte* scratch) const {
    const Terms& terms = *static_cast<const Terms*>(call.inputs[2]);
    const Range outputs = outputs_of(panel);
    const int64_t height = layer_.axes[1].output, length = layer_.axes[2].output,
                  width = width_of(panel);
    for (int64_t tile = tiles.begin; tile < tiles.end;) {
      const int64_t line = tile / across_, top = 2 * (line % down_), left = 2 * (tile % across_);
      const int64_t count = std::min((line + 1) * across_, tiles.end) - tile;
      kernels_.transform_output(
          {products_.in(scratch) + (tile - tiles.begin) * width, width, product_step_}, count,
          sums_.in(scratch));
      for (int64_t row = top; row < std::min(top + 2, height); ++row) {
        write_sums(
            layer_, machine_.isa, call,
            ((line / down_ * height + row) * length + left) * layer_.y_pixel +
                outputs.begin * size_of(layer_.y_type),
            TILEWORK_FOR_ISA(machine_.isa, kLayerKernels).finish,
            {.data = sums_.in(scratch) + (row - top) * 2 * count * width,
             .pitch = width,
             .rows = std::min(2 * count, length - left),
             .columns = outputs.size(),
             .terms = &terms,
             .first_term = outputs.begin,
             .column_sums = terms.array<uint32_t>(Terms::kOffsets),  // any, as they count 0 times
             .x_zero = 0});
      }
      tile += count;
    }
  }

  Layer layer_;
  cpu::Machine machine_;
  const cpu::gemm::Kernel& tiles_;
  const WinogradKernels& kernels_;
  int64_t words_, panels_;
  int64_t down_, across_, count_;  // of the image's tiles
  PackedInput packed_;
  int64_t input_step_, product_step_;  // from point to point
  cpu::Split split_;
  Reservation workspace_, scratch_;  // the second for each thread
  Slot<std::byte> padding_;
  Slot<Word> inputs_;
  Slot<float> products_, sums_;
};

}  // namespace

std::unique_ptr<Plan> plan_winograd(const Layer& layer, const cpu::Machine& machine) {
  constexpr int64_t kMostInputs = INT32_MAX / (4 * 9 * 255 * 128);  // whose sums fit i32
  const cpu::gemm::Kernel& bytes = cpu::gemm::byte_kernel(machine.isa);
  const auto& [planes, rows, columns] = layer.axes;
  const auto is_plain = [](const conv2d::Axis& axis) {
    return axis.taps == 3 && axis.stride == 1 && axis.dilation == 1;
  };
  if (bytes.recoded == nullptr || !layer.packed_filter || !layer.is_centred || layer.groups != 1 ||
      layer.inputs % 2 != 0 || layer.inputs < 2 * bytes.lanes || layer.inputs > kMostInputs ||
      planes.input != 1 || planes.output != 1 || planes.taps != 1 || planes.pad != 0 ||
      !is_plain(rows) || !is_plain(columns))
    return nullptr;
  // Cycles for four inputs of a vector of outputs. On a small image, the larger filter decides.
  const double tiles =
      cost::product(layer.samples, ceil_div(rows.output, 2), ceil_div(columns.output, 2));
  const double fetch = cost::product(4, bytes.lanes, cost::kByteFromMemory);
  const double transformed = 2 * kWinogradPoints * (tiles * kShortWord + fetch),
               direct = 9 * (cost::product(layer.pixels(), kByteWord) + fetch);
  return transformed < direct ? std::make_unique<IntegerWinograd>(layer, machine) : nullptr;
}

}  // namespace tilework::quantised
