#include "cpu/range_plan.h"

#include "core/workspace.h"
#include "cpu/threads.h"

namespace tilework::cpu {
namespace {

class RangePlan final : public Plan {
 public:
  RangePlan(const Units& units, const Machine& machine, RangeKernel kernel)
      : units_(units), kernel_(std::move(kernel)) {
    constexpr double kCyclesOfAnItem = 30000;
    per_item_ = std::max<int64_t>(static_cast<int64_t>(kCyclesOfAnItem / (units.cycles + 1)), 1);
    items_ = ceil_div(units.count, per_item_);
    threads_ = static_cast<int>(std::clamp<int64_t>(items_, 1, machine.threads));
    units_.scratch_bytes = round_up(units.scratch_bytes, kCacheLine);
    workspace_.reserve<std::byte>({threads_, units_.scratch_bytes});
  }

  void run(const Call& call) const override {
    parallel_for(threads_, items_, [&](int64_t item, int thread) {
      kernel_(call, piece(units_.count, per_item_, item),
              call.workspace + thread * units_.scratch_bytes);
    });
  }

  int64_t workspace_bytes() const override { return workspace_.bytes(); }

  std::string describe() const override {
    return text(units_.name, ", ", describe_split(items_, threads_));
  }

 private:
  Units units_;
  RangeKernel kernel_;
  int64_t per_item_, items_;
  int threads_;
  Reservation workspace_;
};

}  // namespace

std::unique_ptr<Plan> plan_ranges(const Units& units, const Machine& machine, RangeKernel kernel) {
  return std::make_unique<RangePlan>(units, machine, std::move(kernel));
}

}  // namespace tilework::cpu
