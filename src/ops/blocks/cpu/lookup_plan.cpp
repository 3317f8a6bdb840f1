// Reads embeddings from the panels in which a product holds the same table.
#include "cpu/index_check.h"
#include "cpu/threads.h"
#include "ops/blocks/cpu/weight_plan.h"

namespace tilework::blocks {
namespace {

class BlockLookup final : public WeightPlan {
 public:
  BlockLookup(const Lookup& problem, const cpu::Machine& machine)
      : WeightPlan(problem.weight, machine),
        type_(problem.type),
        has_wide_indices_(problem.indices.type == DataType::kI64),
        count_(problem.indices.elements()),
        threads_(count_ > 8 ? machine.threads : 1),
        pitch_(round_up(matrix_.format().depth, 16)),
        f32_(cpu::gemm::f32_kernel(machine.isa)),
        check_("indices", problem.indices, matrix_.format().columns, machine),
        rows_(workspace_.reserve<float>({threads_, pitch_})) {}

  void run(const Call& call) const override {
    check_.run(call.inputs[kA]);
    const Matrix::Parts parts = packed_parts(call);
    const BlockFormat& format = matrix_.format();
    cpu::parallel_for(threads_, count_, [&](int64_t item, int thread) {
      const int64_t index = has_wide_indices_ ? static_cast<const int64_t*>(call.inputs[kA])[item]
                                              : static_cast<const int32_t*>(call.inputs[kA])[item];
      float* const row = rows_.in(call.workspace) + thread * pitch_;
      matrix_.dequantise(parts, index < 0 ? index + format.columns : index, row);
      cpu::gemm::narrow(
          f32_, row, format.depth, type_,
          static_cast<std::byte*>(call.outputs[0]) + item * format.depth * size_of(type_));
    });
  }

  bool reads_selectively() const override { return true; }

  std::string describe() const override {
    return text("check and dequantise rows from panels, ", cpu::describe_split(count_, threads_));
  }

 private:
  DataType type_;
  bool has_wide_indices_;
  int64_t count_;
  int threads_;
  int64_t pitch_;
  const cpu::gemm::Kernel& f32_;
  cpu::IndexCheck check_;
  Slot<float> rows_;
};

}  // namespace

std::unique_ptr<Plan> plan_on_cpu(const Lookup& problem, const cpu::Machine& machine) {
  return std::make_unique<BlockLookup>(problem, machine);
}

}  // namespace tilework::blocks
