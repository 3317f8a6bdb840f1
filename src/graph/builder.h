// Builds a graph by name. A call that fails leaves it as it was.
#pragma once

#include <set>

#include "graph/graph.h"

namespace tilework::graph {

// For an input port, numbers stand for a constant.
struct Argument {
  std::string_view name;
  std::variant<std::vector<ValueId>, Attribute> given;
};

class Builder {
 public:
  const Graph& graph() const { return graph_; }
  const Value& value(ValueId id) const;

  ValueId add_input(std::string_view name, DataType type, Inferred shape,
                    Kind kind = Kind::kTensor);
  ValueId add_constant(const Tensor& tensor, const void* data) {
    return graph_.add_constant(tensor, data);
  }
  ValueId add_constant(Value value) { return graph_.add(std::move(value)); }  // shares its data

  // Refers to `data` if its elements have no gaps, in whatever order of axes; else copies it.
  ValueId add_borrowed_constant(const Tensor& tensor, const void* data);

  void add_output(std::string_view name, ValueId id);

  // An empty name is made up. A node with more outputs than `room` is refused.
  const Node& add_node(const Operator& op, std::string_view name,
                       std::span<const Argument> arguments, size_t room = kLongestList);

  // For a node of graph/control/operators.h, whose inputs the caller has checked.
  const Node& add_dynamic_node(Node node, std::vector<Value> outputs);

  // The guard of the nodes that are added from now on.
  std::optional<ValueId> guard;

  // For a direct call: the node has no name, and its outputs are the graph's.
  void add_only_node(const Operator& op, std::span<const Argument> arguments);

 private:
  const Node& add(Node node, std::span<const Argument> arguments, size_t room);
  void bind(Node& node, std::span<const Argument> arguments);
  ValueId literal(const Node& node, const Port& port, const Attribute& given);

  Graph graph_;
  std::set<std::string, std::less<>> input_names_, output_names_;
};

}  // namespace tilework::graph
