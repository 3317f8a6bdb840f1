#include "lower/program.h"

#include <chrono>
#include <exception>

#include "core/error.h"
#include "cpu/threads.h"
#include "lower/recipe.h"

namespace tilework {

void Program::run(const Step& step, const Call& call, int thread) const {
  std::array<void*, Recipe::kMostOperands> operands;
  std::ranges::transform(addresses_of(step), operands.begin(), [&](const Address& at) -> void* {
    using enum Address::Home;
    const void* const start = at.home == kArena      ? call.workspace
                              : at.home == kConstant ? constants[at.index]
                              : at.home == kInput    ? call.inputs[at.index]
                                                     : call.outputs[at.index];
    // An empty tensor may have no address.
    if (start == nullptr) return nullptr;
    return static_cast<std::byte*>(const_cast<void*>(start)) + at.offset;
  });
  try {
    step.plan->run({.inputs = {static_cast<const void* const*>(operands.data()), step.inputs},
                    .outputs = {operands.data() + step.inputs, step.outputs},
                    .workspace = call.workspace + workspace + thread * fork_workspace,
                    .stream = call.stream,
                    .origin = step.label != nullptr ? step.label->origin : call.origin});
  } catch (const Error& error) {
    if (step.label == nullptr) throw;
    throw Error(step.label->origin, error);
  }
}

void Program::run(const Fork& fork, const Call& call, std::span<double> seconds) const {
  using Clock = std::chrono::steady_clock;
  const auto now = [&] { return seconds.empty() ? Clock::time_point() : Clock::now(); };
  std::array<std::exception_ptr, kMostBranches> failures;
  cpu::parallel_for(fork_threads, std::ssize(fork) - 1, [&](int64_t branch, int thread) {
    const cpu::ThreadScope alone(1);
    try {
      for (size_t i = fork[branch]; i < fork[branch + 1]; ++i) {
        const Clock::time_point start = now();
        run(steps[i], call, thread);
        if (!seconds.empty())
          seconds[i - fork.front()] = std::chrono::duration<double>(now() - start).count();
      }
    } catch (...) {
      failures[branch] = std::current_exception();
    }
  });
  for (const std::exception_ptr& failure : failures) {
    if (failure) std::rethrow_exception(failure);
  }
}

}  // namespace tilework
