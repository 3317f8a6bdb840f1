// Lists what a graph or a session takes and gives.
#include "abi/arguments.h"
#include "abi/graph.h"

using namespace tilework;
using abi::item_at, abi::non_null;

namespace {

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

abi::Terminals::Terminals(const infiniopGraph& graph) {
  const auto own = [&](infiniopTerminalInfo_t info) {
    info.name = names_.emplace(info.name).first->c_str();
    for (const char*& name : info.axis_names) name = names_.emplace(name).first->c_str();
    return info;
  };
  for (size_t i = 0; i < graph.graph().inputs.size(); ++i)
    inputs.push_back(own(describe(graph, graph.graph().inputs, graph.model.inputs, i)));
  for (size_t i = 0; i < graph.graph().outputs.size(); ++i)
    outputs.push_back(own(describe(graph, graph.graph().outputs, graph.model.outputs, i)));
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

infiniopStatus_t infiniopGetSessionInputCount(infiniopSession_t session, uint64_t* count) {
  return abi::guard("Session", [&] {
    non_null(count, "count") = non_null(session, "session").terminals.inputs.size();
  });
}

infiniopStatus_t infiniopGetSessionInput(infiniopSession_t session, uint64_t index,
                                         infiniopTerminalInfo_t* info) {
  return abi::guard("Session", [&] {
    non_null(info, "info") = item_at(non_null(session, "session").terminals.inputs, index);
  });
}

infiniopStatus_t infiniopGetSessionOutputCount(infiniopSession_t session, uint64_t* count) {
  return abi::guard("Session", [&] {
    non_null(count, "count") = non_null(session, "session").terminals.outputs.size();
  });
}

infiniopStatus_t infiniopGetSessionOutput(infiniopSession_t session, uint64_t index,
                                          infiniopTerminalInfo_t* info) {
  return abi::guard("Session", [&] {
    non_null(info, "info") = item_at(non_null(session, "session").terminals.outputs, index);
  });
}
