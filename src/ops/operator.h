// An operator as a graph sees it: its prototype and attributes, its rule for shapes that may be
// partly unknown, and the steps that it becomes once they are known.
#pragma once

#include <functional>
#include <memory>

#include "core/attributes.h"
#include "core/error.h"
#include "core/plan.h"
#include "core/prototype.h"
#include "ops/target.h"

namespace tilework {

inline constexpr int64_t kUnknown = -1;  // a size

using Inferred = std::optional<Shape>;  // nothing if even the rank is unknown

inline bool is_known(const Shape& shape) { return std::ranges::count(shape, kUnknown) == 0; }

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
  virtual void emit(std::unique_ptr<Plan> plan, std::initializer_list<const Operand*> inputs,
                    std::initializer_list<const Operand*> outputs) = 0;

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

struct Operator {
  const Prototype* prototype;
  std::span<const AttributePort> attributes;

  // The shape of every output. Each input's rank is known, and so are the values of the ports that
  // are read by value.
  Inferred (*infer)(const Arguments&);

  // Never called for empty outputs. Null if there is always a view.
  void (*lower)(const Arguments&, Lowering&);

  // If there is one: the output as a view of the first input, unless its strides forbid that.
  std::optional<Operand> (*view)(const Arguments&, const Shape&) = nullptr;

  Prefers layout = Prefers::kInputsLayout;

  // Null where the prototype settles it.
  DataType (*output_type)(const AttributeMap&) = nullptr;

  std::string_view name() const { return prototype->name; }
};

const Operator& find_operator(std::string_view name);

// Shape rules that several operators share.
Inferred first_shape(const Arguments& arguments);
Inferred broadcast_shape(const Arguments& arguments);

// The size that two sizes which must be equal have, or nothing if they differ.
std::optional<int64_t> common_size(int64_t a, int64_t b);

// A tensor without gaps whose axes lie in memory in the order of `like`'s, which has that rank.
Tensor dense_like(const Tensor& like, const Shape& shape);

}  // namespace tilework
