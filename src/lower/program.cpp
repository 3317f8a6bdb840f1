#include "lower/program.h"

#include "core/error.h"
#include "lower/recipe.h"

namespace tilework {

void Program::run(const Step& step, const Call& call) const {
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
                    .workspace = call.workspace + workspace,
                    .stream = call.stream,
                    .origin = step.label != nullptr ? step.label->origin : call.origin});
  } catch (const Error& error) {
    if (step.label == nullptr) throw;
    throw Error(step.label->origin, error);
  }
}

}  // namespace tilework
