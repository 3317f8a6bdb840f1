// Shares the blocks of a batch of products among the threads.
#include "ops/matmul/matmul_plan.h"

#include "cpu/cost.h"
#include "cpu/gemm/packed_matrix.h"
#include "cpu/gemm/product.h"
#include "cpu/threads.h"

namespace tilework::matmul {
namespace {

namespace gemm = cpu::gemm;

class MatMul final : public Plan {
 public:
  MatMul(const Problem& problem, const cpu::Machine& machine)
      : problem_(problem),
        machine_(machine),
        layout_(problem.product, machine),
        product_(gemm::plan_product(problem.product, machine)) {
    const MatrixProduct& shape = problem.product;
    if (shape.packed_b) {
      Reservation packed;
      packed.reserve<std::byte>({problem.b_matrices.elements(), layout_.bytes()});
      packed_b_ = {{.index = kB,
                    .form = text(problem.describe_b(), ", ", layout_.form()),
                    .bytes = packed.bytes(),
                    .unpacks = true}};
    }
    if (shape.rows == 0 || shape.columns == 0) return;
    cpu::SplitProblem work = product_->blocking().work;
    work.copies = problem.batch.elements();
    split_ = choose_split(work, machine.threads);
    blocks_ = work.copies * split_.row_blocks * split_.column_blocks;
    // Tiny products go many to an item.
    constexpr double kItemCycles = 20000;
    const double cycles =
        cpu::cost::product(work.row_units, work.column_units, work.cycles_for_both) +
        cpu::cost::kItem;
    blocks_per_item_ = std::max<int64_t>(
        1, std::min(static_cast<int64_t>(kItemCycles / cycles), blocks_ / split_.threads));
    scratch_ = workspace_.reserve<std::byte>({split_.threads, product_->scratch_bytes()});
  }

  void run(const Call& call) const override {
    const MatrixOperands first = MatrixOperands::of(call);
    cpu::parallel_for(split_.threads, items(), [&](int64_t item, int thread) {
      std::byte* const scratch = scratch_.in(call.workspace) + thread * product_->scratch_bytes();
      const Range blocks = piece(blocks_, blocks_per_item_, item);
      for (int64_t block = blocks.begin; block < blocks.end; ++block)
        compute(first, block, scratch);
    });
  }

  int64_t workspace_bytes() const override { return workspace_.bytes(); }

  std::span<const PackedInput> packed_inputs() const override { return packed_b_; }

  std::shared_ptr<const void> pack_input(size_t /*index*/, const void* b,
                                         void* /*stream*/) const override {
    auto packed = allocate_lines(packed_b_[0].bytes);
    for_each_piece_of_b(layout_.parts(), [&](int64_t plain_at, int64_t packed_at, int64_t part) {
      layout_.pack_part(static_cast<const std::byte*>(b) + plain_at, part,
                        packed.get() + packed_at);
    });
    return packed;
  }

  void unpack_input(size_t /*index*/, const void* packed, void* b) const override {
    const MatrixProduct& shape = problem_.product;
    const int64_t panels = ceil_div(shape.columns, layout_.panel_width());
    for_each_piece_of_b(panels, [&](int64_t plain_at, int64_t packed_at, int64_t panel) {
      const Range columns = piece(shape.columns, layout_.panel_width(), panel);
      layout_.unpack(static_cast<const std::byte*>(packed) + packed_at, columns,
                     static_cast<std::byte*>(b) + plain_at + shape.b.offset(0, columns.begin),
                     shape.b);
    });
  }

  double operations() const override {
    return cpu::cost::product(2, problem_.batch.elements(), problem_.product.rows,
                              problem_.product.columns, problem_.product.depth);
  }

  std::string describe() const override {
    return text(product_->name(), ", ", cpu::name_of(machine_.isa), ", ", split_.row_blocks, "x",
                split_.column_blocks, " blocks, ", cpu::describe_split(items(), split_.threads));
  }

 private:
  int64_t items() const { return ceil_div(blocks_, blocks_per_item_); }

  // Calls body(offset in b, offset in the packed form, piece) in parallel, with the offsets of each
  // of b's matrices and each number below `pieces`.
  template <class Body>
  void for_each_piece_of_b(int64_t pieces, const Body& body) const {
    constexpr int64_t kBytesWorthThreads = 65536;
    cpu::parallel_for(packed_b_[0].bytes > kBytesWorthThreads ? machine_.threads : 1,
                      problem_.b_matrices.elements() * pieces, [&](int64_t item, int /*thread*/) {
                        const int64_t matrix = item / pieces;
                        body(Odometer(problem_.b_matrices, matrix).offsets()[0],
                             matrix * layout_.bytes(), item % pieces);
                      });
  }

  // Blocks are numbered [product][column block][row block], so that a thread keeps to its part of
  // b.
  void compute(MatrixOperands data, int64_t block, std::byte* scratch) const {
    const MatrixProduct& shape = problem_.product;
    const gemm::Blocking& blocking = product_->blocking();
    const Range rows =
        share_in_units(shape.rows, blocking.row_unit, split_.row_blocks, block % split_.row_blocks);
    block /= split_.row_blocks;
    const Range columns = share_in_units(shape.columns, blocking.column_unit, split_.column_blocks,
                                         block % split_.column_blocks);
    const Offsets offsets = Odometer(problem_.batch, block / split_.column_blocks).offsets();
    data.a += offsets[Problem::kOfA];
    data.b += offsets[Problem::kOfB] * (shape.packed_b ? layout_.bytes() : 1);
    data.y += offsets[Problem::kOfY];
    if (shape.has_residual) data.residual += offsets[Problem::kOfResidual];
    product_->compute(data, rows, columns, scratch);
  }

  Problem problem_;
  cpu::Machine machine_;
  gemm::PackedMatrix layout_;
  std::unique_ptr<const gemm::Product> product_;
  std::vector<PackedInput> packed_b_;
  cpu::Split split_;
  int64_t blocks_ = 0, blocks_per_item_ = 1;
  Reservation workspace_;
  Slot<std::byte> scratch_;
};

}  // namespace

std::unique_ptr<Plan> plan_on_cpu(const Problem& problem, const cpu::Machine& machine) {
  return std::make_unique<MatMul>(problem, machine);
}

}  // namespace tilework::matmul
