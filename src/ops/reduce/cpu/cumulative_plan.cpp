#include "ops/reduce/cumulative_plan.h"

#include <cmath>
#include <numbers>

#include "cpu/slice_split.h"

namespace tilework::cumulative {
namespace {

struct LogAddExp {
  double operator()(double a, double b) const {
    if (a == b) return a + std::numbers::ln2;  // infinities too
    return std::max(a, b) + std::log1p(std::exp(-std::abs(a - b)));
  }
};

template <class T, class Wide, class Combine>
class Scan final : public Plan {
 public:
  Scan(const Problem& problem, Wide first, const cpu::Machine& machine)
      : p_(problem),
        first_(first),
        split_(problem.slices, problem.slices.inner == 1 ? 4 : 1, machine) {}

  void run(const Call& call) const override {
    const Slices& slices = p_.slices;
    split_.for_each([&](const cpu::SliceGroup& group, int /*thread*/) {
      const int64_t start = slices.start(group.outer, group.inner);
      const T* x = static_cast<const T*>(call.inputs[0]) + start;
      T* y = static_cast<T*>(call.outputs[0]) + start;
      if (slices.inner > 1) return scan<cpu::SliceSplit::kMostColumns>(x, y, group.count);
      for (int64_t row = 0; row < group.count; ++row)
        scan<1>(x + row * slices.length, y + row * slices.length, 1);
    });
  }

  std::string describe() const override { return text("scan ", split_.describe()); }

 private:
  template <size_t Room>
  void scan(const T* x, T* y, int64_t columns) const {
    const int64_t length = p_.slices.length, inner = p_.slices.inner;
    const bool exclusive = p_.exclusive, reverse = p_.reverse;
    std::array<Wide, Room> totals;
    std::fill_n(totals.begin(), columns, first_);
    for (int64_t step = 0; step < length; ++step) {
      const int64_t at = (reverse ? length - 1 - step : step) * inner;
      for (int64_t i = 0; i < columns; ++i) {
        const Wide before = totals[i];
        totals[i] = Combine()(before, x[at + i]);
        y[at + i] = static_cast<T>(exclusive ? before : totals[i]);
      }
    }
  }

  Problem p_;
  Wide first_;
  cpu::SliceSplit split_;
};

template <class T, class Wide>
std::unique_ptr<Plan> plan_in(const Problem& problem, const cpu::Machine& machine) {
  if constexpr (std::is_floating_point_v<T>) {
    if (problem.total == Total::kLogSumExp)
      return std::make_unique<Scan<T, Wide, LogAddExp>>(problem, -INFINITY, machine);
  }
  if (problem.total == Total::kProduct)
    return std::make_unique<Scan<T, Wide, std::multiplies<>>>(problem, 1, machine);
  return std::make_unique<Scan<T, Wide, std::plus<>>>(problem, 0, machine);
}

}  // namespace

std::unique_ptr<Plan> plan_on_cpu(const Problem& problem, const cpu::Machine& machine) {
  if (problem.type == DataType::kF32) return plan_in<float, double>(problem, machine);
  if (problem.type == DataType::kF64) return plan_in<double, double>(problem, machine);
  return plan_in<uint64_t, uint64_t>(problem, machine);
}

}  // namespace tilework::cumulative
