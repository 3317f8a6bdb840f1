#include "ops/nms/plan.h"

#include <cmath>

#include "core/workspace.h"
#include "cpu/threads.h"
#include "ops/nms/cpu/kernels.h"

namespace tilework::nms {
namespace {

struct Candidate {
  float score;
  int32_t box;

  // The best is the greatest, and in a tie that is the earlier box.
  bool operator<(const Candidate& other) const {
    return score < other.score || (score == other.score && box > other.box);
  }
};

class Suppress final : public Plan {
 public:
  Suppress(const Problem& problem, const cpu::Machine& machine)
      : p_(problem),
        isa_(machine.isa),
        lists_(p_.samples * p_.classes),
        pitch_(round_up(p_.most, kGroup)),
        threads_(lists_ > 1 && lists_ * p_.boxes > 4096 ? machine.threads : 1),
        counts_(workspace_.reserve<int64_t>({lists_})),
        candidates_(workspace_.reserve<Candidate>({threads_, p_.boxes})),
        kept_(workspace_.reserve<float>({threads_, 5, pitch_})) {}

  void run(const Call& call) const override {
    check(call);
    auto* const rows = static_cast<int64_t*>(call.outputs[0]);
    int64_t* const counts = counts_.in(call.workspace);
    cpu::parallel_for(threads_, lists_, [&](int64_t list, int thread) {
      counts[list] = suppress(call, list, thread, rows + 3 * list * p_.most);
    });
    int64_t total = 0;
    for (int64_t list = 0; list < lists_; total += counts[list++]) {
      if (total < list * p_.most)
        std::copy_n(rows + 3 * list * p_.most, 3 * counts[list], rows + 3 * total);
    }
    *static_cast<int64_t*>(call.outputs[1]) = total;
  }

  int64_t workspace_bytes() const override { return workspace_.bytes(); }
  std::string describe() const override {
    return text("suppress, ", cpu::name_of(isa_), ", ", cpu::describe_split(lists_, threads_));
  }

 private:
  static const float* input(const Call& call, size_t index) {
    return static_cast<const float*>(call.inputs[index]);
  }
  static float iou_threshold(const Call& call) {
    return input(call, 2) != nullptr ? *input(call, 2) : 0;
  }

  void check(const Call& call) const {
    const float threshold = iou_threshold(call);
    require(threshold >= 0 && threshold <= 1, Status::kBadParam, "iou_threshold is ", threshold,
            "; expected 0 to 1");
    if (input(call, 3) != nullptr) return;  // which a NaN does not pass
    const std::span scores(input(call, 1), lists_ * p_.boxes);
    require(std::ranges::none_of(scores, [](float score) { return std::isnan(score); }),
            Status::kBadParam, "a score is NaN; expected scores that can be ordered");
  }

  Box<float> read_box(const float* given) const {
    Box<float> box{};
    for (size_t axis = 0; axis < 2; ++axis) {
      const float a = given[axis], b = given[2 + axis];
      box[axis] = p_.centred ? a - b / 2 : std::min(a, b);
      box[2 + axis] = p_.centred ? a + b / 2 : std::max(a, b);
    }
    box[4] = (box[2] - box[0]) * (box[3] - box[1]);
    return box;
  }

  int64_t suppress(const Call& call, int64_t list, int thread, int64_t* rows) const {
    const float *const scores = input(call, 1) + list * p_.boxes, *const least = input(call, 3);
    const int64_t sample = list / p_.classes;
    Candidate *const first = candidates_.in(call.workspace) + thread * p_.boxes, *end = first;
    for (int32_t box = 0; box < p_.boxes; ++box) {
      if (least == nullptr || scores[box] > *least) *end++ = {scores[box], box};
    }
    Box<float*> kept{};
    for (size_t i = 0; i < kept.size(); ++i)
      kept[i] = kept_.in(call.workspace) + (thread * kept.size() + i) * pitch_;
    int64_t count = 0;
    // A heap sorts no more of them than are looked at.
    for (std::make_heap(first, end); end > first && count < p_.most; std::pop_heap(first, end--)) {
      const Box<float> box = read_box(input(call, 0) + 4 * (sample * p_.boxes + first->box));
      if (TILEWORK_FOR_ISA(isa_, is_suppressed)(box, kept, count, iou_threshold(call))) continue;
      for (size_t i = 0; i < kept.size(); ++i) {
        if (count % kGroup == 0) std::fill_n(kept[i] + count, kGroup, 0.0f);
        kept[i][count] = box[i];
      }
      std::ranges::copy(std::array<int64_t, 3>{sample, list % p_.classes, first->box},
                        rows + 3 * count++);
    }
    return count;
  }

  Problem p_;
  cpu::Isa isa_;
  int64_t lists_, pitch_;
  int threads_;
  Reservation workspace_;
  Slot<int64_t> counts_;
  Slot<Candidate> candidates_;
  Slot<float> kept_;
};

}  // namespace

std::unique_ptr<Plan> plan_on_cpu(const Problem& problem, const cpu::Machine& machine) {
  return std::make_unique<Suppress>(problem, machine);
}

}  // namespace tilework::nms
