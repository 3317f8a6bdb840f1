// What an infiniopGraph_t and an infiniopSession_t point to.
#pragma once

#include "graph/session/session.h"
#include "onnx/importer.h"
#include "tilework/graph.h"

struct infiniopGraph : tilework::graph::Builder {
  tilework::onnx::Description model;  // empty unless it was loaded
};

namespace tilework::abi {

// A graph's inputs and outputs, in a form that outlives it.
class Terminals {
 public:
  explicit Terminals(const infiniopGraph& graph);
  Terminals(const Terminals&) = delete;
  Terminals& operator=(const Terminals&) = delete;
  ~Terminals() = default;

  std::vector<infiniopTerminalInfo_t> inputs, outputs;

 private:
  std::set<std::string> names_;
};

}  // namespace tilework::abi

struct infiniopSession : tilework::graph::Session {
  template <class... Rest>
  explicit infiniopSession(const infiniopGraph& graph, const Rest&... rest)
      : Session(graph.graph(), rest...), terminals(graph) {}

  tilework::abi::Terminals terminals;
};
