#include "ops/pool/plan.h"

#include "core/text.h"
#include "cpu/tiles.h"
#include "ops/pool/cpu/kernels.h"

namespace tilework::pool {
namespace {

class Pool final : public Plan {
 public:
  Pool(const Problem& problem, const cpu::Machine& machine)
      : problem_(problem),
        kernel_(TILEWORK_FOR_ISA(machine.isa, kernel)(problem)),
        isa_(machine.isa),
        rows_(problem.y.shape[0] * problem.y.shape[2]),
        threads_(problem.x.elements() * size_of(problem.x.type) > cpu::kItemBytes ? machine.threads
                                                                                  : 1),
        items_(std::min<int64_t>(rows_, int64_t{4} * threads_)) {}

  void run(const Call& call) const override {
    const int64_t height = problem_.y.shape[2];
    cpu::parallel_for(threads_, items_, [&](int64_t item, int /*thread*/) {
      const Range rows = share(rows_, items_, item);
      for (int64_t i = rows.begin; i < rows.end; ++i)
        kernel_(problem_, call, i / height, i % height);
    });
  }

  std::string describe() const override {
    return text("pool, ", cpu::name_of(isa_), ", ", cpu::describe_split(items_, threads_));
  }

 private:
  Problem problem_;
  RowKernel kernel_;
  cpu::Isa isa_;
  int64_t rows_;
  int threads_;
  int64_t items_;
};

}  // namespace

std::unique_ptr<Plan> plan_on_cpu(const Problem& problem, const cpu::Machine& machine) {
  return std::make_unique<Pool>(problem, machine);
}

}  // namespace tilework::pool
