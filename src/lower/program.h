// A list of plans with the addresses of their operands. Immutable once assembled.
#pragma once

#include <vector>

#include "core/plan.h"

namespace tilework {

// The node of a graph that a step comes from.
struct Label {
  std::string node;
  std::string_view op;
  std::string origin;  // the prefix of a message about it
};

struct Address {
  enum class Home : uint8_t { kConstant, kArena, kInput, kOutput };

  Home home;
  uint32_t index;  // among the program's constants, or the call's inputs or outputs
  int64_t offset;
};

struct Step {
  const Plan* plan;
  const Label* label;  // null outside a graph
  uint32_t first;      // of its addresses: the inputs', and then the outputs'
  uint16_t inputs, outputs;
  int64_t traffic;
};

// Steps that run side by side. Branch i is those from the fork's element i up to element i + 1.
using Fork = std::vector<size_t>;
inline constexpr int64_t kMostBranches = 128;

struct Program {
  std::vector<Step> steps;  // which may always be run one by one, in order
  std::vector<Fork> forks;  // in order
  std::vector<Address> addresses;
  std::vector<const void*> constants{nullptr};    // the first stands for an omitted operand
  std::vector<std::shared_ptr<const void>> held;  // the owners of what all of these point to
  int64_t arena_bytes = 0;
  int64_t workspace = 0;  // where the plans' own workspace starts in the arena
  int fork_threads = 1;
  int64_t fork_workspace = 0;  // the bytes of it that each of those has

  std::span<const Address> addresses_of(const Step& step) const {
    return std::span(addresses).subspan(step.first, step.inputs + step.outputs);
  }

  // The call's workspace is the arena. These allocate nothing.
  void run(const Step& step, const Call& call, int thread = 0) const;
  void run(const Call& call) const {
    for (const Step& step : steps) run(step, call);
  }

  // Fails as its first step that fails would. `seconds`, unless it is empty, gets each step's time.
  void run(const Fork& fork, const Call& call, std::span<double> seconds = {}) const;
};

}  // namespace tilework
