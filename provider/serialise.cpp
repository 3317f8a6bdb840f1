// The numbers of fields are those of onnx.proto.
#include "serialise.h"

#include <algorithm>
#include <cstring>
#include <filesystem>
#include <fstream>
#include <set>
#include <utility>

namespace provider {
namespace {

class Message {
 public:
  Message& integer(int field, int64_t value) {
    varint(field << 3);
    varint(value);
    return *this;
  }
  Message& text(int field, std::string_view value) {
    varint(field << 3 | 2);
    varint(value.size());
    bytes += value;
    return *this;
  }
  Message& message(int field, const Message& value) { return text(field, value.bytes); }

  std::string bytes;

 private:
  void varint(uint64_t value) {
    for (; value >= 128; value >>= 7) bytes += static_cast<char>(value | 128);
    bytes += static_cast<char>(value);
  }
};

std::vector<int64_t> shape_of(TensorInfo info) {
  return list(ort->GetDimensionsCount, ort->GetDimensions, info);
}

// NOLINTNEXTLINE(misc-no-recursion): as deep as the type
Message describe(const OrtTypeInfo* type, bool trusts_sizes) {
  const ONNXType kind =
      type != nullptr ? get(ort->GetOnnxTypeFromTypeInfo, type) : ONNX_TYPE_UNKNOWN;
  if (kind == ONNX_TYPE_SEQUENCE || kind == ONNX_TYPE_OPTIONAL) {
    const std::unique_ptr<OrtTypeInfo, void (*)(OrtTypeInfo*)> element(
        kind == ONNX_TYPE_SEQUENCE
            ? get(ort->GetSequenceElementType, get(ort->CastTypeInfoToSequenceTypeInfo, type))
            : get(ort->GetOptionalContainedTypeInfo,
                  get(ort->CastTypeInfoToOptionalTypeInfo, type)),
        ort->ReleaseTypeInfo);
    return Message().message(kind == ONNX_TYPE_SEQUENCE ? 4 : 9,
                             Message().message(1, describe(element.get(), false)));
  }
  if (kind != ONNX_TYPE_TENSOR) return {};
  const TensorInfo info = get(ort->CastTypeInfoToTensorInfo, type);
  Message tensor, shape;
  tensor.integer(1, get(ort->GetTensorElementType, info));
  const std::vector<int64_t> sizes = shape_of(info);
  for (const int64_t size : sizes)
    shape.message(1, trusts_sizes && size >= 0 ? Message().integer(1, size) : Message());
  // An input that is declared a scalar may be fed in any shape.
  if (!sizes.empty()) tensor.message(2, shape);
  return Message().message(1, tensor);
}

Message describe(const OrtValueInfo* value, bool trusts_sizes) {
  return Message()
      .text(1, name_of(value))
      .message(2, describe(get(ort->GetValueInfoTypeInfo, value), trusts_sizes));
}

std::string_view data_of(const OrtValue* tensor) {
  return {static_cast<const char*>(get(ort->GetTensorData, tensor)),
          get(ort->GetTensorSizeInBytes, tensor)};
}

Message header_of(TensorInfo info) {
  Message tensor;
  for (const int64_t size : shape_of(info)) tensor.integer(1, size);
  return tensor.integer(2, get(ort->GetTensorElementType, info));
}

Message with_data(const OrtValue* value) {
  const std::unique_ptr<OrtTensorTypeAndShapeInfo, void (*)(OrtTensorTypeAndShapeInfo*)> info(
      get(ort->GetTensorTypeAndShape, value), ort->ReleaseTensorTypeAndShapeInfo);
  Message tensor = header_of(info.get());
  if (get(ort->GetTensorElementType, info.get()) == ONNX_TENSOR_ELEMENT_DATA_TYPE_STRING)
    return tensor;
  return tensor.text(9, data_of(value));
}

std::string read_attribute(const OrtOpAttr* attribute, OrtOpAttrType type) {
  size_t size = 0;
  ort->ReleaseStatus(ort->ReadOpAttr(attribute, type, nullptr, 0, &size));  // it only asks the size
  std::string bytes(size, '\0');
  if (size > 0) check(ort->ReadOpAttr(attribute, type, bytes.data(), size, &size));
  return bytes;
}

Message describe(const OrtOpAttr* attribute, OrtOpAttrType type) {
  Message message;
  message.text(1, get(ort->OpAttr_GetName, attribute));
  if (type == ORT_OP_ATTR_TENSOR) {
    const std::unique_ptr<OrtValue, void (*)(OrtValue*)> tensor(
        get(ort->OpAttr_GetTensorAttributeAsOrtValue, attribute), ort->ReleaseValue);
    return message.integer(20, 4).message(5, with_data(tensor.get()));
  }
  const std::string bytes = read_attribute(attribute, type);
  switch (type) {
    case ORT_OP_ATTR_FLOAT:
    case ORT_OP_ATTR_FLOATS:
      return message.integer(20, type == ORT_OP_ATTR_FLOAT ? 1 : 6).text(7, bytes);
    case ORT_OP_ATTR_INT:
    case ORT_OP_ATTR_INTS:
      for (size_t at = 0; at < bytes.size(); at += sizeof(int64_t)) {
        int64_t value = 0;
        std::memcpy(&value, &bytes[at], sizeof value);
        message.integer(8, value);
      }
      return message.integer(20, type == ORT_OP_ATTR_INT ? 2 : 7);
    case ORT_OP_ATTR_STRING:
      return message.integer(20, 3).text(4, bytes);
    case ORT_OP_ATTR_STRINGS:
      for (size_t at = 0; at < bytes.size(); at += std::strlen(&bytes[at]) + 1)
        message.text(9, &bytes[at]);
      return message.integer(20, 8);
    default:
      throw Failure(ORT_NOT_IMPLEMENTED, "an attribute has a type that ONNX Runtime does not show");
  }
}

// NOLINTBEGIN(misc-no-recursion): as deep as the subgraphs
class Writer {
 public:
  Message model(const Part& part, const Names& enforced) {
    Message graph;
    std::set<std::string_view> stored;
    for (const OrtNode* node : part.nodes) {
      graph.message(1, describe_node(node));
      for (const OrtValueInfo* value : reads_of(node)) {
        if (is_constant(value) && stored.insert(name_of(value)).second)
          graph.message(5, initializer(value));
      }
    }
    for (const OrtValueInfo* input : part.inputs) {
      if (!is_constant(input))
        graph.message(11, describe(input, enforced.contains(name_of(input))));
    }
    for (const OrtValueInfo* output : part.outputs)
      graph.message(12, Message().text(1, name_of(output)));

    constexpr int kIrVersion = 10;
    Message model;
    model.integer(1, kIrVersion).message(7, graph);
    const size_t count = get(ort->Graph_GetNumOperatorSets, part.graph);
    std::vector<const char*> domains(count);
    std::vector<int64_t> versions(count);
    check(ort->Graph_GetOperatorSets(part.graph, domains.data(), versions.data(), count));
    for (size_t i = 0; i < count; ++i)
      model.message(8, Message().text(1, domains[i]).integer(2, versions[i]));
    return model;
  }

