// The arithmetic of the rule that folds a BatchNormalization into the Conv2D before it.
#pragma once

#include "graph/matcher.h"

namespace tilework::graph {

// Gives `conv` a scaled filter and bias, or returns false if they would lose precision.
bool fold_batch_norm(const Match& match, Node& conv);

}  // namespace tilework::graph
