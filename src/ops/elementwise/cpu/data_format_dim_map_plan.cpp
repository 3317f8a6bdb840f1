#include "ops/elementwise/data_format_dim_map_plan.h"

#include "cpu/index_check.h"
#include "ops/elementwise/cpu/data_format_dim_map_kernels.h"

namespace tilework::data_format_dim_map {
namespace {

class LookUp final : public cpu::MapPlan<Table> {
 public:
  LookUp(const Problem& problem, const cpu::Machine& machine)
      : MapPlan("check and look up", cpu::Map({&problem.y, &problem.x}, 1, machine),
                TILEWORK_FOR_ISA(machine.isa, kernel)(size_of(problem.x.type)),
                {problem.axes, problem.table}),
        check_("x", problem.x, problem.axes, machine) {}

  void run(const Call& call) const override {
    check_.run(call.inputs[0]);
    MapPlan::run(call);
  }

 private:
  cpu::IndexCheck check_;
};

}  // namespace

std::unique_ptr<Plan> plan_on_cpu(const Problem& problem, const cpu::Machine& machine) {
  return std::make_unique<LookUp>(problem, machine);
}

}  // namespace tilework::data_format_dim_map
