// Gathers the rows of an embedding table from the panels in which a product holds it.
//
// A row of the table is a column of a panel, so each of its elements lies in another cache line.
// That costs a few microseconds a row, and saves keeping a second copy of the table.
#include "cpu/gemm/packed_matrix.h"
#include "cpu/index_check.h"
#include "cpu/threads.h"
#include "ops/index/gather_plan.h"
#include "ops/matmul/matmul_plan.h"

namespace tilework::gather {
namespace {

// One row times the table's transpose. The packed form does not depend on the number of rows.
matmul::Problem projection_by(const Tensor& b) {
  return matmul::problem_of(
      {Tensor::make("a", b.type, {1, b.shape[0]}), b, std::nullopt, std::nullopt},
      {Tensor::make("y", b.type, {1, b.shape[1]})}, {.packed_b = true});
}

class GatherPackedRows final : public Plan {
 public:
  GatherPackedRows(const PackedRows& problem, const cpu::Machine& machine)
      : GatherPackedRows(problem, projection_by(problem.transposed_table), machine) {}

  void run(const Call& call) const override {
    check_.run(call.inputs[1]);
    cpu::parallel_for(threads_, count_, [&](int64_t item, int /*thread*/) {
      const Offsets at = Odometer(loop_, item).offsets();
      const std::byte* const from = static_cast<const std::byte*>(call.inputs[1]) + at[kIndices];
      const int64_t index = has_wide_indices_ ? *reinterpret_cast<const int64_t*>(from)
                                              : *reinterpret_cast<const int32_t*>(from);
      const int64_t row = index < 0 ? index + size_ : index;
      layout_.unpack(static_cast<const std::byte*>(call.inputs[0]), {row, row + 1},
                     static_cast<std::byte*>(call.outputs[0]) + at[kDst], {.row = dst_stride_});
    });
  }

  std::span<const PackedInput> packed_inputs() const override { return {&table_, 1}; }

  std::shared_ptr<const void> pack_input(size_t /*index*/, const void* data,
                                         void* stream) const override {
    return product_->pack_input(matmul::kB, data, stream);
  }

  void unpack_input(size_t /*index*/, const void* packed, void* data) const override {
    product_->unpack_input(matmul::kB, packed, data);
  }

  bool reads_selectively() const override { return true; }

  std::string describe() const override {
    return text("check and gather rows from panels, ", cpu::describe_split(count_, threads_));
  }

 private:
  GatherPackedRows(const PackedRows& problem, const matmul::Problem& projection,
                   const cpu::Machine& machine)
      : product_(matmul::plan_on_cpu(projection, machine)),
        table_(product_->packed_inputs()[0]),
        layout_(projection.product, machine),
        size_(projection.product.columns),
        count_(problem.indices.elements()),
        dst_stride_(problem.dst.byte_stride(problem.indices.rank())),
        has_wide_indices_(problem.indices.type == DataType::kI64),
        check_("indices", problem.indices, size_, machine) {
    constexpr int64_t kElementsWorthThreads = 4096;
    if (count_ > 1 && problem.dst.elements() > kElementsWorthThreads) threads_ = machine.threads;
    table_.index = 0;
    loop_.axes.resize(problem.indices.rank());
    for (int i = 0; i < problem.indices.rank(); ++i) {
      loop_.axes[i].size = problem.indices.shape[i];
      loop_.axes[i].strides[kDst] = problem.dst.byte_stride(i);
      loop_.axes[i].strides[kIndices] = problem.indices.byte_stride(i);
    }
  }

  std::unique_ptr<const Plan> product_;  // it only packs and unpacks
  PackedInput table_;
  cpu::gemm::PackedMatrix layout_;
  int64_t size_, count_, dst_stride_;
  bool has_wide_indices_;
  int threads_ = 1;
  cpu::IndexCheck check_;
  Loop loop_;  // over the indices
};

}  // namespace

std::unique_ptr<Plan> plan_on_cpu(const PackedRows& problem, const cpu::Machine& machine) {
  return std::make_unique<GatherPackedRows>(problem, machine);
}

}  // namespace tilework::gather