  Values weights;  // a location is a position among them

 private:
  Message initializer(const OrtValueInfo* value) {
    constexpr size_t kMostInlineElements = 4096;
    const TensorInfo info = tensor_info_of(value);
    if (get(ort->GetTensorShapeElementCount, info) <= kMostInlineElements)
      return with_data(get(ort->ValueInfo_GetInitializerValue, value)).text(8, name_of(value));
    weights.push_back(value);
    return header_of(info)
        .text(8, name_of(value))
        .message(13, Message().text(1, "location").text(2, std::to_string(weights.size() - 1)))
        .integer(14, 1);
  }

  Message describe_node(const OrtNode* node) {
    Message message;
    for (const OrtValueInfo* input : inputs_of(node)) message.text(1, name_of(input));
    for (const OrtValueInfo* output : outputs_of(node)) message.text(2, name_of(output));
    message.text(3, get(ort->Node_GetName, node))
        .text(4, get(ort->Node_GetOperatorType, node))
        .text(7, get(ort->Node_GetDomain, node));
    for (const OrtOpAttr* attribute :
         list(ort->Node_GetNumAttributes, ort->Node_GetAttributes, node)) {
      const OrtOpAttrType type = get(ort->OpAttr_GetType, attribute);
      if (type != ORT_OP_ATTR_GRAPH) message.message(5, describe(attribute, type));
    }
    std::vector<const OrtGraph*> graphs(get(ort->Node_GetNumSubgraphs, node));
    std::vector<const char*> names(graphs.size());
    if (!graphs.empty())
      check(ort->Node_GetSubgraphs(node, graphs.data(), graphs.size(), names.data()));
    for (size_t i = 0; i < graphs.size(); ++i)
      message.message(5,
                      Message().text(1, names[i]).integer(20, 5).message(6, subgraph(graphs[i])));
    return message;
  }

