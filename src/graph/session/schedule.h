// A segment, optimised once for all the runs that have the same ranks, take the same branches, and
// agree on whatever else its fusions asked about.
#pragma once

#include "graph/session/binder.h"

namespace tilework::graph {

// The nodes that run, optimised. What the tape computes has no node, and is marked `from_tape`.
// `tape` has just run on `segment`, and the guards take their answers from it.
Graph specialise(const Graph& segment, const Tape& tape, Guards& guards, const Target& target,
                 int64_t memory_limit);

struct Schedule {
  Schedule(const Graph& segment, const Tape& tape, const Target& target, int64_t memory_limit);

  Guards guards;
  const Graph graph;
  Binder binder;
  std::weak_ptr<const ConstantPlacer::Placement> placement;  // of its latest program
  int64_t own_bytes = 0;  // of the constants that the segment does not have
};

}  // namespace tilework::graph
