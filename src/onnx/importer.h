// Turns an ONNX model into a graph.
#pragma once

#include "graph/builder.h"
#include "onnx/source.h"

namespace tilework::onnx {

// An input or an output, as the model declares it.
struct Declaration {
  Inferred shape;
  std::vector<std::string> axis_names;
  int64_t narrow_type = 0;  // ONNX's number, if the graph has it as bytes
};

// What a model says of itself, beside its graph.
struct Description {
  std::string producer, graph_name, domain, text, graph_text;
  int64_t version = 0;
  std::vector<std::pair<std::string, std::string>> metadata;
  std::vector<Declaration> inputs, outputs;  // in the order of the graph's
  std::vector<std::string> listed_outputs;   // with any repeats, which the graph has once
  std::vector<std::string> defaulted;        // the inputs that are constants unless they are fed
  std::set<std::string_view> operators;      // that have converters, by their static names
};

// Everything unsupported is listed in one Error, of Fault::kUnsupported. The inputs that `fed`
// names do without their initializers.
Description import_model(const Source& source, const std::set<std::string_view>& fed,
                         int64_t memory_limit, graph::Builder& builder);

}  // namespace tilework::onnx
