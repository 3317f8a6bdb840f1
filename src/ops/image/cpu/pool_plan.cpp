#include "ops/image/pool_plan.h"

#include "core/text.h"
#include "cpu/tiles.h"
#include "ops/image/cpu/pool_kernels.h"

namespace tilework::pool {
namespace {

bool is_planar(const Problem& problem) {
  const Axis& across = problem.columns;
  return problem.kind != Kind::kMaxWithIndices && kFloats.contains(problem.x.type) &&
         problem.x.strides[3] == 1 && (problem.y.strides[3] == 1 || problem.y.shape[3] == 1) &&
         across.input > 1 && problem.x.elements() > 0 &&
         std::max(across.taps * across.dilation, across.stride) <= kStripColumns / 2;
}

// Overlapping windows read an element several times.
int64_t bytes_read(const Problem& problem) {
  return saturating_product(
      {problem.y.elements(), problem.rows.taps, problem.columns.taps, size_of(problem.x.type)});
}

class Pool final : public Plan {
 public:
  Pool(const Problem& problem, const cpu::Machine& machine)
      : problem_(problem),
        planar_(is_planar(problem)),
        kernel_(planar_ ? TILEWORK_FOR_ISA(machine.isa, planar_kernel)(problem)
                        : TILEWORK_FOR_ISA(machine.isa, pixel_kernel)(problem)),
        isa_(machine.isa),
        lines_(problem.y.shape[0] * (planar_ ? problem.y.shape[1] : 1) * problem.y.shape[2]),
        threads_(bytes_read(problem) > cpu::kItemBytes ? machine.threads : 1),
        items_(std::min<int64_t>(lines_, int64_t{4} * threads_)) {}

  void run(const Call& call) const override {
    cpu::parallel_for(threads_, items_, [&](int64_t item, int /*thread*/) {
      kernel_(problem_, call, share(lines_, items_, item));
    });
  }

  std::string describe() const override {
    return text(planar_ ? "planar pool, " : "pool, ", cpu::name_of(isa_), ", ",
                cpu::describe_split(items_, threads_));
  }

 private:
  Problem problem_;
  bool planar_;
  Kernel kernel_;
  cpu::Isa isa_;
  int64_t lines_;
  int threads_;
  int64_t items_;
};

}  // namespace

std::unique_ptr<Plan> plan_on_cpu(const Problem& problem, const cpu::Machine& machine) {
  return std::make_unique<Pool>(problem, machine);
}

}  // namespace tilework::pool
