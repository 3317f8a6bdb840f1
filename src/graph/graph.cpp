#include "graph/graph.h"

#include "core/workspace.h"
#include "cpu/map.h"

namespace tilework::graph {

void append(std::string& out, const Value& value) {
  out += text(value.type, value.shape ? "[" : "[...");
  for (size_t i = 0; value.shape && i < value.shape->size(); ++i) {
    const int64_t size = (*value.shape)[i];
    out += text(i > 0 ? ", " : "", size == kUnknown ? "?" : text(size));
  }
  out += ']';
}

ValueId Graph::add(Value value) {
  values.push_back(std::move(value));
  return values.size() - 1;
}

ValueId Graph::add_constant(const Tensor& tensor, const void* data) {
  Value value{tensor.type, tensor.shape};
  const auto copy = allocate_lines(value.bytes());
  const cpu::Machine baseline{.l3_bytes = kSizeLimit};
  if (tensor.elements() > 0)
    cpu::plan_copy(value.tensor(), tensor, baseline)->run({{data}, {copy.get()}});
  value.data = copy;
  return add(std::move(value));
}

std::vector<Value> Graph::infer(const Node& node) const {
  const Prototype& prototype = *node.op->prototype;
  Arguments arguments{prototype, node.attributes, {}};
  arguments.inputs.reserve(node.inputs.size());
  bool inferable = !node.guard;
  for (size_t i = 0; i < node.inputs.size(); ++i) {
    auto& operand = arguments.inputs.emplace_back();
    const Port& port = node.port(i);
    require(node.inputs[i] || port.optional, Status::kBadParam, "the input ", port.name,
            " is missing");
    if (!node.inputs[i]) continue;
    const Value& value = values[*node.inputs[i]];
    operand = {value.known() ? value.tensor() : Tensor{value.type, value.shape.value_or(Shape())},
               value.data.get()};
    inferable &= value.shape && (value.data || !port.by_value);
    if (port.by_value && value.known() && !node.guard) {
      require(value.shape->size() <= 1 && operand->tensor.elements() <= kLongestList,
              Status::kBadShape, port.name, " has shape ", *value.shape,
              "; expected a list of at most ", kLongestList);
    }
  }
  check_inputs(prototype, arguments.tensors());
  const Types types = node.op->infer_types(arguments);
  Shapes shapes = inferable ? node.op->infer_shapes(arguments) : Shapes(types.size());

  std::vector<Value> results;
  for (size_t i = 0; i < types.size(); ++i) {
    if (shapes[i])
      Tensor::make(prototype.output(i).name, types[i], *shapes[i]);  // checks the limits
    results.push_back({types[i], std::move(shapes[i])});
  }
  return results;
}

Uses::Uses(const Graph& graph) : producer(graph.values.size()), readers(graph.values.size()) {
  for (size_t i = 0; i < graph.nodes.size(); ++i) {
    for (const auto& input : graph.nodes[i].inputs) {
      if (input) ++readers[*input];
    }
    if (const auto& guard = graph.nodes[i].guard) ++readers[*guard];
    for (const ValueId output : graph.nodes[i].outputs) producer[output] = i;
  }
  for (const Terminal& output : graph.outputs) ++readers[output.value];
}

void Budget::check(int64_t bytes) const {
  require(bytes <= limit_ - spent_, Status::kNoMemory, "the tensors need at least ", spent_ + bytes,
          " bytes; expected at most the session's memory limit of ", limit_);
}

}  // namespace tilework::graph
