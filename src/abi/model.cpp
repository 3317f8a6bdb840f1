// Loads ONNX models, and tells what they say of themselves.
#include "abi/arguments.h"
#include "abi/graph.h"
#include "abi/options.h"
#include "graph/needed_groups.h"
#include "onnx/converter.h"
#include "tilework/onnx.h"

using namespace tilework;
using abi::c_string, abi::item_at, abi::non_null;

namespace {

thread_local std::string listed_parts;

void load(infiniopGraph_t& result, const onnx::Source& source, uint64_t memory_limit,
          const char* const* fed, uint64_t fed_count) {
  require(fed != nullptr || fed_count == 0, Status::kBadParam, "fed is null");
  std::set<std::string_view> names;
  for (const char* name : std::span(fed, fed_count))
    names.insert(abi::read_text(name, "a fed name"));
  auto graph = std::make_unique<infiniopGraph>();
  graph->model = onnx::import_model(source, names, abi::read_memory_limit(memory_limit), *graph);
  result = graph.release();
}

const char* name_at(const std::vector<std::string>& names, uint64_t index) {
  return index < names.size() ? names[index].c_str() : nullptr;
}

int32_t narrow_type_at(const std::vector<onnx::Declaration>& declarations, uint64_t index) {
  return index < declarations.size() ? static_cast<int32_t>(declarations[index].narrow_type) : 0;
}

}  // namespace

infiniopStatus_t infiniopLoadOnnxFile(infiniopGraph_t* graph, const char* path,
                                      uint64_t memory_limit) {
  return infiniopLoadOnnxFileWithInputs(graph, path, memory_limit, nullptr, 0);
}

infiniopStatus_t infiniopLoadOnnxBytes(infiniopGraph_t* graph, const void* bytes, uint64_t size,
                                       uint64_t memory_limit) {
  return infiniopLoadOnnxBytesWithInputs(graph, bytes, size, memory_limit, nullptr, 0);
}

infiniopStatus_t infiniopLoadOnnxFileWithInputs(infiniopGraph_t* graph, const char* path,
                                                uint64_t memory_limit, const char* const* fed,
                                                uint64_t fed_count) {
  return abi::guard("ONNX", [&] {
    auto& result = abi::receiver(graph, "graph");
    load(result, onnx::Source(os::path_of(abi::read_text(path, "path"))), memory_limit, fed,
         fed_count);
  });
}

infiniopStatus_t infiniopLoadOnnxBytesWithInputs(infiniopGraph_t* graph, const void* bytes,
                                                 uint64_t size, uint64_t memory_limit,
                                                 const char* const* fed, uint64_t fed_count) {
  return abi::guard("ONNX", [&] {
    auto& result = abi::receiver(graph, "graph");
    require(bytes != nullptr || size == 0, Status::kBadParam, "bytes is null");
    load(result, onnx::Source(std::string_view(static_cast<const char*>(bytes), size)),
         memory_limit, fed, fed_count);
  });
}

infiniopStatus_t infiniopLoadOnnxBytesWithReader(infiniopGraph_t* graph, const void* bytes,
                                                 uint64_t size, uint64_t memory_limit,
                                                 infiniopReadExternal_t read, void* context) {
  return abi::guard("ONNX", [&] {
    auto& result = abi::receiver(graph, "graph");
    require(bytes != nullptr || size == 0, Status::kBadParam, "bytes is null");
    non_null(read, "read");
    onnx::Source source(std::string_view(static_cast<const char*>(bytes), size));
    source.reader = [&](const std::string& location, int64_t offset, std::span<std::byte> to) {
      return read(context, location.c_str(), offset, to.data(), to.size()) == 0;
    };
    load(result, source, memory_limit, nullptr, 0);
  });
}

infiniopStatus_t infiniopGetModelInfo(infiniopGraph_t graph, infiniopModelInfo_t* info) {
  return abi::guard("Graph", [&] {
    const onnx::Description& model = non_null(graph, "graph").model;
    non_null(info, "info") = {model.producer.c_str(),   model.domain.c_str(),
                              model.text.c_str(),       model.graph_name.c_str(),
                              model.graph_text.c_str(), model.version,
                              model.metadata.size()};
  });
}

infiniopStatus_t infiniopGetModelMetadata(infiniopGraph_t graph, uint64_t index, const char** key,
                                          const char** value, uint64_t* value_size) {
  return abi::guard("Graph", [&] {
    const auto& entry = item_at(non_null(graph, "graph").model.metadata, index);
    std::tie(non_null(key, "key"), non_null(value, "value"), non_null(value_size, "value_size")) =
        std::tuple(entry.first.c_str(), entry.second.c_str(), entry.second.size());
  });
}

infiniopStatus_t infiniopGetModelInputNarrowType(infiniopGraph_t graph, uint64_t index,
                                                 int32_t* type) {
  return abi::guard("Graph", [&] {
    non_null(type, "type") = narrow_type_at(non_null(graph, "graph").model.inputs, index);
  });
}

infiniopStatus_t infiniopGetModelOutputNarrowType(infiniopGraph_t graph, uint64_t index,
                                                  int32_t* type) {
  return abi::guard("Graph", [&] {
    non_null(type, "type") = narrow_type_at(non_null(graph, "graph").model.outputs, index);
  });
}

int infiniopGetOnnxOperator(uint64_t index, infiniopOnnxOperator_t* op) {
  for (const onnx::Family* family : onnx::families()) {
    if (index < family->converters.size() && op != nullptr) {
      *op = {c_string(family->domain), c_string(family->converters[index].op),
             c_string(family->name)};
      return 1;
    }
    index -= family->converters.size();
  }
  return 0;
}

infiniopStatus_t infiniopGetModelDefaultedInput(infiniopGraph_t graph, uint64_t index,
                                                const char** name) {
  return abi::guard("Graph", [&] {
    non_null(name, "name") = name_at(non_null(graph, "graph").model.defaulted, index);
  });
}

infiniopStatus_t infiniopGetModelListedOutput(infiniopGraph_t graph, uint64_t index,
                                              const char** name) {
  return abi::guard("Graph", [&] {
    non_null(name, "name") = name_at(non_null(graph, "graph").model.listed_outputs, index);
  });
}

infiniopStatus_t infiniopGetGraphParts(infiniopGraph_t graph, const char** parts) {
  return abi::guard("Graph", [&] {
    listed_parts.clear();
    for (const std::string_view group : graph::needed_groups(non_null(graph, "graph").graph()))
      listed_parts += text(group, " ");
    for (const std::string_view op : graph->model.operators) listed_parts += text("onnx.", op, " ");
    if (!listed_parts.empty()) listed_parts.pop_back();
    non_null(parts, "parts") = listed_parts.c_str();
  });
}
