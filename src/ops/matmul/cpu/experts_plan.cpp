// Gathers the rows that chose one matrix, so that it is read once for all of them. Their number is
// known only in a run, so there is a product for each power of two, and a batch is padded to one.
#include "ops/matmul/experts_plan.h"

#include <cstring>
#include <numeric>

#include "core/workspace.h"
#include "ops/matmul/matmul_plan.h"

namespace tilework::experts {
namespace {

constexpr uint64_t kLargestBatch = 64;

class Experts final : public Plan {
 public:
  Experts(const Problem& problem, const cpu::Machine& machine) : p_(problem) {
    const Tensor& weights = problem.weights;
    const int64_t depth = weights.shape[1], columns = weights.shape[2];
    const Tensor matrix{weights.type, {depth, columns}, {weights.strides[1], weights.strides[2]}};
    x_bytes_ = depth * size_of(weights.type);
    y_bytes_ = columns * size_of(weights.type);
    most_ = static_cast<int64_t>(std::min(std::bit_ceil<uint64_t>(problem.rows), kLargestBatch));
    int64_t scratch_bytes = 0;
    for (int64_t rows = 1; rows <= most_; rows *= 2) {
      const Tensors inputs{Tensor::make("x", weights.type, {rows, depth}), matrix, {}, {}};
      const Tensors outputs{Tensor::make("y", weights.type, {rows, columns})};
      products_.push_back(plan_on_cpu(matmul::check(inputs, outputs, {}), machine));
      scratch_bytes = std::max(scratch_bytes, products_.back()->workspace_bytes());
    }
    order_ = workspace_.reserve<int64_t>({problem.rows});
    x_ = workspace_.reserve<std::byte>({most_, x_bytes_});
    y_ = workspace_.reserve<std::byte>({most_, y_bytes_});
    scratch_ = workspace_.reserve<std::byte>({scratch_bytes});
  }

  void run(const Call& call) const override {
    const auto* const groups = static_cast<const int64_t*>(call.inputs[2]);
    const std::span order(order_.in(call.workspace), p_.rows);
    std::iota(order.begin(), order.end(), 0);
    std::ranges::sort(order, {}, [&](int64_t row) { return std::pair(groups[row], row); });
    for (int64_t first = 0, count = 0; first < p_.rows; first += count) {
      const int64_t group = groups[order[first]], most = std::min(most_, p_.rows - first);
      for (count = 1; count < most && groups[order[first + count]] == group;) ++count;
      multiply(call, order.subspan(first, count), group);
    }
  }

  int64_t workspace_bytes() const override { return workspace_.bytes(); }

  std::string describe() const override {
    return text("rows sorted by group, ", products_.back()->describe());
  }

 private:
  void multiply(const Call& call, std::span<const int64_t> rows, int64_t group) const {
    const auto input = [&](size_t i) { return static_cast<const std::byte*>(call.inputs[i]); };
    std::byte *const x = x_.in(call.workspace), *const y = y_.in(call.workspace);
    const size_t padded = std::bit_ceil(rows.size());
    for (size_t i = 0; i < padded; ++i)
      std::memcpy(x + i * x_bytes_, input(0) + rows[i % rows.size()] / p_.choices * x_bytes_,
                  x_bytes_);
    products_[std::countr_zero(padded)]->run(
        {{x, input(1) + group * p_.weights.byte_stride(0)}, {y}, scratch_.in(call.workspace)});
    for (size_t i = 0; i < rows.size(); ++i)
      std::memcpy(static_cast<std::byte*>(call.outputs[0]) + rows[i] * y_bytes_, y + i * y_bytes_,
                  y_bytes_);
  }

  Problem p_;
  int64_t x_bytes_, y_bytes_;  // of a row
  int64_t most_;
  std::vector<std::unique_ptr<Plan>> products_;
  Reservation workspace_;
  Slot<int64_t> order_;
  Slot<std::byte> x_, y_, scratch_;
};

}  // namespace

std::unique_ptr<Plan> plan_on_cpu(const Problem& problem, const cpu::Machine& machine) {
  return std::make_unique<Experts>(problem, machine);
}

}  // namespace tilework::experts
