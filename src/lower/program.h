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

struct Program {
  std::vector<Step> steps;
  std::vector<Address> addresses;
  std::vector<const void*> constants{nullptr};    // the first stands for an omitted operand
  std::vector<std::shared_ptr<const void>> held;  // the owners of what all of these point to
  int64_t arena_bytes = 0;
  int64_t workspace = 0;  // where the plans' own workspace starts in the arena

  std::span<const Address> addresses_of(const Step& step) const {
    return std::span(addresses).subspan(step.first, step.inputs + step.outputs);
  }

  // The call's workspace is the arena. These allocate nothing.
  void run(const Step& step, const Call& call) const;
  void run(const Call& call) const {
    for (const Step& step : steps) run(step, call);
  }
};

}  // namespace tilework
