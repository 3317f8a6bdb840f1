#include "graph/session/frame.h"

#include <chrono>

#include "graph/graph.h"

namespace tilework::graph {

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
  using Clock = std::chrono::steady_clock;
  const auto now = [&] {
    if (target.gpu) target.gpu->wait(stream);
    return Clock::now();
  };
  const Call whole = call(stream);
  for (const Step& step : program.steps) {
    if (interrupter != nullptr && (*interrupter)()) {
      fail(Status::kExecutionFailed, "the run was stopped before node ",
           quoted_name(step.label->node));
    }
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
