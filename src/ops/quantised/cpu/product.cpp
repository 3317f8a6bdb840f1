// A layer as a product of 8-bit integers, on the GEMM's register tiles.
//
// A block of pixels is staged as rows of [tap][input], with x's zero point for padding, and in the
// type that the tiles take, unless x has that form already. With b the filter as i8, the sum of
// (x - x_zero) (b - b_zero) is the tiles' sum, less x_zero times the column's sum of b, less b_zero
// times the row's sum of x - x_zero.
#include <cstring>

#include "cpu/cost.h"
#include "cpu/gemm/byte_matrices.h"
#include "cpu/split.h"
#include "cpu/threads.h"
#include "ops/quantised/cpu/dots.h"
#include "ops/quantised/cpu/output.h"
#include "ops/quantised/cpu/winograd.h"

namespace tilework::quantised {
namespace {

using cpu::gemm::kTileRows;
using cpu::gemm::Word;

constexpr int64_t kMostBlockRows = 16 * kTileRows;  // whose sums fit L1
constexpr int64_t kShallow = 64;  // a longer reduction hides the finishing of its sums anyway
constexpr double kFinishVector = 4, kStageRun = 3, kRecodeByte = 0.3;  // cycles

// Groups too small to fill a vector are taken several at a time, with zeros between them.
int64_t groups_at_once(const Layer& layer, int64_t lanes) {
  if (!layer.is_centred || layer.shares_terms) return 1;
  int64_t count = std::max<int64_t>(lanes / layer.outputs, 1);
  while (layer.groups % count != 0) --count;
  return count;
}

class IntegerProduct final : public Plan {
 public:
  IntegerProduct(const Layer& layer, const cpu::Machine& machine)
      : layer_(layer),
        machine_(machine),
        tiles_(cpu::gemm::byte_kernel(machine.isa)),
        kernels_(TILEWORK_FOR_ISA(machine.isa, kLayerKernels)),
        merged_(groups_at_once(layer, tiles_.lanes)),
        inputs_(merged_ * layer.inputs),
        depth_(saturating_product({inputs_, layer.taps()})),
        filter_(tiles_, layer.groups / merged_, depth_, merged_ * layer.outputs),
        packed_{.index = 1,
                .form = text(filter_.form(), " from ", layer.filter_type, ", ",
                             Shape{merged_, layer.inputs, layer.taps()}),
                .bytes = filter_.bytes(),
                .unpacks = true},
        in_place_(has_staged_form()),
        pitch_(in_place_ ? layer.x_strides[2] / 4
                         : cpu::gemm::unaliased_pitch(ceil_div(depth_, 4))) {
    namespace cost = cpu::cost;
    const int64_t units = ceil_div(layer.pixels(), kTileRows),
                  rows = std::min(layer.pixels(), kTileRows);
    const int64_t most_units = std::clamp<int64_t>(
        std::min(machine.l2_bytes / 4 / std::max<int64_t>(depth_, 1), kMostBlockRows) / kTileRows,
        1, units);
    const int64_t vectors = filter_.width_of(0) / tiles_.lanes;
    const double for_byte =
        cost::kByteFromCache * 2 + (tiles_.recoded != nullptr ? kRecodeByte : 0);
    split_ = cpu::choose_split(
        {.copies = layer.groups / merged_,
         .row_units = units,
         .most_row_units = most_units,
         .column_units = filter_.panels(),
         .most_column_units = filter_.panels(),
         .cycles_for_both = cost::product(depth_ / 4, cost::tile_step(rows, vectors)) +
                            cost::kTile + cost::product(rows, vectors, kFinishVector),
         .cycles_for_row_unit = cost::product(
             rows, cost::product(depth_, for_byte) + cost::product(layer.taps(), kStageRun)),
         .cycles_for_column_unit =
             cost::product(depth_, filter_.width_of(0), cost::kByteFromCache)},
        machine.threads);
    if (!in_place_) rows_ = scratch_.reserve<Word>({most_units * kTileRows, pitch_});
    sums_ = scratch_.reserve<float>({most_units * kTileRows, filter_.width_of(0)});
    row_sums_ = scratch_.reserve<uint32_t>({most_units * kTileRows});
    recode_ = {tiles_, depth_, most_units * rows,
               ceil_div(merged_ * layer.outputs, split_.column_blocks), scratch_};
    scratches_ = workspace_.reserve<std::byte>({split_.threads, scratch_.bytes()});
    if (!layer.packed_filter) packed_here_ = workspace_.reserve<std::byte>({filter_.bytes()});
  }

