// Turns an ONNX model into a graph.
#pragma once

#include "graph/builder.h"
#include "onnx/source.h"

namespace tilework::onnx {

// An input or an output, as the model declares it.
struct Declaration {
  Inferred shape;
  std::vector<std::string> axis_names;
};

// What a model says of itself, beside its graph.
struct Description {
  std::string producer, graph_name, domain, text, graph_text;
  int64_t version = 0;
  std::vector<std::pair<std::string, std::string>> metadata;
  std::vector<Declaration> inputs, outputs;  // in the order of the graph's
};

// Everything unsupported is listed in one Error, of Fault::kUnsupported.
Description import_model(const Source& source, int64_t memory_limit, graph::Builder& builder);

}  // namespace tilework::onnx
