#include "graph/graph.h"

#include "core/workspace.h"
#include "cpu/map.h"

namespace tilework::graph {

void append(std::string& out, Kind kind) {
  constexpr std::array kNames{"a tensor", "a sequence", "an optional tensor",
                              "an optional sequence"};
  out += kNames[static_cast<size_t>(kind)];
}

void append(std::string& out, const Value& value) {
  if (value.kind != Kind::kTensor) {
    out += text(value.kind, " of ", value.type);
    return;
  }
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

std::vector<const Value*> Graph::inputs_of(const Node& node) const {
  std::vector<const Value*> found;
  found.reserve(node.inputs.size());
  for (const auto& input : node.inputs) found.push_back(input ? &values[*input] : nullptr);
  return found;
}

namespace {

Arguments arguments_of(const Node& node, Values inputs) {
  Arguments arguments{*node.op->prototype, node.attributes, {}};
  arguments.inputs.reserve(inputs.size());
  for (const Value* value : inputs) {
    auto& operand = arguments.inputs.emplace_back();
    if (value == nullptr) continue;
    operand = {
        value->known() ? value->tensor() : Tensor{value->type, value->shape.value_or(Shape())},
        value->data.get()};
  }
  return arguments;
}

void infer_shapes(const Node& node, Values inputs, const Arguments& arguments,
                  std::span<Value> outputs) {
  bool has_ranks = true, has_values = true;
  for (size_t i = 0; i < inputs.size(); ++i) {
    if (inputs[i] == nullptr) continue;
    const Value& value = *inputs[i];
    const Port& port = node.port(i);
    has_ranks &= value.shape.has_value();
    has_values &= value.data || !port.by_value || node.op->infers_without_values;
    if (port.by_value && value.known()) {
      require(value.shape->size() <= 1 && product_of(*value.shape) <= kLongestList,
              Status::kBadShape, port.name, " has shape ", *value.shape,
              "; expected a list of at most ", kLongestList);
    }
  }
  if (!has_ranks || (!has_values && node.op->outline == nullptr)) return;
  Shapes shapes = has_values ? node.op->infer_shapes(arguments)
                             : Shapes(outputs.size(), node.op->outline(arguments));
  for (size_t i = 0; i < outputs.size(); ++i) {
    if (shapes[i])  // checks the limits
      Tensor::make(arguments.prototype.output(i).name, outputs[i].type, *shapes[i]);
    outputs[i].shape = std::move(shapes[i]);
  }
}

}  // namespace

void infer_shapes(const Node& node, Values inputs, std::span<Value> outputs) {
  infer_shapes(node, inputs, arguments_of(node, inputs), outputs);
}

std::vector<Value> Graph::infer(const Node& node) const {
  std::vector<Value> results;
  if (node.op->is_dynamic) {
    for (const ValueId id : node.outputs) results.push_back(values[id]);
    return results;
  }
  for (size_t i = 0; i < node.inputs.size(); ++i) {
    const std::optional<ValueId>& id = node.inputs[i];
    require(id || node.port(i).optional, Status::kBadParam, "the input ", node.port(i).name,
            " is missing");
    if (id && values[*id].kind != Kind::kTensor)
      fail(Status::kBadParam, node.port(i).name, " is ", values[*id], "; expected a tensor");
  }
  const std::vector<const Value*> given = inputs_of(node);
  const Arguments arguments = arguments_of(node, given);
  check_inputs(arguments.prototype, arguments.tensors());
  for (const DataType type : node.op->infer_types(arguments)) results.push_back({type});
  if (!node.guard) infer_shapes(node, given, arguments, results);
  return results;
}

bool Graph::is_dynamic() const {
  return std::ranges::any_of(nodes, [](const Node& node) { return node.op->is_dynamic; }) ||
         std::ranges::any_of(inputs, [&](const Terminal& input) {
           return values[input.value].kind != Kind::kTensor;
         });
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

}  // namespace tilework::graph