  void run(const Call& call) const override {
    const auto* packed = static_cast<const std::byte*>(call.inputs[1]);
    if (!layer_.packed_filter) {
      pack(packed, packed_here_.in(call.workspace));
      packed = packed_here_.in(call.workspace);
    }
    cpu::parallel_for(split_.threads, items(), [&](int64_t item, int thread) {
      compute(call, packed, item, scratches_.in(call.workspace) + thread * scratch_.bytes());
    });
  }

  int64_t workspace_bytes() const override { return workspace_.bytes(); }
  std::span<const PackedInput> packed_inputs() const override {
    return {&packed_, layer_.packed_filter ? 1U : 0U};
  }

  std::shared_ptr<const void> pack_input(size_t /*index*/, const void* filter,
                                         void* /*stream*/) const override {
    auto packed = allocate_lines(filter_.bytes());
    pack(static_cast<const std::byte*>(filter), packed.get());
    return packed;
  }

  void unpack_input(size_t /*index*/, const void* packed, void* filter) const override {
    const auto sink = [&](int64_t matrix, int64_t column, const auto& get) {
      for_each_value(matrix, column, [&, flip = layer_.filter_flip()](int64_t k, int64_t offset) {
        static_cast<uint8_t*>(filter)[offset] = static_cast<uint8_t>(get(k)) ^ flip;
      });
    };
    cpu::parallel_for(packing_threads(), filter_.parts(), [&](int64_t part, int /*thread*/) {
      filter_.unpack(part, static_cast<const std::byte*>(packed), sink);
    });
  }

  double operations() const override { return layer_.operations(); }

  std::string describe() const override {
    return text(tiles_.name, " panels of ", filter_.width_of(0), ", ", cpu::name_of(machine_.isa),
                ", ", split_.row_blocks, "x", split_.column_blocks, " blocks, ",
                cpu::describe_split(items(), split_.threads));
  }

 private:
  int64_t items() const {
    return layer_.groups / merged_ * split_.row_blocks * split_.column_blocks;
  }

  bool has_staged_form() const {
    const conv2d::Axis& axis = layer_.axes[2];
    return layer_.x_type == tiles_.operand && layer_.taps() == 1 &&
           layer_.pixels() == axis.output && !layer_.axes[0].padded() && !layer_.axes[1].padded() &&
           axis.stride == 1 && !axis.padded() && (depth_ | layer_.x_strides[2]) % 4 == 0;
  }

  int packing_threads() const {
    constexpr int64_t kBytesWorthThreads = 16384;
    return filter_.bytes() > kBytesWorthThreads ? machine_.threads : 1;
  }

  // Calls body(place in the reduction, offset in the filter) for the values of a packed column.
  template <class Body>
  void for_each_value(int64_t matrix, int64_t column, const Body& body) const {
    const int64_t group = column / layer_.outputs, inputs = layer_.inputs,
                  step = layer_.filter_input;
    for (int64_t tap = 0; tap < layer_.taps(); ++tap) {
      int64_t offset = (matrix * merged_ + group) * layer_.filter_group +
                       column % layer_.outputs * layer_.filter_output + tap * layer_.filter_tap;
      for (int64_t k = tap * inputs_ + group * inputs, end = k + inputs; k < end;
           ++k, offset += step)
        body(k, offset);
    }
  }

