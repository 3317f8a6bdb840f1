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
#include "ops/target.h"

namespace tilework {

// The most elements of an input that is read by value, and the most outputs of a node.
inline constexpr int64_t kLongestList = 4096;

using Inferred = std::optional<Shape>;  // nothing if even the rank is unknown

// A tensor that lies `offset` bytes into a buffer. During shape inference it has no place or
// strides yet, and sizes may be unknown.
struct Operand {
  Tensor tensor;
  const std::byte* constant = nullptr;  // its contiguous values, if they are fixed
  size_t buffer = 0;
  int64_t offset = 0;

  // The values of a constant of rank 0 or 1.
  Shape integers() const;
  std::vector<double> numbers() const;

  // The same memory seen as another tensor, `shift` bytes on.
  Operand viewed(Shape shape, Shape strides, int64_t shift = 0) const;
  Operand broadcast_to(const Shape& shape) const;
};

struct Arguments {
  const Prototype& prototype;
  const AttributeMap& attributes;
  std::vector<std::optional<Operand>> inputs;  // one for each port, and more for a variadic one

  const Operand& operator[](size_t port) const { return *inputs[port]; }
  const Shape& shape(size_t port) const { return inputs[port]->tensor.shape; }
  int rank(size_t port) const { return inputs[port]->tensor.rank(); }
  const Operand* optional(size_t port) const { return inputs[port] ? &*inputs[port] : nullptr; }
  bool known() const;  // every size of every input
  Tensors tensors() const;
};

// Where an operator writes its steps.
class Lowering {
 public:
  virtual ~Lowering() = default;

  virtual Operand temporary(const Tensor& tensor) = 0;
  virtual Operand constant(int64_t count, const std::function<int64_t(int64_t)>& value_at) = 0;

  // The operands go in the order of the plan's Call; omitted ones are null.
  virtual void emit(std::unique_ptr<Plan> plan, const std::vector<const Operand*>& inputs,
                    const std::vector<const Operand*>& outputs) = 0;

  void copy(const Operand& from, const Operand& to);
  const Operand& output(size_t index) const { return outputs[index]; }
  Tensors output_tensors() const;

  Target target;
  std::vector<Operand> outputs;
};

enum class Prefers : uint8_t {
  kContiguous,
  kChannelsLast,
  kInputsLayout,  // channels-last if an input of the output's rank is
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

  // Never called if every output is empty. Null if there are always views, or if it is `measured`.
  void (*lower)(const Arguments&, Lowering&) = nullptr;

  // The outputs as views of the first input, or none if its strides forbid that.
  std::vector<Operand> (*views)(const Arguments&, const Shapes&) = nullptr;

  // Where the outputs' sizes depend on the inputs' data, the node runs as two. `measure` takes its
  // inputs, and `write` takes the outputs of `measure`, the sizes among them by value.
  struct {
    const Operator *measure = nullptr, *write = nullptr;
  } measured;

  // If an epilogue can do the node's work.
  Activation (*as_activation)(const AttributeMap&) = nullptr;

  Prefers layout = Prefers::kInputsLayout;
  bool commutative = false;
  bool on_cuda = false;  // every step that it is lowered to has a CUDA plan

  std::string_view name() const { return prototype->name; }
  bool has_attribute(std::string_view attribute) const {
    return std::ranges::count(attributes, attribute, &AttributePort::name) > 0;
  }
};

// In the registry's order.
std::vector<const Operator*> all_operators();
size_t count_operators() noexcept;
const Operator& find_operator(std::string_view name);

// For infer_shapes, where every output has the shape that Rule gives.
template <Inferred (*Rule)(const Arguments&)>
Shapes one_shape(const Arguments& arguments) {
  Shapes shapes(arguments.prototype.outputs.size(), Rule(arguments));
  return shapes;
}

// Shape rules that several operators share.
Inferred first_shape(const Arguments& arguments);
Inferred broadcast_shape(const Arguments& arguments);

// A tensor without gaps whose axes lie in memory in the order of `like`'s, which has that rank.
Tensor dense_like(const Tensor& like, const Shape& shape);

}  // namespace tilework
