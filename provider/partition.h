// Chooses the nodes of a graph that Tilework runs.
#pragma once

#include "serialise.h"

namespace provider {

struct Partition {
  std::vector<Part> parts;  // each can be one node, without a cycle through those that are left
  std::string report;       // which nodes are left, and why
};

Partition partition(const OrtGraph* graph, const Names& enforced);

}  // namespace provider
