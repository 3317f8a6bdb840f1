#include "cpu/threads.h"
#include "ops/image/cpu/resample_kernels.h"
#include "ops/image/resample_plan.h"

namespace tilework::resample {
namespace {

constexpr int64_t kItemTerms = 65536;
constexpr int64_t kRows = 7;  // that share a look at the table; as many streams stay in L1's ways

class BlendPlan final : public Plan {
 public:
  BlendPlan(const Blend& problem, const cpu::Machine& machine)
      : p_(problem),
        isa_(machine.isa),
        rows_(p_.x.inner == 1 ? std::min(kRows, p_.sharing) : 1),
        positions_(even_piece(p_.positions,
                              kItemTerms / saturating_product({rows_, p_.x.inner, p_.taps}))),
        row_blocks_(ceil_div(p_.sharing, rows_)),
        position_blocks_(ceil_div(p_.positions, positions_)),
        blocks_(p_.x.outer / p_.sharing * row_blocks_ * position_blocks_),
        blocks_per_item_(
            ceil_div(kItemTerms, saturating_product({rows_, positions_, p_.x.inner, p_.taps}))),
        threads_(items() > 1 ? machine.threads : 1) {}

  void run(const Call& call) const override {
    cpu::parallel_for(threads_, items(), [&](int64_t item, int /*thread*/) {
      const Range blocks = piece(blocks_, blocks_per_item_, item);
      for (int64_t block = blocks.begin; block < blocks.end; ++block) compute(call, block);
    });
  }

  std::string describe() const override {
    return text("blend ", p_.taps, " taps, ", cpu::name_of(isa_), ", ",
                cpu::describe_split(items(), threads_));
  }

 private:
  int64_t items() const { return ceil_div(blocks_, blocks_per_item_); }

  void compute(const Call& call, int64_t block) const {
    const Range positions = piece(p_.positions, positions_, block % position_blocks_);
    block /= position_blocks_;
    const Range rows = piece(p_.sharing, rows_, block % row_blocks_);
    const int64_t table = block / row_blocks_, outer = table * p_.sharing + rows.begin;
    const int64_t entry = table * p_.taps * p_.positions + positions.begin;
    const Work work{.x = static_cast<const float*>(call.inputs[0]) + p_.x.start(outer, 0),
                    .y = static_cast<float*>(call.outputs[0]) +
                         (outer * p_.positions + positions.begin) * p_.x.inner,
                    .indices = static_cast<const int32_t*>(call.inputs[1]) + entry,
                    .weights = static_cast<const float*>(call.inputs[2]) + entry,
                    .tap_pitch = p_.positions,
                    .taps = p_.taps,
                    .positions = positions.size(),
                    .inner = p_.x.inner,
                    .rows = rows.size(),
                    .length = p_.x.length,
                    .y_pitch = p_.positions};
    (p_.x.inner == 1 ? TILEWORK_FOR_ISA(isa_, blend_rows)
                     : TILEWORK_FOR_ISA(isa_, blend_pixels))(work);
  }

  Blend p_;
  cpu::Isa isa_;
  int64_t rows_, positions_;  // of a block
  int64_t row_blocks_, position_blocks_, blocks_, blocks_per_item_;
  int threads_;
};

}  // namespace

std::unique_ptr<Plan> plan_on_cpu(const Blend& problem, const cpu::Machine& machine) {
  return std::make_unique<BlendPlan>(problem, machine);
}

}  // namespace tilework::resample
