#include "graph/session/planner.h"

#include <utility>

namespace tilework::graph {
namespace {

// Frees the tape's large values at the end of a scope, but for those that a program holds.
struct ReleaseTape {
  void operator()(Tape* tape) const { tape->release(); }
};
using TapeScope = std::unique_ptr<Tape, ReleaseTape>;

}  // namespace

Planner::Planner(const Segment& segment, const Target& target, int64_t memory_limit,
                 bool keeps_short_programs)
    : segment_(segment),
      target_(target),
      memory_limit_(memory_limit),
      keeps_short_programs_(keeps_short_programs),
      tape_(segment.graph, segment.decides_shape) {}

std::shared_ptr<const Executable> Planner::find(std::span<const Input> inputs) {
  const std::scoped_lock lock(mutex_);
  const auto found = std::ranges::find_if(executables_, [&](const auto& executable) {
    return std::ranges::equal(
        executable->assumptions, inputs,
        [](const Assumption& assumption, const Input& input) { return assumption.holds(input); });
  });
  if (found == executables_.end()) return nullptr;
  executables_.splice(executables_.begin(), executables_, found);
  return executables_.front();
}

std::shared_ptr<Schedule> Planner::find_schedule() {
  const auto found = std::ranges::find_if(
      schedules_, [](const auto& schedule) { return schedule->guards.hold(); });
  if (found != schedules_.end()) {
    schedules_.splice(schedules_.begin(), schedules_, found);
  } else {
    schedules_.push_front(
        std::make_shared<Schedule>(segment_.graph, tape_, target_, memory_limit_));
    if (schedules_.size() > kMostSchedules) schedules_.pop_back();
  }
  return schedules_.front();
}

Executable Planner::bind(std::vector<Assumption> inputs, ConstantPlacer& placer, Budget& budget,
                         bool places) {
  const TapeScope scope(&tape_);
  tape_.run(inputs, target_.machine, budget);
  const std::shared_ptr<Schedule> schedule = find_schedule();
  const int64_t before = budget.spent();
  budget.spend(schedule->own_bytes);
  Binding binding = schedule->binder.bind(tape_, inputs, placer, budget);
  const std::vector<ConstantPlacer::Use> uses = std::move(binding.unplaced);

  // Most new shapes leave every constant in the form that it has. On a GPU, those from the tape are
  // among the uses, and their addresses say nothing of their values.
  std::shared_ptr<const ConstantPlacer::Placement> placement = schedule->placement.lock();
  if (placement && !target_.gpu && placement->serves(uses)) {
    placement->bytes >= 0 ? budget.spend(placement->bytes) : budget.release(-placement->bytes);
  } else {
    const int64_t bytes = placer.count(uses, budget);
    if (places) schedule->placement = placement = placer.place(uses, target_, bytes);
  }
  if (places) {
    placement->fill_in(uses, binding.program);
    binding.program.held.push_back(std::move(placement));
  }
  const int64_t bytes = budget.spent() - before - binding.program.arena_bytes;
  return {std::move(inputs), schedule, std::move(binding), bytes};
}

void Planner::check(std::vector<Assumption> inputs, ConstantPlacer& placer, Budget budget) {
  bind(std::move(inputs), placer, budget, /*places=*/false);
}

std::shared_ptr<const Executable> Planner::plan(std::span<const Input> inputs,
                                                ConstantPlacer& placer, Budget budget) {
  auto executable = std::make_shared<const Executable>(
      bind(assume(segment_.graph, inputs), placer, budget, /*places=*/true));

  Executables evicted;  // freed outside the lock
  const std::scoped_lock lock(mutex_);
  executables_.push_front(executable);
  evicted = evict(std::clamp<int64_t>(budget.spent() / 32, 1 << 20, 64 << 20));
  return executable;
}

// What the programs besides the latest have folded from shapes is to stay a small share of what a
// run needs. Making one again costs no more than computing those values.
Planner::Executables Planner::evict(int64_t most_folded_bytes) {
  Executables evicted;
  const bool is_short = keeps_short_programs_ &&
                        executables_.front()->binding.program.steps.size() <= kShortProgramSteps;
  while (executables_.size() > (is_short ? kMostShortPrograms : kMostPrograms))
    evicted.splice(evicted.end(), executables_, std::prev(executables_.end()));
  std::set<const void*> counted;  // programs share the values that are equal
  int64_t total = 0;
  for (auto next = executables_.begin(); next != executables_.end();) {
    const auto each = next++;
    const auto& folded = (*each)->binding.folded;
    int64_t own = 0;
    for (const auto& [data, bytes] : folded) {
      if (!counted.contains(data)) own += bytes;
    }
    if (each != executables_.begin()) {
      if (total + own > most_folded_bytes) {
        evicted.splice(evicted.end(), executables_, each);
        continue;
      }
      total += own;
    }
    for (const auto& [data, bytes] : folded) counted.insert(data);
  }
  return evicted;
}

}  // namespace tilework::graph
