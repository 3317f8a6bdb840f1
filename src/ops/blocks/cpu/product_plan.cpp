// Converts all rows of `a` once, and then shares blocks of y among the threads. A block's panels
// stay in L2 while its tiles of rows pass them.
#include "cpu/cost.h"
#include "cpu/gemm/panel.h"
#include "cpu/threads.h"
#include "ops/blocks/cpu/weight_plan.h"

namespace tilework::blocks {
namespace {

namespace gemm = cpu::gemm;

class BlockProduct final : public WeightPlan {
 public:
  BlockProduct(const Product& problem, const cpu::Machine& machine)
      : WeightPlan(problem.weight, machine),
        p_(problem),
        isa_(machine.isa),
        kernel_(
            gemm::block_kernel(isa_, p_.y.shape[0], p_.int8_activations, p_.weight.format.bits)),
        rows_(p_.y.shape[0]),
        tiles_(ceil_div(rows_, kernel_.most_rows)),
        row_bytes_(matrix_.groups() * kernel_.group_bytes) {
    const BlockFormat& format = matrix_.format();
    const int64_t bytes = matrix_.bytes(Matrix::kCodes);
    const double cycles = cpu::cost::product(bytes, cpu::cost::kByteFromMemory) +
                          cpu::cost::product(rows_, format.columns, format.depth) /
                              static_cast<double>(kernel_.lanes * (p_.int8_activations ? 6 : 2));
    const auto threads_for = [&](double work) {
      return work > 3 * cpu::cost::kWakeTeam ? machine.threads : 1;
    };
    threads_ = threads_for(cycles);
    preparing_threads_ = threads_for(cpu::cost::product(rows_, format.depth));

    // One tile reads each panel once, and does best with long streams.
    constexpr int64_t kMostColumns = 4096, kFewestTiles = 4;
    const int64_t depth = matrix_.groups() * matrix_.group_size();
    const bool expands = kernel_.expand != nullptr;
    const int64_t held = expands ? saturating_product({format.columns, depth, 4}) : bytes;
    const int64_t fitting = std::max(ceil_div(held, machine.l2_bytes / (tiles_ > 1 ? 2 : 1)),
                                     ceil_div(format.columns, kMostColumns));
    panel_unit_ = tiles_ > 1 ? 2 : gemm::kMostStreams;
    column_blocks_ = std::min(round_up(fitting, threads_), ceil_div(matrix_.panels(), panel_unit_));
    row_blocks_ = threads_ == 1 ? 1
                                : std::min(ceil_div(int64_t{8} * threads_, column_blocks_),
                                           ceil_div(tiles_, kFewestTiles));

    const int64_t columns = panels_of(0).size() * kernel_.lanes;
    pitch_ = gemm::odd_lines(columns);
    if (expands) expanded_ = scratch_.reserve<float>({columns, depth});
    staged_row_ = scratch_.reserve<float>({depth});
    sums_ = scratch_.reserve<float>({kernel_.most_rows, pitch_});
    prepared_ = workspace_.reserve<std::byte>({rows_, row_bytes_});
    scratches_ = workspace_.reserve<std::byte>({machine.threads, scratch_.bytes()});
  }

  void run(const Call& call) const override {
    const Matrix::Parts parts = packed_parts(call);
    const auto scratch = [&](int thread) {
      return scratches_.in(call.workspace) + thread * scratch_.bytes();
    };
    cpu::parallel_for(preparing_threads_, tiles_, [&](int64_t tile, int thread) {
      prepare(call, rows_of(tile), staged_row_.in(scratch(thread)));
    });
    cpu::parallel_for(threads_, column_blocks_ * row_blocks_, [&](int64_t item, int thread) {
      const Range tiles = share(tiles_, row_blocks_, item % row_blocks_);
      const Range panels = panels_of(item / row_blocks_);
      gemm::BlockPanels b = matrix_.from_panel(parts, panels.begin);
      if (kernel_.expand != nullptr)
        b = kernel_.expand(b, panels.size(), expanded_.in(scratch(thread)));
      for (int64_t tile = tiles.begin; tile < tiles.end; ++tile)
        multiply(call, b, rows_of(tile), panels, sums_.in(scratch(thread)));
    });
  }

