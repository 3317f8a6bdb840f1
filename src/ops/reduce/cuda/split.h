// How a reduction is shared among threads. It depends on the shape, the strides and the GPU's
// size alone, and with it the order of every sum.
#pragma once

#include "ops/reduce/reduce_spec.h"

namespace tilework::reduce {

inline constexpr int kBlockBits = 8, kThreads = 1 << kBlockBits;
inline constexpr int kBatch = 4;  // the loads that a thread has in flight

// Packs run along whichever innermost axis is closer in memory. Along a reduced one, a team of
// neighbouring threads shares each result. Along a kept one, neighbours take neighbouring packs of
// results, and a team's members lie a stride apart. Where teams are too few to fill the GPU, the
// terms are also cut into chunks, whose totals a second kernel combines.
struct Split {
  Split(const Problem& problem, int multiprocessors);

  bool along_rows;
  int64_t items;  // results, or packs of them
  int64_t terms;  // of an item: packs, or elements
  int team_bits;
  int64_t chunks, chunk_terms;
  int finish_bits;  // of the second kernel's teams
};

}  // namespace tilework::reduce
