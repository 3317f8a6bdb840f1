// What an infiniopGraph_t points to.
#pragma once

#include "onnx/importer.h"
#include "tilework/graph.h"

struct infiniopGraph : tilework::graph::Builder {
  tilework::onnx::Description model;  // empty unless it was loaded
};
