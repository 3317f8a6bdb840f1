// Lowers each node of a graph to steps.
#include "core/workspace.h"
#include "graph/passes/passes.h"
#include "graph/session/plan_memory.h"
#include "graph/weight.h"

namespace tilework::graph {
namespace {

constexpr size_t kMostSteps = 65536;  // of one node

class Compiler final : public Lowering {
 public:
  Compiler(const Graph& graph, const Target& device, Budget& budget)
      : graph_(graph),
        budget_(budget),
        operands_(graph.values.size()),
        output_of_(graph.values.size()),
        parts_(device.gpu ? decltype(parts_)(graph.values.size()) : find_parts(graph)) {
    target = program_.target = device;
    program_.buffers.reserve(2 * graph.values.size());  // placing a constant adds one
    program_.steps.reserve(graph.nodes.size());
  }

  Program compile(std::span<const Tensor> inputs) && {
    for (ValueId id = 0; id < graph_.values.size(); ++id) {
      const Value& value = graph_.values[id];
      if (value.is_stored())
        operands_[id] = {value.weight ? value.weight->layout() : value.tensor(), value.data.get(),
                         add({Home::kConstant, value.bytes(), 0, value.data, value.weight}), 0,
                         /*packable=*/true};
    }
    for (size_t i = 0; i < inputs.size(); ++i) {
      const ValueId id = graph_.inputs[i].value;
      if (!graph_.values[id].data)
        operands_[id] = {inputs[i], nullptr, add({Home::kInput, 0, static_cast<int64_t>(i)})};
    }
    std::vector<Operand> results;
    for (const Terminal& output : graph_.outputs) {
      const Value& value = graph_.values[output.value];
      budget_.spend(value.bytes());
      results.push_back({value.tensor(), nullptr, add({Home::kOutput, 0, std::ssize(results)})});
    }
    for (size_t i = 0; i < results.size(); ++i) output_of_[graph_.outputs[i].value] = &results[i];
    find_transposed_outputs();

    for (const Node& node : graph_.nodes) {
      name_ = node.name;
      op_ = node.op->name();
      at_node(name_, op_, [&] { lower(node); });
    }
    // What remains are views, inputs, constants, and values that are output twice.
    op_ = "Identity";
    for (size_t i = 0; i < results.size(); ++i) {
      name_ = graph_.outputs[i].name;
      first_step_ = program_.steps.size();
      const Operand& computed = operands_[graph_.outputs[i].value];
      copy(computed, results[i]);
      program_.outputs.push_back(results[i].tensor);
    }
    plan_memory(program_);
    budget_.spend(program_.arena_bytes);
    return std::move(program_);
  }

  Operand temporary(const Tensor& tensor) override {
    const int64_t bytes = tensor.extent().end;
    budget_.check(bytes);
    return {tensor, nullptr, add({Home::kArena, bytes})};
  }

  Operand table(DataType type, const Shape& shape,
                const std::function<void(std::byte*)>& fill) override {
    Tensor tensor = Tensor::make("a table", type, shape);
    const int64_t bytes = tensor.extent().end;
    budget_.spend(bytes);
    const auto data = allocate_lines(bytes);
    fill(data.get());
    return {std::move(tensor), data.get(), add({Home::kConstant, bytes, 0, data})};
  }

  void emit(std::unique_ptr<Plan> plan, const std::vector<const Operand*>& reads,
            const std::vector<const Operand*>& writes) override {
    const auto copies = [](const std::vector<const Operand*>& operands) {
      std::vector<std::optional<Operand>> all;
      all.reserve(operands.size());
      for (const Operand* operand : operands)
        all.push_back(operand != nullptr ? std::optional(*operand) : std::nullopt);
      return all;
    };
    require(program_.steps.size() < first_step_ + kMostSteps, Status::kBadShape,
            "the node needs more than ", kMostSteps, " steps");
    program_.most_operands = std::max(program_.most_operands, reads.size() + writes.size());
    std::string origin = plan->raises_flag() ? origin_of(name_, op_) : "";
    program_.steps.push_back({std::move(plan), copies(reads), copies(writes), std::string(name_),
                              op_, std::move(origin)});
  }

 private:
  using Home = Buffer::Home;

  size_t add(Buffer buffer) {
    program_.buffers.push_back(std::move(buffer));
    return program_.buffers.size() - 1;
  }

