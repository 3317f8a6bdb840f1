#include "graph/session/frame.h"

#include <chrono>
#include <numeric>

#include "graph/graph.h"

namespace tilework::graph {
namespace {

using Clock = std::chrono::steady_clock;

// Each step has its share of the fork's time, so that a profile still adds up to the run.
void observe(const Program& program, const Fork& fork, const Call& call, const Observer& observer) {
  std::vector<double> seconds(fork.back() - fork.front());
  const Clock::time_point start = Clock::now();
  program.run(fork, call, seconds);
  const double passed = std::chrono::duration<double>(Clock::now() - start).count(),
               spent = std::reduce(seconds.begin(), seconds.end());
  for (size_t i = 0; i < seconds.size(); ++i) {
    const double share = spent > 0 ? seconds[i] / spent * passed : 0;
    observer(program.steps[fork.front() + i], share,
             {.calls = i == 0 ? 1 : 0, .seconds = share, .branches = std::ssize(fork) - 1});
  }
}

}  // namespace

void Block::reserve(int64_t needed, const Target& target) {
  if (bytes >= needed) return;
  // A decoder needs a little more with each token. The host's pages cost nothing until they are
  // used.
  if (!target.gpu) needed = std::max(needed, bytes + bytes / 2);
  *this = {};
  *this = {target.allocate(needed), needed};
}

void Frame::run(const Program& program, const Target& target, void* stream,
                const Observer* observer, const Interrupter* interrupter) const {
  const auto now = [&] {
    if (target.gpu) target.gpu->wait(stream);
    return Clock::now();
  };
  const Call whole = call(stream);
  auto fork = program.forks.begin();
  for (size_t index = 0; index < program.steps.size();) {
    const Step& step = program.steps[index];
    if (interrupter != nullptr && (*interrupter)()) {
      fail(Status::kExecutionFailed, "the run was stopped before node ",
           quoted_name(step.label->node));
    }
    if (fork != program.forks.end() && fork->front() == index) {
      observer == nullptr ? program.run(*fork, whole) : observe(program, *fork, whole, *observer);
      index = (fork++)->back();
      continue;
    }
    ++index;
    if (observer == nullptr) {
      program.run(step, whole);
      continue;
    }
    cpu::Tally shared;
    const cpu::TallyScope scope(shared);
    const Clock::time_point start = now();
    program.run(step, whole);
    (*observer)(step, std::chrono::duration<double>(now() - start).count(), shared);
  }
}

}  // namespace tilework::graph
