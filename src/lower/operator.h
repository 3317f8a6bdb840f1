// An operator as a graph sees it: its prototype and attributes, its rule for shapes that may be
// partly unknown, and the steps that it becomes once they are known.
#pragma once

#include <functional>
#include <memory>

#include "core/attributes.h"
#include "core/epilogue.h"
#include "core/error.h"
#include "core/plan.h"
#include "core/prototype.h"
#include "core/shapes.h"
#include "lower/layout.h"
#include "lower/lowering.h"

namespace tilework {

// The most elements of an input that is read by value, and the most outputs of a node.
inline constexpr int64_t kLongestList = 4096;

using Inferred = std::optional<Shape>;  // nothing if even the rank is unknown

struct Arguments {
  const Prototype& prototype;
  const AttributeMap& attributes;
  Inputs inputs;  // one for each port, and more for a variadic one

  const Operand& operator[](size_t port) const { return *inputs[port]; }
  const Shape& shape(size_t port) const { return inputs[port]->tensor.shape; }
  int rank(size_t port) const { return inputs[port]->tensor.rank(); }
  const Operand* optional(size_t port) const { return inputs[port] ? &*inputs[port] : nullptr; }
  const Operand& single(size_t port) const;      // which must have one element
  int axis(std::string_view owner = "x") const;  // that attribute, as an axis of the first input
  int64_t length(size_t port) const { return product_of(shape(port)); }  // may be kUnknown
  bool known() const;  // every size of every input
  Tensors tensors() const;
};

using Shapes = std::vector<Inferred>;  // one for each output
using Types = std::vector<DataType>;

// What the prototype states: each output has the type of an input, or the only one allowed.
Types prototype_types(const Arguments& arguments);

struct Operator {
  const Prototype* prototype;
  std::span<const AttributePort> attributes;

  // Also settles how many outputs there are. An input of unknown rank is seen with rank 0.
  Types (*infer_types)(const Arguments&) = prototype_types;

  // Each input's rank is known, and so are the values of the ports that are read by value.
  Shapes (*infer_shapes)(const Arguments&);

  // As much of every output's shape as can be told without those values, such as its rank.
  Inferred (*outline)(const Arguments&) = nullptr;

  // Never called if every output is empty. Null if there are always views, or if it is `measured`.
  void (*lower)(const Arguments&, Lowering&) = nullptr;

  // The outputs as views of an input, or none if its strides forbid that.
  std::vector<Operand> (*views)(const Arguments&, const Shapes&) = nullptr;

  // Where the outputs' sizes depend on the inputs' data, the node runs as two. `measure` takes its
  // inputs, and `write` takes the outputs of `measure`, the sizes among them by value.
  struct {
    const Operator *measure = nullptr, *write = nullptr;
  } measured;

  // Given a bit for each port that has a constant, tells those whose values `lower` wants. Only
  // they and the ports read by value have Operand::constant, so that equal layers can share their
  // steps.
  uint32_t (*reads_constants)(uint32_t ports) = nullptr;

  // If an epilogue can do the node's work.
  Activation (*as_activation)(const AttributeMap&) = nullptr;

  Prefers layout = Prefers::kInputsLayout;
  bool infers_without_values = false;  // infer_shapes is its own outline
  bool writes_slices = false;          // its one output may be part of a larger tensor, at no cost
  bool is_elementwise = false;  // with inputs of one element, the same function of every element
  bool commutative = false;
  bool is_dynamic = false;  // it has no plan: see graph/control/procedure.h
  bool on_cuda = false;     // every step that it is lowered to has a CUDA plan

  std::string_view name() const { return prototype->name; }
  bool has_attribute(std::string_view attribute) const {
    return std::ranges::count(attributes, attribute, &AttributePort::name) > 0;
  }
};

// In the registry's order.
std::vector<const Operator*> all_operators();
size_t count_operators() noexcept;
const Operator& find_operator(std::string_view name);

// Those that are not set have their defaults.
AttributeMap attributes_of(const Operator& op, const Settings& settings);

// For infer_shapes, where every output has the shape that Rule gives.
template <Inferred (*Rule)(const Arguments&)>
Shapes one_shape(const Arguments& arguments) {
  Shapes shapes(arguments.prototype.outputs.size(), Rule(arguments));
  return shapes;
}

// Shape rules that several operators share.
Inferred first_shape(const Arguments& arguments);
Inferred broadcast_shape(const Arguments& arguments);

// Outlines that several operators share.
Inferred first_rank(const Arguments& arguments);
Inferred of_rank(int64_t rank);  // nothing if it is negative, as kUnknown is

inline uint32_t all_constants(uint32_t ports) { return ports; }

// Checks on shapes whose sizes may be unknown. An omitted input passes.
void require_broadcast(std::string_view name, const Shape& shape, const Shape& to);
void require_input_shape(const Arguments& arguments, size_t port, const Shape& expected);

// An input of sizes or axes.
constexpr Port list_port(std::string_view name, bool optional = false) {
  return {.name = name, .types = kIndexTypes, .optional = optional, .by_value = true};
}

// The output of most operators.
inline constexpr std::array kLikeFirstInput{
    Port{.name = "y", .types = kAllTypes, .same_type_as = 0}};

}  // namespace tilework
