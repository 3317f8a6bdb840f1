#include "lower/lowering.h"

#include <cstring>
#include <utility>

#include "core/scalar.h"
#include "core/workspace.h"
#include "lower/operator.h"

namespace tilework {
namespace {

int64_t traffic_of(const std::vector<const Operand*>& operands) {
  int64_t bytes = 0;
  for (const Operand* operand : operands) {
    if (operand != nullptr)
      bytes += operand->tensor.without_repeats().elements() * size_of(operand->tensor.type);
  }
  return bytes;
}

}  // namespace

AttributeMap attributes_of(const Operator& op, const Settings& settings) {
  AttributeMap attributes;
  for (const auto& [key, value] : settings)
    attributes.set(*std::ranges::find(op.attributes, key, &AttributePort::name), value);
  attributes.complete(op.attributes);
  return attributes;
}

size_t Lowering::add_buffer(Recipe::Buffer buffer) {
  recipe_.own.push_back(std::move(buffer));
  return recipe_.given + recipe_.own.size() - 1;
}

Operand Lowering::temporary(const Tensor& tensor) {
  const int64_t bytes = tensor.extent().end;
  budget_.check(bytes);
  return {tensor, nullptr, add_buffer({bytes})};
}

Operand Lowering::table(DataType type, const Shape& shape,
                        const std::function<void(std::byte*)>& fill) {
  Tensor tensor = Tensor::make("a table", type, shape);
  const int64_t bytes = tensor.extent().end;
  budget_.spend(bytes);
  recipe_.table_bytes += bytes;
  std::shared_ptr<std::byte> data = allocate_lines(bytes);
  std::byte* const values = data.get();
  fill(values);
  if (target.gpu) {
    on_host_.push_back(data);
    data = target.upload(values, bytes);
  }
  return {std::move(tensor), values, add_buffer({bytes, std::move(data)})};
}

void Lowering::emit(std::unique_ptr<Plan> plan, const std::vector<const Operand*>& reads,
                    const std::vector<const Operand*>& writes) {
  constexpr size_t kMostSteps = 65536;
  require(recipe_.steps.size() < kMostSteps, Status::kBadShape, "the operator needs more than ",
          kMostSteps, " steps");
  require(reads.size() + writes.size() <= Recipe::kMostOperands, Status::kExecutionFailed,
          "a step has too many operands");
  for (const PackedInput& packed : plan->packed_inputs()) {
    require(reads[packed.index]->packable, Status::kExecutionFailed, "a step packs no constant");
    recipe_.packings.push_back({recipe_.steps.size(), packed.index, reads[packed.index]->tensor});
  }
  Recipe::Step step{.plan = std::move(plan), .inputs = reads.size()};
  step.traffic = traffic_of(writes) + traffic_of(step.plan->reads_selectively() ? writes : reads);
  step.operands.reserve(reads.size() + writes.size());
  for (const auto* operands : {&reads, &writes}) {
    for (const Operand* operand : *operands) {
      step.operands.push_back(operand != nullptr ? Recipe::Place{operand->buffer, operand->offset}
                                                 : Recipe::Place{Recipe::kOmitted, 0});
    }
  }
  const Operand* const y = writes.empty() ? nullptr : writes[0];
  for (size_t i = 0; y != nullptr && i < reads.size(); ++i) {
    if (reads[i] != nullptr && reads[i]->offset == y->offset && reads[i]->tensor == y->tensor)
      step.like_output |= 1U << i;
  }
  recipe_.steps.push_back(std::move(step));
}

Tensors Lowering::output_tensors() const {
  Tensors tensors;
  for (const Operand& output : outputs) tensors.emplace_back(output.tensor);
  return tensors;
}

Operand Lowering::integers(int64_t count, const std::function<int64_t(int64_t)>& value_at) {
  return table(DataType::kI64, {count}, [&](std::byte* data) {
    for (int64_t i = 0; i < count; ++i) reinterpret_cast<int64_t*>(data)[i] = value_at(i);
  });
}

Operand Lowering::list(const Shape& values) {
  return integers(std::ssize(values), [&](int64_t i) { return values[i]; });
}

Operand Lowering::scalar(DataType type, double value) {
  const uint64_t bits = to_bits(type, value);
  return table(type, {}, [&](std::byte* data) { std::memcpy(data, &bits, size_of(type)); });
}

Operand Lowering::lower_by_name(std::string_view name, Inputs inputs, const Settings& settings,
                                const Operand* y) {
  const Operator& op = find_operator(name);
  const AttributeMap attributes = attributes_of(op, settings);
  inputs.resize(std::max(inputs.size(), op.prototype->inputs.size()));
  const Arguments arguments{*op.prototype, attributes, std::move(inputs)};
  check_inputs(arguments.prototype, arguments.tensors());
  const Shapes shapes = op.infer_shapes(arguments);
  if (op.views != nullptr) {
    if (const std::vector<Operand> views = op.views(arguments, shapes); !views.empty()) {
      if (y != nullptr) copy(views[0], *y);
      return views[0];
    }
  }
  const DataType type = op.infer_types(arguments)[0];
  Operand result = y != nullptr
                       ? destination(*y, type)
                       : temporary(choose_layout(op.layout, arguments.inputs, type, *shapes[0]));
  if (result.tensor.elements() == 0) return result;
  std::vector<Operand> callers = std::exchange(outputs, {result});
  op.lower(arguments, *this);
  outputs = std::move(callers);
  if (y != nullptr) copy(result, *y);
  return result;
}

Operand Lowering::apply(std::string_view op, Inputs inputs, const Settings& settings) {
  return lower_by_name(op, std::move(inputs), settings, nullptr);
}

void Lowering::apply_into(const Operand& y, std::string_view op, Inputs inputs,
                          const Settings& settings) {
  lower_by_name(op, std::move(inputs), settings, &y);
}

void Lowering::copy(const Operand& from, const Operand& to) {
  const bool is_there = from.buffer == to.buffer && from.offset == to.offset;
  if (to.tensor.elements() == 0 || (is_there && from.tensor == to.tensor)) return;
  const Tensor source = from.broadcast_to(to.shape()).tensor;
  emit(from.type() == to.type() ? target.plan_copy(to.tensor, source)
                                : target.plan_cast(to.tensor, source),
       {&from}, {&to});
}

Operand Lowering::laid_as(const Operand& x, const Tensor& layout) {
  Operand laid = destination(x, layout);
  copy(x, laid);
  return laid;
}

Operand Lowering::contiguous(const Operand& x, DataType type) {
  return laid_as(x, Tensor::make("a copy", type, x.shape()));
}

Operand Lowering::cast(const Operand& x, DataType type) {
  return x.type() == type ? x : laid_as(x, dense_like(x.tensor, type));
}

Operand Lowering::widened(const Operand& x) { return cast(x, wide_type(x.type())); }

Operand Lowering::reshape(const Operand& x, const Shape& shape) {
  const std::optional<Operand> view = x.reshaped(shape);
  return view ? *view : contiguous(x, x.type()).viewed(shape, {});
}

Operand Lowering::destination(const Operand& y, const Tensor& layout) {
  return y.tensor == layout ? y : temporary(layout);
}

Operand Lowering::destination(const Operand& y, DataType type) {
  return y.type() == type ? y : temporary(dense_like(y.tensor, type));
}

}  // namespace tilework
