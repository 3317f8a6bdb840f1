#include "ops/detection/nms_plan.h"

#include <cmath>

#include "core/quicksort.h"
#include "core/workspace.h"
#include "cpu/threads.h"
#include "ops/detection/cpu/nms_greedy.h"

namespace tilework::nms {
namespace {

// The lowest is the best score's, and in a tie the earlier candidate's.
uint64_t rank_of(float score, int64_t candidate) {
  return uint64_t{falling_key(score)} << 32 | candidate;
}

class Suppress final : public Plan {
 public:
  Suppress(const Problem& problem, const cpu::Machine& machine)
      : p_(problem),
        isa_(machine.isa),
        lists_(p_.samples * p_.classes),
        threads_(lists_ > 1 && lists_ * p_.boxes > 4096 ? machine.threads : 1),
        counts_(workspace_.reserve<int64_t>({lists_})),
        greedy_(p_.boxes, p_.most, scratch_) {
    ranks_ = scratch_.reserve<uint64_t>({p_.boxes});
    sources_ = scratch_.reserve<int32_t>({p_.boxes});
    scratches_ = workspace_.reserve<std::byte>({threads_, scratch_.bytes()});
  }

  void run(const Call& call) const override {
    check(call);
    auto* const rows = static_cast<int64_t*>(call.outputs[0]);
    int64_t* const counts = counts_.in(call.workspace);
    cpu::parallel_for(threads_, lists_, [&](int64_t list, int thread) {
      counts[list] = suppress(call, list, scratches_.in(call.workspace) + thread * scratch_.bytes(),
                              rows + 3 * list * p_.most);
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

  Box read_box(const float* given) const {
    Box box{};
    for (size_t axis = 0; axis < 2; ++axis) {
      const float a = given[axis], b = given[2 + axis];
      box.low[axis] = p_.centred ? a - b / 2 : std::min(a, b);
      box.high[axis] = p_.centred ? a + b / 2 : std::max(a, b);
    }
    return box;
  }

  int64_t suppress(const Call& call, int64_t list, std::byte* scratch, int64_t* rows) const {
    const float *const scores = input(call, 1) + list * p_.boxes, *const least = input(call, 3);
    const int64_t sample = list / p_.classes;
    uint64_t* const ranks = ranks_.in(scratch);
    int32_t* const sources = sources_.in(scratch);
    int64_t candidates = 0;
    for (int32_t box = 0; box < p_.boxes; ++box) {
      if (least != nullptr && !(scores[box] > *least)) continue;
      ranks[candidates] = rank_of(scores[box], candidates);
      sources[candidates++] = box;
    }
    const auto box_of = [&](int64_t candidate) {
      return read_box(input(call, 0) + 4 * (sample * p_.boxes + sources[candidate]));
    };

    const int64_t most = std::min(p_.most, candidates);
    Greedy greedy(isa_, iou_threshold(call), candidates, most, box_of, greedy_, scratch);
    int64_t count = 0;
    for (int64_t next = 0, sorted = 0; next < candidates && count < most; ++next) {
      if (next == sorted) {  // few more are sorted than are looked at
        sorted = std::min(candidates, 2 * std::max(sorted, most));
        sort_part(ranks + next, ranks + candidates, ranks + next, ranks + sorted);
      }
      const auto candidate = static_cast<uint32_t>(ranks[next]);
      if (!greedy.keeps(candidate)) continue;
      std::ranges::copy(std::array<int64_t, 3>{sample, list % p_.classes, sources[candidate]},
                        rows + 3 * count++);
    }
    return count;
  }

  Problem p_;
  cpu::Isa isa_;
  int64_t lists_;
  int threads_;
  Reservation workspace_, scratch_;  // the second for each thread
  Slot<int64_t> counts_;
  GreedyScratch greedy_;
  Slot<std::byte> scratches_;
  Slot<uint64_t> ranks_;
  Slot<int32_t> sources_;
};

}  // namespace

std::unique_ptr<Plan> plan_on_cpu(const Problem& problem, const cpu::Machine& machine) {
  return std::make_unique<Suppress>(problem, machine);
}

}  // namespace tilework::nms
