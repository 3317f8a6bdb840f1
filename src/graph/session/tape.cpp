#include "graph/session/tape.h"

#include <cstring>

#include "core/workspace.h"
#include "graph/evaluate.h"

namespace tilework::graph {
namespace {

constexpr int64_t kMostComparedBytes = 256;
constexpr size_t kEnd = SIZE_MAX;

bool reads_data(const Port& port, bool evaluates) {
  return port.by_value || (evaluates && !port.shape_only);
}

// Marks the values that are computed while planning from a shape, or from one that is marked.
void mark_varying(const Graph& graph, const std::vector<bool>& planned, std::vector<bool>& found) {
  for (const Node& node : graph.nodes) {
    bool any = false;
    for (size_t i = 0; planned[node.outputs[0]] && i < node.inputs.size(); ++i)
      any |= node.inputs[i] && (node.port(i).shape_only || found[*node.inputs[i]]);
    for (const ValueId output : node.outputs) found[output] = any;
  }
}

}  // namespace

Tape::Tape(const Graph& graph, const std::vector<bool>& decides_shape)
    : graph_(graph),
      varies_(graph.values.size()),
      last_reader_(graph.values.size()),
      facts_(2 * graph.values.size() + 1),
      changed_in_(facts_.size()) {
  for (size_t i = 0; i < graph.inputs.size(); ++i)
    varies_[graph.inputs[i].value] = decides_shape[i];
  const std::vector<bool> planned = computed_while_planning(graph, varies_);
  mark_varying(graph, planned, varies_);

  // A branch may also have nodes of constants alone. They are evaluated where the others need them.
  std::vector<bool> is_read(graph.values.size()), evaluates(graph.nodes.size());
  for (size_t index = graph.nodes.size(); index-- > 0;) {
    const Node& node = graph.nodes[index];
    evaluates[index] = planned[node.outputs[0]] && std::ranges::any_of(node.outputs, [&](auto id) {
                         return varies_[id] || is_read[id];
                       });
    for (size_t i = 0; i < node.inputs.size(); ++i) {
      if (!node.inputs[i]) continue;
      const ValueId id = *node.inputs[i];
      if (reads_data(node.port(i), evaluates[index])) is_read[id] = true;
      if (varies_[id] && !varies_[node.outputs[0]]) last_reader_[id] = kEnd;
    }
    if (node.guard) is_read[*node.guard] = true;
  }
  for (const Terminal& output : graph.outputs) last_reader_[output.value] = kEnd;

  const std::vector<int64_t> kinds = number_kinds(graph);
  const auto is_known = [&](std::optional<ValueId> id) { return !id || graph.values[*id].known(); };
  std::vector<bool> is_found(graph.values.size());
  for (size_t index = 0; index < graph.nodes.size(); ++index) {
    const Node& node = graph.nodes[index];
    bool is_settled =
        !evaluates[index] && !node.guard && std::ranges::all_of(node.outputs, is_known);
    for (size_t i = 0; i < node.inputs.size(); ++i) {
      const std::optional<ValueId>& id = node.inputs[i];
      is_settled &= is_known(id) && (!id || !node.port(i).by_value || graph.values[*id].data);
    }
    if (is_settled) continue;
    add_instruction(node, kinds[index], evaluates[index]);
    for (const ValueId output : node.outputs) is_found[output] = true;
  }
  for (ValueId id = 0; id < graph.values.size(); ++id) {
    if (is_found[id]) continue;
    const Value& value = graph.values[id];
    Value fixed{value.type, value.shape, is_read[id] ? value.data : nullptr};
    const bool is_long = fixed.data && fixed.bytes() > kMostComparedBytes;
    assign(id, is_long ? add_large(fixed_, std::move(fixed)) : intern(fixed_, std::move(fixed)));
  }
}

void Tape::add_instruction(const Node& node, int64_t kind, bool evaluates) {
  const size_t first = operands_.size();
  const auto add_input = [&](ValueId id, bool with_data) {
    operands_.push_back(2 * id + (with_data ? 1 : 0));
    if (with_data) last_reader_[id] = std::max(last_reader_[id], instructions_.size());
  };
  for (size_t i = 0; i < node.inputs.size(); ++i) {
    if (node.inputs[i]) {
      add_input(*node.inputs[i], reads_data(node.port(i), evaluates));
    } else {
      operands_.push_back(facts_.size() - 1);
    }
  }
  if (node.guard) add_input(*node.guard, true);
  instructions_.push_back({4 * kind + (evaluates ? 2 : 0) + (node.guard ? 1 : 0), &node,
                           static_cast<uint32_t>(operands_.size() - first),
                           static_cast<uint32_t>(node.outputs.size()), evaluates});
  operands_.insert(operands_.end(), node.outputs.begin(), node.outputs.end());
}

// NOLINTNEXTLINE(misc-no-recursion): once, for the value without its data
Tape::Fact* Tape::intern(Memo<Fact>& memo, Value value) {
  key_.start(static_cast<int64_t>(value.type));
  if (value.shape) key_.add(*value.shape);
  if (value.data) key_.add(std::span(value.data.get(), value.bytes()));
  Fact& fact = memo.find(key_, [&] { return Fact{std::move(value), ++serial_, nullptr}; });
  if (fact.shape == nullptr)
    fact.shape = fact.value.data ? intern(memo, {fact.value.type, fact.value.shape}) : &fact;
  return &fact;
}

Tape::Fact* Tape::add_large(Memo<Fact>& memo, Value value) {
  Fact* const shape = intern(memo, {value.type, value.shape});
  return &memo.find(key_.start(-++serial_),
                    [&] { return Fact{std::move(value), serial_, shape, /*is_large=*/true}; });
}

void Tape::compute(const Instruction& instruction, std::span<const uint32_t> inputs,
                   const cpu::Machine& machine, Budget budget) {
  const Node& node = *instruction.node;
  computed_.clear();
  for (const ValueId id : node.outputs) computed_.push_back({graph_.values[id].type});
  if (node.guard) {
    const std::byte* const condition = facts_[inputs.back()]->value.data.get();
    if (condition == nullptr) return;
    if (*condition == std::byte{0}) {
      for (Value& output : computed_) output = {output.type, Shape{0}, allocate_lines(0)};
      return;
    }
  }
  arguments_.assign(node.inputs.size(), nullptr);
  bool evaluates = instruction.evaluates;
  for (size_t i = 0; i < arguments_.size(); ++i) {
    if (!node.inputs[i]) continue;
    const Value& value = *(arguments_[i] = &facts_[inputs[i]]->value);
    evaluates &= node.port(i).shape_only ? value.known() : value.data != nullptr;
  }
  at_node(node.name, node.op->name(), [&] { infer_shapes(node, arguments_, computed_); });
  if (evaluates) evaluate(node, arguments_, computed_, machine, budget);
}

void Tape::execute(size_t index, const uint32_t* operands, const cpu::Machine& machine,
                   Budget& budget) {
  Instruction& instruction = instructions_[index];
  const std::span reads(operands, instruction.inputs);
  const std::span writes(operands + instruction.inputs, instruction.outputs);
  key_.start(instruction.kind);
  for (const uint32_t position : reads) key_.add(facts_[position]);
  const size_t first = results_.find(key_, [&] {
    compute(instruction, reads, machine, budget);
    for (const Value& value : computed_) {
      outputs_.push_back(value.data && value.bytes() > kMostComparedBytes
                             ? add_large(found_, {value.type, value.shape})
                             : intern(found_, value));
    }
    return outputs_.size() - computed_.size();
  });
  instruction.gave_large = false;
  for (size_t i = 0; i < writes.size(); ++i) {
    Fact& fact = *outputs_[first + i];
    assign(writes[i], &fact);
    if (!fact.is_large) continue;
    instruction.gave_large = true;
    if (!fact.value.data) {
      Bytes data = fact.kept.lock();
      if (!data && computed_.empty()) compute(instruction, reads, machine, budget);
      budget.spend(fact.value.bytes());
      held_.push_back(&fact);
      fact.kept = fact.value.data = data ? data : computed_[i].data;
      fact.last_reader = 0;
    }
    fact.last_reader = std::max(fact.last_reader, last_reader_[writes[i]]);
  }
  computed_.clear();
  if (!instruction.evaluates) return;
  std::erase_if(held_, [&](Fact* fact) {
    if (fact->last_reader > index) return false;
    budget.release(fact->value.bytes());
    fact->value.data = nullptr;
    return true;
  });
}

void Tape::run(std::span<const Assumption> inputs, const cpu::Machine& machine, Budget budget) {
  release();
  if (limit_.is_exceeded(found_.size() + results_.size())) {
    results_.clear();
    outputs_.clear();
    found_.clear();
    is_complete_ = false;
  }
  const bool may_skip = std::exchange(is_complete_, false);
  ++run_;
  for (size_t i = 0; i < inputs.size(); ++i) {
    const auto& [tensor, values] = inputs[i];
    const ValueId id = graph_.inputs[i].value;
    Value input{tensor.type, tensor.shape};
    if (varies_[id]) {
      const auto data = allocate_lines(input.bytes());
      std::memcpy(data.get(), values.data(), values.size());
      input.data = data;
    }
    assign(id, intern(found_, std::move(input)));
  }

  const uint32_t* operands = operands_.data();
  for (size_t index = 0; index < instructions_.size(); ++index) {
    const Instruction& instruction = instructions_[index];
    bool is_due = !may_skip || instruction.gave_large;
    for (uint32_t i = 0; i < instruction.inputs; ++i) is_due |= changed_in_[operands[i]] == run_;
    if (is_due) execute(index, operands, machine, budget);
    operands += instruction.inputs + instruction.outputs;
  }
  is_complete_ = true;
  limit_.after_run(found_.size() + results_.size());
}

void Tape::release() {
  for (Fact* fact : held_) fact->value.data = nullptr;
  held_.clear();
  computed_.clear();
}

}  // namespace tilework::graph
