// The messages of onnx.proto, as far as they are read. Strings and weights stay in the file's
// bytes.
#pragma once

#include <map>
#include <memory>
#include <optional>
#include <tuple>

#include "graph/graph.h"

namespace tilework::onnx {

using Names = std::vector<std::string_view>;
using Entries = std::vector<std::pair<std::string_view, std::string_view>>;

struct TensorProto {
  std::string_view name;
  int64_t type = 0;
  Shape dims;
  std::optional<std::string_view> raw_data;
  bool is_external = false;
  Entries external_data;
  std::string_view message;  // for the fields of typed data
  // A sparse tensor is zero but for these, and has no data of its own.
  std::unique_ptr<TensorProto> values, indices;
};

struct TypeProto {
  std::optional<graph::Kind> kind;  // none for a map, a sequence of sequences and the like
  int64_t type = 0;
  std::optional<Shape> shape;
  Names axis_names;
};

struct ValueInfoProto : TypeProto {
  std::string_view name;
  bool is_constant = false;  // an input whose initializer stands for it
};

struct GraphProto;

struct AttributeProto {
  enum Type : uint8_t {
    kUndefined,
    kFloat,
    kInt,
    kString,
    kTensor,
    kGraph,
    kFloats,
    kInts,
    kStrings,
    kOther
  };

  std::string_view name;
  std::string_view reference;  // in a function, the caller's attribute that it stands for
  Type type = kUndefined;
  // A single value is a list of one.
  Shape ints;
  std::vector<double> floats;
  Names strings;
  std::unique_ptr<TensorProto> tensor;
  std::vector<GraphProto> graphs;
  std::unique_ptr<TypeProto> value_type;
};

struct NodeProto {
  std::string_view name, op, domain, overload;  // ONNX's own domain is empty
  Names inputs, outputs;                        // an empty name is an omitted one; none is last
  size_t listed_outputs = 0;                    // with the omitted ones at the end
  std::vector<AttributeProto> attributes;
  size_t position = 0;  // among its graph's nodes in the file
};

struct GraphProto {
  std::string_view name, description;
  std::vector<NodeProto> nodes;
  std::vector<TensorProto> initializers;
  std::vector<ValueInfoProto> inputs, outputs;
};

struct FunctionProto {
  GraphProto body;
  std::vector<AttributeProto> defaults;
  std::optional<int64_t> opset;  // of ONNX's own domain
};

struct ModelProto {
  int64_t ir_version = 0, version = 0;
  std::string_view producer, domain, description;
  Entries metadata;
  std::optional<int64_t> opset;
  GraphProto graph;
  // By domain, name and overload.
  std::map<std::tuple<std::string_view, std::string_view, std::string_view>, FunctionProto>
      functions;

  const FunctionProto* function_of(const NodeProto& node) const {
    const auto found = functions.find({node.domain, node.op, node.overload});
    return found != functions.end() ? &found->second : nullptr;
  }
};

// Throws Malformed, and refuses a model past the limits on items and nesting.
ModelProto parse_model(std::string_view bytes);

}  // namespace tilework::onnx
