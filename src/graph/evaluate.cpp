#include "graph/evaluate.h"

#include <cstring>

#include "core/workspace.h"
#include "lower/assembler.h"

namespace tilework::graph {
namespace {

// Exporters compute sizes with thousands of these three, for which a plan is most of the work.
// Tells whether the node was one that only picks or joins the items of lists.
bool copy_items(const Node& node, Values inputs, const Value& output, std::byte* to) {
  if (node.is("Shape")) {
    const Shape& sizes = *inputs[0]->shape;
    const int64_t start = node.attributes.integer("start");
    const int64_t first = start < 0 ? std::max<int64_t>(start + std::ssize(sizes), 0) : start;
    std::memcpy(to, &sizes[first], output.bytes());
    return true;
  }
  if (inputs.empty() || inputs[0] == nullptr || inputs[0]->shape->size() != 1) return false;
  if (node.is("Concat")) {
    for (const Value* list : inputs) to = std::copy_n(list->data.get(), list->bytes(), to);
    return true;
  }
  if (!node.is("Gather") || inputs[1]->type != DataType::kI64 || product_of(*output.shape) != 1)
    return false;
  const int64_t length = inputs[0]->shape->front(), width = size_of(output.type);
  const int64_t index = *reinterpret_cast<const int64_t*>(inputs[1]->data.get());
  if (index < -length || index >= length) return false;  // for the kernel to refuse
  std::memcpy(to, inputs[0]->data.get() + (index < 0 ? index + length : index) * width, width);
  return true;
}

void run_node(const Node& node, Values inputs, std::span<const Value> outputs,
              std::span<void* const> results, const cpu::Machine& machine, const Budget& budget) {
  Arguments arguments{*node.op->prototype, node.attributes, Inputs(inputs.size())};
  std::vector<const void*> given(inputs.size());
  for (size_t i = 0; i < inputs.size(); ++i) {
    if (inputs[i] == nullptr) continue;
    arguments.inputs[i] = Operand{inputs[i]->tensor(), inputs[i]->data.get(), i};
    given[i] = inputs[i]->data.get();
  }
  const Target target{machine};
  Lowering lowering(target, inputs.size() + outputs.size(), budget);
  Shapes shapes;
  for (const Value& output : outputs) {
    lowering.outputs.push_back({output.tensor(), nullptr, inputs.size() + shapes.size()});
    shapes.push_back(output.shape);
  }
  const auto views =
      node.op->views != nullptr ? node.op->views(arguments, shapes) : std::vector<Operand>();
  if (views.empty()) node.op->lower(arguments, lowering);
  for (size_t i = 0; i < views.size(); ++i) {
    const Operand& view = views[i];
    if (view.tensor != lowering.output(i).tensor) {
      lowering.copy(view, lowering.output(i));
    } else if (outputs[i].bytes() > 0) {
      std::memcpy(results[i], inputs[view.buffer]->data.get() + view.offset, outputs[i].bytes());
    }
  }
  Recipe recipe = lowering.finish();
  if (recipe.steps.empty()) return;
  const Program program = assemble(std::move(recipe), inputs.size());
  budget.check(program.arena_bytes);
  const auto arena = program.arena_bytes > 0 ? allocate_lines(program.arena_bytes) : nullptr;
  program.run({{given.data(), given.size()}, {results.data(), results.size()}, arena.get()});
}

}  // namespace

void evaluate(const Node& node, Values inputs, std::span<Value> outputs,
              const cpu::Machine& machine, Budget& budget) {
  at_node(node.name, node.op->name(), [&] {
    std::vector<void*> results;
    for (Value& output : outputs) {
      budget.spend(output.bytes());
      const auto data = allocate_lines(output.bytes());
      results.push_back(data.get());
      output.data = data;
    }
    if (std::ranges::any_of(outputs, [](const Value& output) { return output.bytes() > 0; }) &&
        !copy_items(node, inputs, outputs[0], static_cast<std::byte*>(results[0])))
      run_node(node, inputs, outputs, results, machine, budget);
  });
}

void evaluate(Graph& graph, const Node& node, const cpu::Machine& machine, Budget& budget) {
  std::vector<Value> outputs;
  outputs.reserve(node.outputs.size());
  for (const ValueId id : node.outputs) outputs.push_back(graph.values[id]);
  evaluate(node, graph.inputs_of(node), outputs, machine, budget);
  for (size_t i = 0; i < outputs.size(); ++i) graph.values[node.outputs[i]] = std::move(outputs[i]);
}

}  // namespace tilework::graph