  double operations() const override {
    return cpu::cost::product(2, rows_, matrix_.format().columns, matrix_.format().depth);
  }

  std::string describe() const override {
    return text(matrix_.format().bits, "-bit blocks by ", kernel_.name, ", ", cpu::name_of(isa_),
                ", ", row_blocks_, "x", column_blocks_, " blocks, ",
                cpu::describe_split(row_blocks_ * column_blocks_, threads_));
  }

 private:
  Range rows_of(int64_t tile) const { return share(rows_, tiles_, tile); }
  Range panels_of(int64_t block) const {
    return share_in_units(matrix_.panels(), panel_unit_, column_blocks_, block);
  }

  void prepare(const Call& call, Range rows, float* staged) const {
    const int64_t depth = matrix_.format().depth, bytes = kernel_.group_bytes;
    std::fill(staged + depth, staged + matrix_.groups() * matrix_.group_size(), 0.0f);
    std::byte* const tile = prepared_.in(call.workspace) + rows.begin * row_bytes_;
    for (int64_t i = 0; i < rows.size() && depth > 0; ++i) {
      const std::byte* const row =
          static_cast<const std::byte*>(call.inputs[kA]) + (rows.begin + i) * p_.a.byte_stride(0);
      gemm::f32_kernel(isa_).pack({row, p_.a.type, 0, p_.a.byte_stride(1)}, 1, depth, {staged, 0});
      kernel_.prepare(staged, matrix_.groups(), matrix_.group_size(), tile + i * bytes,
                      rows.size() * bytes);
    }
  }

  void multiply(const Call& call, const gemm::BlockPanels& b, Range rows, Range panels,
                float* sums) const {
    kernel_.multiply[rows.size() - 1](
        {.rows = prepared_.in(call.workspace) + rows.begin * row_bytes_,
         .b = b,
         .panels = panels.size(),
         .sums = sums,
         .pitch = pitch_});
    const Range columns =
        Range{panels.begin * kernel_.lanes, panels.end * kernel_.lanes}.clipped(p_.y.shape[1]);
    const int64_t first = columns.begin * size_of(p_.y.type);
    const auto input = [&](Input port, int64_t stride) {
      const auto* const data = static_cast<const std::byte*>(call.inputs[port]);
      return data != nullptr ? data + rows.begin * stride + first : nullptr;
    };
    kernel_.finish(
        sums, pitch_, rows.size(), columns.size(),
        {.y = static_cast<std::byte*>(call.outputs[0]) + rows.begin * p_.y.byte_stride(0) + first,
         .bias = input(kBias, 0),
         .residual = input(kResidual, p_.residual_stride),
         .factor = input(kFactor, p_.factor_stride),
         .y_stride = p_.y.byte_stride(0),
         .residual_stride = p_.residual_stride,
         .factor_stride = p_.factor_stride,
         .type = p_.y.type,
         .activation = p_.activation});
  }

  Product p_;
  cpu::Isa isa_;
  const gemm::BlockKernel& kernel_;
  int64_t rows_, tiles_, row_bytes_;
  int threads_, preparing_threads_;
  int64_t panel_unit_, column_blocks_, row_blocks_, pitch_;
  Reservation scratch_;  // of one thread
  Slot<float> staged_row_, expanded_, sums_;
  Slot<std::byte> prepared_, scratches_;
};

}  // namespace

std::unique_ptr<Plan> plan_on_cpu(const Product& problem, const cpu::Machine& machine) {
  return std::make_unique<BlockProduct>(problem, machine);
}

}  // namespace tilework::blocks
