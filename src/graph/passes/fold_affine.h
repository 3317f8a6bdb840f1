// The arithmetic of the rules that fold an affine map of each channel into the Conv2D before it.
#pragma once

#include "graph/passes/matcher.h"

namespace tilework::graph {

// Each gives `conv` a new filter or bias, or returns false if they would lose precision.
bool fold_batch_norm(const Match& match, Node& conv);
bool fold_factor(const Match& match, Node& conv);
bool fold_term(const Match& match, Node& conv);

}  // namespace tilework::graph