  void pack(const std::byte* filter, std::byte* packed) const {
    const auto source = [&](int64_t matrix, int64_t column, const auto& put) {
      for_each_value(matrix, column, [=, flip = layer_.filter_flip()](int64_t k, int64_t offset) {
        put(k, static_cast<int8_t>(static_cast<uint8_t>(filter[offset]) ^ flip));
      });
    };
    const MatrixStrides strides{layer_.filter_input, layer_.filter_output};
    const bool is_matrix =
        merged_ == 1 && layer_.taps() == 1 && (strides.row == 1 || strides.column == 1);
    cpu::parallel_for(packing_threads(), filter_.parts(), [&](int64_t part, int /*thread*/) {
      if (!is_matrix) return filter_.pack(part, source, packed);
      const int64_t first = part / filter_.panels() * layer_.filter_group +
                            strides.offset(0, filter_.columns_of(part).begin);
      filter_.pack_matrix(part, filter + first, strides, layer_.filter_flip(), packed);
    });
  }

  // One line of taps for some pixels of a line of y. `x` is the line of x, or null in padding.
  void stage_line(const std::byte* x, Range pixels, int32_t zero, std::byte* to) const {
    const conv2d::Axis& axis = layer_.axes[2];
    const int64_t step = layer_.x_strides[2], pitch = 4 * pitch_;
    const auto flip = static_cast<uint8_t>(layer_.x_type != tiles_.operand ? 128 : 0);
    const auto copy = [&](Range some, int64_t tap, int64_t taps) {
      if (some.empty() || taps == 0) return;
      const bool is_one_run = axis.dilation * step == inputs_;
      for (const int64_t end = tap + taps; tap < end; tap += is_one_run ? taps : 1) {
        kernels_.copy({x + axis.position(some.begin, tap) * step, axis.stride * step,
                       to + (some.begin - pixels.begin) * pitch + tap * inputs_, pitch, some.size(),
                       (is_one_run ? taps : 1) * inputs_, flip});
      }
    };
    const auto edge = [&](Range some) {
      for (int64_t pixel = some.begin; pixel < some.end; ++pixel) {
        std::memset(to + (pixel - pixels.begin) * pitch, zero, axis.taps * inputs_);
        if (x == nullptr) continue;
        const Range live = axis.live_taps({pixel, pixel + 1});
        copy({pixel, pixel + 1}, live.begin, live.size());
      }
    };
    if (x == nullptr) return edge(pixels);
    const int64_t first = std::clamp(interior_.begin, pixels.begin, pixels.end),
                  last = std::clamp(interior_.end, first, pixels.end);
    edge({pixels.begin, first});
    copy({first, last}, 0, axis.taps);
    edge({last, pixels.end});
  }

  void stage(const std::byte* x, Range pixels, int32_t zero, std::byte* to) const {
    const auto& [planes, rows, columns] = layer_.axes;
    for (int64_t pixel = pixels.begin; pixel < pixels.end;) {
      const int64_t line = pixel / columns.output, first = pixel % columns.output;
      const int64_t count = std::min(columns.output - first, pixels.end - pixel),
                    plane = line / rows.output;
      std::byte* taps = to + (pixel - pixels.begin) * 4 * pitch_;
      for (int64_t i = 0; i < planes.taps; ++i) {
        for (int64_t j = 0; j < rows.taps; ++j, taps += columns.taps * inputs_) {
          const int64_t d = planes.position(plane % planes.output, i),
                        h = rows.position(line % rows.output, j);
          const bool is_inside = d >= 0 && d < planes.input && h >= 0 && h < rows.input;
          stage_line(is_inside ? x + plane / planes.output * layer_.x_sample +
                                     d * layer_.x_strides[0] + h * layer_.x_strides[1]
                               : nullptr,
                     {first, first + count}, zero, taps);
        }
      }
      pixel += count;
    }
  }

