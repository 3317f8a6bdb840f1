// Loads ONNX models, and lists what a graph takes and gives.
#include "abi/arguments.h"
#include "abi/graph.h"
#include "abi/options.h"
#include "onnx/converter.h"
#include "tilework/onnx.h"

using namespace tilework;
using abi::non_null;

namespace {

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

template <class T>
const T& item_at(const std::vector<T>& items, uint64_t index) {
  require(index < items.size(), Status::kBadParam, "index is ", index, "; expected less than ",
          items.size());
  return items[index];
}

const char* name_at(const std::vector<std::string>& names, uint64_t index) {
  return index < names.size() ? names[index].c_str() : nullptr;
}

int32_t narrow_type_at(const std::vector<onnx::Declaration>& declarations, uint64_t index) {
  return index < declarations.size() ? static_cast<int32_t>(declarations[index].narrow_type) : 0;
}

infiniopTerminalInfo_t describe(const infiniopGraph& graph,
                                const std::vector<graph::Terminal>& terminals,
                                const std::vector<onnx::Declaration>& declarations,
                                uint64_t index) {
  const graph::Terminal& terminal = item_at(terminals, index);
  const graph::Value& value = graph.value(terminal.value);
  infiniopTerminalInfo_t info{terminal.name.c_str(), terminal.value, abi::layout_of(value.type),
                              INFINIOP_UNKNOWN};
  std::ranges::fill(info.axis_names, "");
  if (value.shape) info.ndim = std::ranges::copy(*value.shape, info.shape).out - info.shape;
  if (index >= declarations.size()) return info;
  const auto& [declared, axis_names, narrow_type] = declarations[index];
  if (!declared || declared->size() > kMaxRank ||
      (value.shape && !may_be_equal(*value.shape, *declared)))
    return info;
  info.ndim = std::ssize(*declared);
  for (size_t axis = 0; axis < declared->size(); ++axis) {
    info.shape[axis] = std::max(value.shape ? info.shape[axis] : kUnknown, (*declared)[axis]);
    info.axis_names[axis] = axis_names[axis].c_str();
  }
  return info;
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
    load(result, onnx::Source(std::filesystem::path(abi::read_text(path, "path"))), memory_limit,
         fed, fed_count);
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
      *op = {family->domain.data(), family->converters[index].op.data(), family->name.data()};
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

infiniopStatus_t infiniopGetGraphInputCount(infiniopGraph_t graph, uint64_t* count) {
  return abi::guard(
      "Graph", [&] { non_null(count, "count") = non_null(graph, "graph").graph().inputs.size(); });
}

infiniopStatus_t infiniopGetGraphOutputCount(infiniopGraph_t graph, uint64_t* count) {
  return abi::guard(
      "Graph", [&] { non_null(count, "count") = non_null(graph, "graph").graph().outputs.size(); });
}

infiniopStatus_t infiniopGetGraphInput(infiniopGraph_t graph, uint64_t index,
                                       infiniopTerminalInfo_t* info) {
  return abi::guard("Graph", [&] {
    const infiniopGraph& owner = non_null(graph, "graph");
    non_null(info, "info") = describe(owner, owner.graph().inputs, owner.model.inputs, index);
  });
}

infiniopStatus_t infiniopGetGraphOutput(infiniopGraph_t graph, uint64_t index,
                                        infiniopTerminalInfo_t* info) {
  return abi::guard("Graph", [&] {
    const infiniopGraph& owner = non_null(graph, "graph");
    non_null(info, "info") = describe(owner, owner.graph().outputs, owner.model.outputs, index);
  });
}
