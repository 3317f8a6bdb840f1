// Where a program's buffers lie.
#pragma once

#include "graph/session/program.h"

namespace tilework::graph {

// The place of a value within the result of a Concat, where its node can write it straight away.
struct Part {
  ValueId whole;
  Shape origin;
};
std::vector<std::optional<Part>> find_parts(const Graph& graph);  // for each value

// Gives each buffer a place in the arena that no other has while it is alive.
void plan_memory(Program& program);

}  // namespace tilework::graph