  Message subgraph(const OrtGraph* graph) {
    Message message;
    for (const OrtNode* node : nodes_of(graph)) message.message(1, describe_node(node));
    for (const OrtValueInfo* value :
         list(ort->Graph_GetNumInitializers, ort->Graph_GetInitializers, graph)) {
      if (!get(ort->ValueInfo_IsFromOuterScope, value)) message.message(5, initializer(value));
    }
    for (const OrtValueInfo* input : list(ort->Graph_GetNumInputs, ort->Graph_GetInputs, graph)) {
      if (get(ort->ValueInfo_IsRequiredGraphInput, input))
        message.message(11, describe(input, true));
    }
    for (const OrtValueInfo* output : list(ort->Graph_GetNumOutputs, ort->Graph_GetOutputs, graph))
      message.message(12, describe(output, true));
    return message;
  }
};
// NOLINTEND(misc-no-recursion)

struct Weights {
  const Values& values;
  std::filesystem::path model;  // empty if it was not loaded from a file
  std::filesystem::path opened;
  std::ifstream file;
};

int copy_weight(void* context, const char* location, uint64_t /*offset*/, void* data,
                uint64_t size) try {
  auto& [values, model, opened, file] = *static_cast<Weights*>(context);
  const OrtValueInfo* weight = values.at(std::stoul(location));
  const auto external = place_in_file(weight);
  // With this, ONNX Runtime checks the location and maps it.
  const std::string_view bytes = data_of(get(ort->ValueInfo_GetInitializerValue, weight));
  if (bytes.size() != size) return 1;
  if (!external || model.empty()) {
    std::memcpy(data, bytes.data(), size);
    return 0;
  }
  // Pages that were read through that mapping would stay resident beside all of the copies.
  const auto path = model.parent_path() / ort->ExternalInitializerInfo_GetFilePath(external.get());
  if (std::exchange(opened, path) != path) file = std::ifstream(path, std::ios::binary);
  file.seekg(ort->ExternalInitializerInfo_GetFileOffset(external.get()));
  return file.read(static_cast<char*>(data), static_cast<std::streamsize>(size)) ? 0 : 1;
} catch (const std::exception&) {
  return 1;
}

int skip_weight(void* /*context*/, const char* /*location*/, uint64_t /*offset*/, void* /*data*/,
                uint64_t /*size*/) {
  return 0;
}

}  // namespace

Graph load(const Part& part, const Names& enforced, bool with_weights) {
  Writer writer;
  const std::string bytes = writer.model(part, enforced).bytes;
  Weights weights{writer.weights, get(ort->Graph_GetModelPath, part.graph)};
  infiniopGraph_t graph = nullptr;
  check(infiniopLoadOnnxBytesWithReader(&graph, bytes.data(), bytes.size(),
                                        INFINIOP_MACHINE_MEMORY_LIMIT,
                                        with_weights ? copy_weight : skip_weight, &weights));
  return {graph, infiniopDestroyGraph};
}

Nodes nodes_of(const OrtGraph* graph) {
  Nodes nodes = list(ort->Graph_GetNumNodes, ort->Graph_GetNodes, graph);
  std::ranges::sort(nodes, {}, [](const OrtNode* node) { return get(ort->Node_GetId, node); });
  return nodes;
}

bool can_cross(const OrtValueInfo* value) {
  const TensorInfo info = tensor_info_of(value);
  return info != nullptr &&
         get(ort->GetTensorElementType, info) <= ONNX_TENSOR_ELEMENT_DATA_TYPE_FLOAT8E5M2FNUZ;
}

}  // namespace provider
