// Values and the nodes that compute them. A node comes after those that it reads, so there is no
// cycle.
#pragma once

#include "lower/operator.h"

namespace tilework::graph {

using ValueId = size_t;
using Bytes = std::shared_ptr<const std::byte>;

class Guards;
class Procedure;
class Weight;
struct Graph;

// Only dynamic nodes read and write values that are not tensors. Such a value has the type of its
// tensors, and no shape.
enum class Kind : uint8_t { kTensor, kSequence, kOptionalTensor, kOptionalSequence };

inline bool is_sequence(Kind kind) {
  return kind == Kind::kSequence || kind == Kind::kOptionalSequence;
}
inline bool is_optional(Kind kind) {
  return kind == Kind::kOptionalTensor || kind == Kind::kOptionalSequence;
}

// "a sequence"
void append(std::string& out, Kind kind);

struct Value {
  DataType type{};
  Inferred shape;
  Bytes data;                      // of a constant, contiguous
  std::shared_ptr<Weight> weight;  // in a session, what some constants have in the place of data

  // In a schedule: the value of the segment whose shape this one has on every run, and whether each
  // run's tape also has its data.
  std::optional<ValueId> origin;
  bool from_tape = false;

  Kind kind = Kind::kTensor;

  bool is_stored() const { return data || weight; }
  bool known() const { return shape && is_known(*shape); }
  Tensor tensor() const { return Tensor::make("the result", type, shape.value()); }
  int64_t bytes() const { return saturating_product({product_of(shape.value()), size_of(type)}); }
};

using Values = std::span<const Value* const>;  // null for an omitted input

// "f32[?, 3]"
void append(std::string& out, const Value& value);

struct Node {
  const Operator* op;
  std::string name;
  std::vector<std::optional<ValueId>> inputs;
  std::vector<ValueId> outputs;
  AttributeMap attributes;

  // In a branch of a conditional: a bool, read by value. If it is false, the node does not run, and
  // its outputs are empty. Until it is known, nothing but their types is.
  std::optional<ValueId> guard;

  // A loop has a body. A session gives each dynamic node a procedure, which takes the body over.
  std::shared_ptr<const Graph> body;
  std::shared_ptr<Procedure> procedure;

  bool is(std::string_view operator_name) const { return op->name() == operator_name; }
  const Port& port(size_t input) const { return op->prototype->input(input); }
};

// Gives the outputs of a node that runs their shapes, as far as they are known. They have their
// types, and the inputs' have been checked.
void infer_shapes(const Node& node, Values inputs, std::span<Value> outputs);

struct Terminal {
  std::string name;
  ValueId value;

  // Of an output that is an input with more positions along one axis, in the same memory. That has
  // room for cache_capacity() of the output's.
  struct Extension {
    std::string input;
    int axis;
  };
  std::optional<Extension> extends;

  // Of an output of a loop's body: the shape that a model gives it, for a stack of no turns.
  Inferred declared;
};

struct Graph {
  std::vector<Value> values;
  std::vector<Node> nodes;
  std::vector<Terminal> inputs, outputs;
  bool feeds_segment = false;  // its outputs go to no caller, and so need not be contiguous
  Guards* guards = nullptr;    // while a schedule is being optimised

  ValueId add(Value value);
  ValueId add_constant(const Tensor& tensor, const void* data);

  std::vector<const Value*> inputs_of(const Node& node) const;

  // Checks the node's inputs, and gives the type and shape of each output as far as they are known.
  // A dynamic node's are those that it was added with.
  std::vector<Value> infer(const Node& node) const;

  // Whether it has a dynamic node, or an input that is not a tensor.
  bool is_dynamic() const;
};

inline std::string quoted_name(std::string_view name) { return quoted(name, 160); }

// The prefix of a message about a node. Only a direct call's has no name.
inline std::string origin_of(std::string_view name, std::string_view op) {
  return name.empty() ? text(op, ": ") : text("node ", quoted_name(name), " (", op, "): ");
}

// Runs `body`, and gives the message of any failure that prefix.
template <class Body>
decltype(auto) at_node(std::string_view name, std::string_view op, const Body& body) {
  try {
    return body();
  } catch (const Error& error) {
    throw Error(origin_of(name, op), error);
  }
}

// Who writes and who reads each value.
struct Uses {
  explicit Uses(const Graph& graph);

  std::vector<std::optional<size_t>> producer;
  std::vector<int64_t> readers;  // an output of the graph counts as one
};

}  // namespace tilework::graph
