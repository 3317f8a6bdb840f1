// Finds the small steps that can run beside each other, such as a detector's for each class.
//
// Steps keep their order, in which exporters already write one branch after another. So a branch
// reads what its own core has just written.
#pragma once

#include "lower/program.h"

namespace tilework {

// The program's temporaries must not have their places yet. Unless it `owns_outputs`, these may lie
// over its inputs.
std::vector<Fork> find_forks(const Program& program, int threads, bool owns_outputs);

}  // namespace tilework