  // Items are numbered [row block][group][column block], so that a thread keeps to its pixels.
  void compute(const Call& call, const std::byte* packed, int64_t item, std::byte* scratch) const {
    const int64_t matrices = layer_.groups / merged_,
                  matrix = item / split_.column_blocks % matrices;
    const Range panels = share(filter_.panels(), split_.column_blocks, item % split_.column_blocks);
    const Range pixels = share_in_units(layer_.pixels(), kTileRows, split_.row_blocks,
                                        item / split_.column_blocks / matrices);
    const int64_t group = matrix * merged_;
    const Terms& terms = *static_cast<const Terms*>(call.inputs[2]);
    const int32_t zero = terms.x_zero - lowest_of(layer_.x_type) + lowest_of(tiles_.operand);
    const std::byte* const x =
        static_cast<const std::byte*>(call.inputs[0]) + group * layer_.x_group;
    cpu::gemm::ByteRows rows{rows_.in(scratch), pitch_, pixels.size(), zero};
    if (in_place_) {
      rows.words = reinterpret_cast<const Word*>(x) + pixels.begin * rows.pitch;
    } else if (depth_ > 0) {
      stage(x, pixels, zero, reinterpret_cast<std::byte*>(rows_.in(scratch)));
    }
    for (int64_t row = 0; terms.has_filter_zeros && row < rows.count; ++row) {
      row_sums_.in(scratch)[row] =
          kernels_.row_sum(reinterpret_cast<const std::byte*>(rows.words + row * rows.pitch),
                           depth_, tiles_.operand, zero);
    }
    rows = recode_(rows, scratch);

    for (int64_t panel = panels.begin; panel < panels.end; ++panel) {
      const int64_t part = matrix * filter_.panels() + panel;
      const Range columns = filter_.columns_of(part);
      Sums sums{.data = sums_.in(scratch),
                .pitch = filter_.width_of(part),
                .rows = pixels.size(),
                .columns = columns.size(),
                .terms = &terms,
                .first_term = (layer_.shares_terms ? 0 : group * layer_.outputs) + columns.begin,
                .column_sums = filter_.column_sums(packed, part),
                .x_zero = rows.zero};
      const int64_t offset = pixels.begin * layer_.y_pixel + group * layer_.y_group +
                             columns.begin * size_of(layer_.y_type);
      if (finishes_in_registers_ && !terms.has_filter_zeros && rows.count >= kDotPixels) {
        point_at_y(layer_, call, offset, sums);
        TILEWORK_FOR_ISA(machine_.isa, kDotKernels)
            .product(rows, filter_.panel(packed, part), ceil_div(depth_, 4), sums);
        continue;
      }
      filter_.multiply(rows, packed, part, panel + 1 < panels.end, sums.data);
      if (terms.has_filter_zeros) kernels_.remove_filter_zeros(sums, row_sums_.in(scratch));
      write_sums(layer_, machine_.isa, call, offset, kernels_.finish, sums);
    }
  }

  Layer layer_;
  cpu::Machine machine_;
  const cpu::gemm::Kernel& tiles_;
  const LayerKernels& kernels_;
  int64_t merged_, inputs_, depth_;
  cpu::gemm::ByteMatrices filter_;
  PackedInput packed_;
  bool in_place_;
  int64_t pitch_;  // of a staged row, in words
  Range interior_ = layer_.axes[2].interior();
  bool finishes_in_registers_ =
      cpu::gemm::has_byte_dot(machine_.isa) && size_of(layer_.y_type) == 1 && depth_ <= kShallow;
  cpu::Split split_;
  cpu::gemm::Recoder recode_;
  Reservation workspace_, scratch_;  // the second for each thread
  Slot<std::byte> scratches_, packed_here_;
  Slot<Word> rows_;
  Slot<float> sums_;
  Slot<uint32_t> row_sums_;
};

}  // namespace

std::unique_ptr<Plan> plan_on_cpu(const Layer& problem, const cpu::Machine& machine) {
  if (Depthwise::is_quicker_by_dots(problem, machine)) return plan_dot_depthwise(problem, machine);
  if (auto plan = plan_winograd(problem, machine)) return plan;
  return std::make_unique<IntegerProduct>(problem, machine);
}

}  // namespace tilework::quantised
