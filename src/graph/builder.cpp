#include "graph/builder.h"

#include "core/scalar.h"
#include "graph/constants.h"

namespace tilework::graph {
namespace {

// Adds both the name and the terminal, or neither.
void claim(std::set<std::string, std::less<>>& names, std::vector<Terminal>& terminals,
           std::string_view name, ValueId value, std::string_view kind) {
  require(!names.contains(name), Status::kBadParam, "there is already an ", kind, " named ",
          quoted_name(name));
  terminals.push_back({std::string(name), value});
  try {
    names.emplace(name);
  } catch (...) {
    terminals.pop_back();
    throw;
  }
}

template <class Number>
uint64_t literal_bits(const Port& port, DataType type, Number number) {
  const BitFields fields(type);
  if (fields.is_float()) return to_bits(type, static_cast<double>(number));
  require(std::is_integral_v<Number>, Status::kBadType, port.name, " has the number ", number,
          "; expected integers, as its type is ", type);
  const auto whole = static_cast<int64_t>(number);
  require(whole >= fields.rank(fields.lowest()) && whole <= fields.rank(fields.highest()),
          Status::kBadParam, port.name, " has the number ", whole, "; expected one that fits ",
          type);
  return static_cast<uint64_t>(whole);
}

}  // namespace

const Value& Builder::value(ValueId id) const {
  require(id < graph_.values.size(), Status::kBadParam, "there is no value ", id, " in this graph");
  return graph_.values[id];
}

ValueId Builder::add_input(std::string_view name, DataType type, Inferred shape, Kind kind) {
  if (kind != Kind::kTensor) shape.reset();
  if (shape) {
    const std::string input = text("input ", quoted_name(name));
    require(shape->empty() || std::ranges::min(*shape) >= kUnknown, Status::kBadShape, input,
            " has shape ", *shape, "; expected sizes of at least 0, or -1 for any");
    Tensor::make(input, type, *shape);
  }
  const ValueId id = graph_.add({.type = type, .shape = std::move(shape), .kind = kind});
  try {
    claim(input_names_, graph_.inputs, name, id, "input");
  } catch (...) {
    graph_.values.pop_back();
    throw;
  }
  return id;
}

ValueId Builder::add_borrowed_constant(const Tensor& tensor, const void* data) {
  std::vector<int> order = first_axes(tensor.rank());  // in memory, the outermost first
  if (tensor != Tensor::make("the constant", tensor.type, tensor.shape))
    std::ranges::sort(order, std::greater(), [&](int axis) { return tensor.strides[axis]; });
  const Tensor stored = Operand{tensor}.permuted(order).tensor;
  if (tensor.elements() == 0 || stored != Tensor::make("the constant", stored.type, stored.shape))
    return add_constant(tensor, data);

  const ValueId id = graph_.add({stored.type, stored.shape, borrow(data)});
  if (std::ranges::is_sorted(order)) return id;
  try {
    Shape perm(order.size());
    for (int i = 0; i < tensor.rank(); ++i) perm[order[i]] = i;
    const std::array<Argument, 2> arguments{{{"x", std::vector{id}}, {"perm", Attribute(perm)}}};
    return add_node(find_operator("Transpose"), "", arguments).outputs[0];
  } catch (...) {
    graph_.values.pop_back();
    throw;
  }
}

void Builder::add_output(std::string_view name, ValueId id) {
  value(id);
  claim(output_names_, graph_.outputs, name, id, "output");
}

// It takes the type of the port that it must match, or else the plainest that the port allows.
ValueId Builder::literal(const Node& node, const Port& port, const Attribute& given) {
  const bool whole = std::holds_alternative<int64_t>(given) || std::holds_alternative<Shape>(given);
  DataType type = whole && port.types.contains(DataType::kI64) ? DataType::kI64 : DataType::kF32;
  const auto leader = [&](const Port& of) {
    return of.same_type_as >= 0 ? &node.port(of.same_type_as) : &of;
  };
  for (size_t i = 0; i < node.inputs.size(); ++i) {
    if (node.inputs[i] && leader(node.port(i)) == leader(port))
      type = graph_.values[*node.inputs[i]].type;
  }
  Shape shape;
  std::vector<uint64_t> words;
  std::visit(
      [&]<class Given>(const Given& numbers) {
        if constexpr (std::is_same_v<Given, std::string>) {
          fail(Status::kBadType, port.name,
               " is a string; expected a value of the graph, or numbers");
        } else if constexpr (std::is_arithmetic_v<Given>) {
          words.push_back(literal_bits(port, type, numbers));
        } else {
          shape = {std::ssize(numbers)};
          for (const auto number : numbers) words.push_back(literal_bits(port, type, number));
        }
      },
      given);
  return graph_.add_constant(
      Tensor::make(port.name, type, shape, Shape(shape.size(), 8 / size_of(type))), words.data());
}

void Builder::bind(Node& node, std::span<const Argument> arguments) {
  const std::span<const Port> ports = node.op->prototype->inputs;
  const std::span<const AttributePort> attributes = node.op->attributes;
  node.inputs.resize(ports.size());
  const auto connect = [&](const Port& port, std::span<const ValueId> ids) {
    const size_t index = &port - ports.data();
    require(!node.inputs[index], Status::kBadParam, port.name, " is given twice");
    require(ids.size() == 1 || port.variadic, Status::kBadParam, port.name, " has ", ids.size(),
            " values; expected one");
    for (const ValueId id : ids) value(id);
    if (ids.size() > 1) node.inputs.resize(index + ids.size());
    std::ranges::copy(ids, &node.inputs[index]);
  };
  // Numbers come last, since they may take the type of any value.
  for (const bool numbers : {false, true}) {
    for (const Argument& argument : arguments) {
      const auto* ids = std::get_if<std::vector<ValueId>>(&argument.given);
      if (numbers != (ids == nullptr)) continue;
      if (const auto port = std::ranges::find(ports, argument.name, &Port::name);
          port != ports.end()) {
        connect(*port, numbers
                           ? std::vector{literal(node, *port, std::get<Attribute>(argument.given))}
                           : *ids);
        continue;
      }
      const auto attribute = std::ranges::find(attributes, argument.name, &AttributePort::name);
      if (attribute == attributes.end()) {
        std::vector<std::string_view> names;
        for (const Port& port : ports) names.push_back(port.name);
        for (const AttributePort& port : attributes) names.push_back(port.name);
        fail(Status::kBadParam, "there is no input or attribute ", quoted(argument.name),
             "; expected ", listed(names, std::identity()));
      }
      require(numbers, Status::kBadType, attribute->name,
              " is a value of the graph; expected an attribute");
      node.attributes.set(*attribute, std::get<Attribute>(argument.given));
    }
  }
  node.attributes.complete(attributes);
}

const Node& Builder::add_node(const Operator& op, std::string_view name,
                              std::span<const Argument> arguments, size_t room) {
  return add({&op, name.empty() ? text(op.name(), "_", graph_.nodes.size()) : std::string(name)},
             arguments, room);
}

const Node& Builder::add_dynamic_node(Node node, std::vector<Value> outputs) {
  node.guard = guard;
  for (Value& output : outputs) {
    if (guard) output.shape.reset();
    node.outputs.push_back(graph_.add(std::move(output)));
  }
  return graph_.nodes.emplace_back(std::move(node));
}

void Builder::add_only_node(const Operator& op, std::span<const Argument> arguments) {
  const std::vector<ValueId>& outputs = add({&op}, arguments, kLongestList).outputs;
  for (size_t i = 0; i < outputs.size(); ++i)
    graph_.outputs.push_back({std::string(op.prototype->output(i).name), outputs[i]});
}

const Node& Builder::add(Node node, std::span<const Argument> arguments, size_t room) {
  const size_t before = graph_.values.size();
  node.guard = guard;
  try {
    at_node(node.name, node.op->name(), [&] {
      bind(node, arguments);
      for (Value& output : graph_.infer(node))
        node.outputs.push_back(graph_.add(std::move(output)));
      require(node.outputs.size() <= room, Status::kBadParam, "output_count is ", room,
              "; expected room for ", node.outputs.size(), " outputs");
    });
    return graph_.nodes.emplace_back(std::move(node));
  } catch (...) {
    graph_.values.resize(before);
    throw;
  }
}

}  // namespace tilework::graph