  // A node can write through the Transpose that makes an output of its result.
  void find_transposed_outputs() {
    for (const Node& node : graph_.nodes) {
      const Operand* const output = output_of_[node.outputs[0]];
      if (output == nullptr || !node.is("Transpose")) continue;
      const Shape& perm = node.attributes.integers("perm");
      if (perm.empty()) continue;
      const std::vector<int> axes = resolve_axes(perm, "x", output->rank());
      std::vector<int> inverse(axes.size());
      for (int i = 0; i < output->rank(); ++i) inverse[axes[i]] = i;
      transposed_outputs_.emplace(node.inputs[0].value(), output->permuted(inverse));
    }
  }

  // The first request settles the layout.
  const Operand& storage(ValueId id, const Tensor& preferred) {
    const auto [entry, is_new] = storage_.try_emplace(id);
    if (!is_new) return entry->second;
    if (const auto found = transposed_outputs_.find(id);
        found != transposed_outputs_.end() && found->second.tensor == preferred)
      return entry->second = found->second;
    if (output_of_[id] != nullptr && graph_.feeds_segment) output_of_[id]->tensor = preferred;
    return entry->second = output_of_[id] != nullptr ? *output_of_[id] : temporary(preferred);
  }

  // Nothing if the whole has another layout than the value's node would write.
  std::optional<Operand> part_of_whole(ValueId id, const Tensor& preferred) {
    if (!parts_[id]) return std::nullopt;
    const Value& whole = graph_.values[parts_[id]->whole];
    const Tensor layout = preferred == graph_.values[id].tensor()
                              ? whole.tensor()
                              : channels_last(whole.type, *whole.shape);
    const Operand& y = storage(parts_[id]->whole, layout);
    if (y.tensor != layout) return std::nullopt;
    int64_t shift = 0;
    for (int axis = 0; axis < y.rank(); ++axis)
      shift += parts_[id]->origin[axis] * layout.byte_stride(axis);
    return y.viewed(preferred.shape, layout.strides, shift);
  }

  void lower(const Node& node) {
    Arguments arguments{*node.op->prototype, node.attributes, {}};
    arguments.inputs.reserve(node.inputs.size());
    for (const auto& input : node.inputs)
      arguments.inputs.push_back(input ? std::optional(operands_[*input]) : std::nullopt);
    if (node.op->views != nullptr) {
      Shapes shapes;
      for (const ValueId id : node.outputs) shapes.push_back(graph_.values[id].shape);
      std::vector<Operand> views = node.op->views(arguments, shapes);
      for (size_t i = 0; i < views.size(); ++i) operands_[node.outputs[i]] = std::move(views[i]);
      if (!views.empty()) return;
    }
    outputs.clear();
    for (const ValueId id : node.outputs) {
      const Value& value = graph_.values[id];
      const Tensor preferred =
          choose_layout(node.op->layout, arguments.inputs, value.type, value.shape.value());
      const std::optional<Operand> part = part_of_whole(id, preferred);
      operands_[id] = part ? *part : storage(id, preferred);
      outputs.push_back(operands_[id]);
    }
    if (std::ranges::all_of(outputs, [](const Operand& y) { return y.tensor.elements() == 0; }))
      return;
    first_step_ = program_.steps.size();
    node.op->lower(arguments, *this);
    // A lone step has the operands of the prototype.
    if (program_.steps.size() != first_step_ + 1) return;
    Step& step = program_.steps.back();
    for (size_t i = 0; i < step.inputs.size(); ++i) {
      if (step.inputs[i] && node.port(i).in_place) step.in_place.push_back(i);
    }
  }

  const Graph& graph_;
  Budget& budget_;
  Program program_;
  std::vector<Operand> operands_;  // of each value
  std::vector<Operand*> output_of_;
  std::vector<std::optional<Part>> parts_;
  std::map<ValueId, Operand> storage_, transposed_outputs_;
  std::string_view name_, op_;  // of the node that is being lowered
  size_t first_step_ = 0;
};

}  // namespace

Program compile(const Graph& graph, std::span<const Tensor> inputs, const Target& target,
                Budget& budget) {
  return Compiler(graph, target, budget).compile(inputs);
}

}  // namespace tilework::graph
