// Where an operator writes its steps: plans of its own, or other operators by name.
#pragma once

#include <functional>

#include "core/attributes.h"
#include "core/budget.h"
#include "core/prototype.h"
#include "lower/operand.h"
#include "lower/recipe.h"
#include "lower/target.h"

namespace tilework {

using Inputs = std::vector<std::optional<Operand>>;

struct Setting {
  std::string_view name;
  Attribute value;
};
using Settings = std::vector<Setting>;

class Lowering {
 public:
  // The operands' buffers are numbered from 0 to `buffers` - 1. Tables and temporaries that would
  // exceed the budget are refused before they are made.
  Lowering(const Target& device, size_t buffers, Budget budget = Budget())
      : target(device), recipe_{buffers}, budget_(budget) {}

  Recipe finish() { return std::move(recipe_); }

  Operand temporary(const Tensor& tensor);

  // Refuses a plan that would take so much to make, before it is made.
  void check_memory(int64_t bytes) const { budget_.check(bytes); }

  // A contiguous constant, which `fill` writes.
  Operand table(DataType type, const Shape& shape, const std::function<void(std::byte*)>& fill);

  // The operands go in the order of the plan's Call; omitted ones are null.
  void emit(std::unique_ptr<Plan> plan, const std::vector<const Operand*>& reads,
            const std::vector<const Operand*>& writes);

  const Operand& output(size_t index) const { return outputs[index]; }
  Tensors output_tensors() const;

  Operand integers(int64_t count, const std::function<int64_t(int64_t)>& value_at);  // in i64
  Operand list(const Shape& values);
  Operand scalar(DataType type, double value);

  // Lowers an operator of one output, to a view or a temporary, or else into `y`.
  Operand apply(std::string_view op, Inputs inputs, const Settings& settings = {});
  void apply_into(const Operand& y, std::string_view op, Inputs inputs,
                  const Settings& settings = {});

  // Broadcasts `from` and casts it, as needed. Does nothing if it is `to` already.
  void copy(const Operand& from, const Operand& to);

  // These give `x` itself, or a view of it, where that will do, and else a copy.
  Operand laid_as(const Operand& x, const Tensor& layout);
  Operand contiguous(const Operand& x, DataType type);
  Operand cast(const Operand& x, DataType type);
  Operand widened(const Operand& x);  // f16 and bf16 to f32
  Operand reshape(const Operand& x, const Shape& shape);

  // `y` if it has that layout or type, or else a temporary that has, to be copied to `y`.
  Operand destination(const Operand& y, const Tensor& layout);
  Operand destination(const Operand& y, DataType type);

  const Target& target;
  std::vector<Operand> outputs;

 private:
  Operand lower_by_name(std::string_view name, Inputs inputs, const Settings& settings,
                        const Operand* y);
  size_t add_buffer(Recipe::Buffer buffer);

  Recipe recipe_;
  Budget budget_;
  std::vector<std::shared_ptr<std::byte>>
      on_host_;  // a GPU's tables, as Operand::constant has them
};

// The type that steps of several operators compute in, so that the result is rounded only once.
constexpr DataType wide_type(DataType type) {
  return kFloats.contains(type) ? DataType::kF32 : type;
}

}  // namespace tilework
