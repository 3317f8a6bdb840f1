// The GroupQueryAttention that a session puts in the place of one whose cache a state keeps.
#pragma once

#include "lower/operator.h"
#include "ops/attention/gqa_plan.h"

namespace tilework::gqa {

// Its caches have heads of padded_size(), hold every position, and mean nothing to other nodes.
extern const Operator kWithPagedCache;

}  // namespace tilework::gqa
