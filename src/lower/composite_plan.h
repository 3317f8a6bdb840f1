// An operator's steps as one plan, for a descriptor: with no graph, and nothing packed.
#pragma once

#include "lower/operator.h"

namespace tilework {

// `lower` writes the steps. The plan's workspace holds their temporaries. A step that can refuse
// its inputs' values must come before any that writes an output.
std::unique_ptr<Plan> plan_composite(const Target& target, const Tensors& inputs,
                                     const Tensors& outputs,
                                     const std::function<void(const Inputs&, Lowering&)>& lower);

}  // namespace tilework
