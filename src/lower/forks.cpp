#include "lower/forks.h"

#include <algorithm>
#include <utility>

namespace tilework {
namespace {

// A step's weight is its bytes, and as many again as take the time of calling it.
constexpr int64_t kCallWeight = 2048;
constexpr int64_t kHeaviestStep = 1 << 18;  // a larger one does better with all the threads
constexpr int64_t kLightestFork = 1 << 19;  // a smaller one would not repay waking them
constexpr int64_t kLeastSpeedUp = 4, kBranchesPerThread = 8;

// The first steps to touch a buffer and to write it, since the open fork began.
struct Uses {
  static constexpr size_t kNever = SIZE_MAX;
  size_t touched = kNever, written = kNever;
};

// One pass. A step opens a branch, or else merges those from the first one that it depends on.
class ForkFinder {
 public:
  ForkFinder(const Program& program, int threads, bool owns_outputs)
      : program_(program),
        most_branches_(std::min(kBranchesPerThread * threads, kMostBranches)),
        owns_outputs_(owns_outputs) {}

  std::vector<Fork> find() && {
    for (size_t index = 0; index < program_.steps.size(); ++index)
      may_fork(program_.steps[index]) ? add(index) : close(index);
    close(program_.steps.size());
    return std::move(forks_);
  }

 private:
  struct Branch {
    size_t first;
    int64_t before;    // the weight of the earlier branches
    int64_t heaviest;  // of those and this one
  };

  bool may_fork(const Step& step) const {
    const auto outputs = program_.addresses_of(step).last(step.outputs);
    return step.traffic <= kHeaviestStep && step.plan->is_light() &&
           (owns_outputs_ ||
            std::ranges::count(outputs, Address::Home::kOutput, &Address::home) == 0);
  }

  // Calls body(uses, whether the step writes it) for each buffer that any step may write.
  template <class Body>
  void for_each_buffer(const Step& step, const Body& body) {
    const auto operands = program_.addresses_of(step);
    for (size_t i = 0; i < operands.size(); ++i) {
      const auto [home, index, offset] = operands[i];
      if (home != Address::Home::kArena && home != Address::Home::kOutput) continue;
      std::vector<Uses>& all = home == Address::Home::kArena ? temporaries_ : outputs_;
      if (index >= all.size()) all.resize(2 * size_t{index} + 1);
      Uses& uses = all[index];
      if (uses.touched < start_) uses = {};
      body(uses, i >= step.inputs);
    }
  }

  void add(size_t index) {
    const Step& step = program_.steps[index];
    size_t needed = Uses::kNever;
    for_each_buffer(step, [&](const Uses& uses, bool writes) {
      needed = std::min(needed, writes ? uses.touched : uses.written);
    });
    const auto merged = std::ranges::upper_bound(branches_, needed, {}, &Branch::first);
    const bool joins =
        needed != Uses::kNever &&
        (merged == branches_.begin() + 1 ||
         (is_worthwhile() && (weight_ - merged[-1].before) * kLeastSpeedUp > weight_));
    if (joins) close(index);
    if (branches_.empty()) start_ = index;
    if (joins || needed == Uses::kNever) {
      branches_.push_back({index, weight_, branches_.empty() ? 0 : branches_.back().heaviest});
    } else {
      branches_.erase(merged, branches_.end());
    }
    weight_ += step.traffic + kCallWeight;
    Branch& last = branches_.back();
    last.heaviest = std::max(last.heaviest, weight_ - last.before);
    for_each_buffer(step, [&](Uses& uses, bool writes) {
      uses.touched = std::min(uses.touched, index);
      if (writes) uses.written = std::min(uses.written, index);
    });
  }

  bool is_worthwhile() const {
    return weight_ >= kLightestFork && branches_.back().heaviest * kLeastSpeedUp <= weight_;
  }

  // Neighbours are put together, as each branch needs memory of its own.
  void close(size_t end) {
    if (is_worthwhile()) {
      Fork& fork = forks_.emplace_back();
      int64_t latest = -1;
      for (const Branch& branch : branches_) {
        const int64_t share = branch.before * most_branches_ / weight_;
        if (std::exchange(latest, share) != share) fork.push_back(branch.first);
      }
      fork.push_back(end);
    }
    branches_.clear();
    weight_ = 0;
    start_ = Uses::kNever;
  }

  const Program& program_;
  int64_t most_branches_;
  bool owns_outputs_;
  std::vector<Fork> forks_;

  // Of the open fork.
  size_t start_ = Uses::kNever;
  int64_t weight_ = 0;
  std::vector<Branch> branches_;
  std::vector<Uses> temporaries_, outputs_;
};

}  // namespace

std::vector<Fork> find_forks(const Program& program, int threads, bool owns_outputs) {
  return ForkFinder(program, threads, owns_outputs).find();
}

}  // namespace tilework
