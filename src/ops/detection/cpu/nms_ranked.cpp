// Every box is looked at, so all are put in order at once: by score, and then stably by class.
#include <cmath>
#include <numeric>

#include "core/workspace.h"
#include "ops/detection/cpu/nms_greedy.h"
#include "ops/detection/nms_plan.h"

namespace tilework::nms {
namespace {

struct Entry {
  uint64_t key;
  int64_t index;
};

// A stable radix sort, which passes over the bytes that are alike in all keys.
void sort_by_key(std::span<Entry>& entries, std::span<Entry>& spare) {
  uint64_t differing = 0;
  for (const Entry& entry : entries) differing |= entry.key ^ entries[0].key;
  for (int shift = 0; shift < 64; shift += 8) {
    if ((differing >> shift & 255) == 0) continue;
    std::array<int32_t, 256> starts{};
    for (const Entry& entry : entries) ++starts[entry.key >> shift & 255];
    std::exclusive_scan(starts.begin(), starts.end(), starts.begin(), 0);
    for (const Entry& entry : entries) spare[starts[entry.key >> shift & 255]++] = entry;
    std::swap(entries, spare);
  }
}

class SuppressRanked final : public Plan {
 public:
  SuppressRanked(const Ranked& problem, cpu::Isa isa)
      : p_(problem),
        isa_(isa),
        entries_(workspace_.reserve<Entry>({2, p_.boxes})),
        boxes_(workspace_.reserve<Box>({p_.boxes})),
        greedy_(p_.boxes, p_.boxes, workspace_) {}

  void run(const Call& call) const override {
    const auto* const scores = static_cast<const float*>(call.inputs[1]);
    const auto* const classes = static_cast<const uint64_t*>(call.inputs[2]);
    auto* const indices = static_cast<int64_t*>(call.outputs[0]);
    std::span entries(entries_.in(call.workspace), p_.boxes),
        spare(entries.data() + p_.boxes, p_.boxes);
    for (int64_t i = 0; i < p_.boxes; ++i) {
      require(!std::isnan(scores[i]), Status::kBadParam, "scores[", i,
              "] is NaN; expected scores that can be ordered");
      entries[i] = {falling_key(scores[i]), i};
    }
    sort_by_key(entries, spare);
    for (int64_t rank = 0; rank < p_.boxes; ++rank) {
      indices[rank] = entries[rank].index;
      entries[rank] = {classes != nullptr ? classes[indices[rank]] : 0, rank};
    }
    sort_by_key(entries, spare);
    for (auto first = entries.begin(); first != entries.end();) {
      const auto last = std::ranges::upper_bound(first, entries.end(), first->key, {}, &Entry::key);
      suppress(call, {first, last}, indices);
      first = last;
    }
    int64_t* const end = std::remove(indices, indices + p_.boxes, kDropped);
    std::fill(end, indices + p_.boxes, kDropped);
    *static_cast<int64_t*>(call.outputs[1]) = end - indices;
  }

  int64_t workspace_bytes() const override { return workspace_.bytes(); }
  std::string describe() const override {
    return text("suppress among ", p_.boxes, " boxes, ", cpu::name_of(isa_));
  }

 private:
  static constexpr int64_t kDropped = -1;

  // Each entry of the class has a place in `indices`.
  void suppress(const Call& call, std::span<const Entry> of_class, int64_t* indices) const {
    const std::span boxes(boxes_.in(call.workspace), of_class.size());
    for (size_t i = 0; i < boxes.size(); ++i) {
      const float* const given =
          static_cast<const float*>(call.inputs[0]) + 4 * indices[of_class[i].index];
      boxes[i] = {{given[0], given[1]}, {given[2], given[3]}};
    }
    const int64_t count = std::ssize(boxes);
    Greedy greedy(
        isa_, p_.iou_threshold, count, count, [=](int64_t i) { return boxes[i]; }, greedy_,
        call.workspace);
    for (int64_t i = 0; i < count; ++i) {
      if (!greedy.keeps(i)) indices[of_class[i].index] = kDropped;
    }
  }

  Ranked p_;
  cpu::Isa isa_;
  Reservation workspace_;
  Slot<Entry> entries_;
  Slot<Box> boxes_;
  GreedyScratch greedy_;
};

}  // namespace

std::unique_ptr<Plan> plan_on_cpu(const Ranked& problem, const cpu::Machine& machine) {
  return std::make_unique<SuppressRanked>(problem, machine.isa);
}

}  // namespace tilework::nms
