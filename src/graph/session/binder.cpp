#include "graph/session/binder.h"

#include <cassert>
#include <utility>

#include "core/cache.h"
#include "graph/weight.h"

namespace tilework::graph {
namespace {

constexpr int64_t kMostComparedConstantBytes = 1 << 16;

// The inputs of a lone step are the prototype's, whose ports say which the output may overwrite.
// The step must read such a buffer only as the output will lie there.
void allow_in_place(Recipe& recipe, const Prototype& prototype) {
  if (recipe.steps.size() != 1) return;
  Recipe::Step& step = recipe.steps[0];
  const auto may_overwrite = [&](size_t input) {
    return (step.like_output >> input & 1) != 0 && prototype.input(input).in_place;
  };
  for (size_t i = 0; i < step.inputs; ++i) {
    bool all = true;
    for (size_t j = 0; j < step.inputs; ++j)
      all &= step.operands[j].buffer != step.operands[i].buffer || may_overwrite(j);
    if (all) step.in_place |= 1U << i;
  }
}

}  // namespace

// The state of one call to bind().
class Binder::Pass {
 public:
  Pass(Binder& binder, const Tape& tape, ConstantPlacer& placer, Budget& budget)
      : binder_(binder),
        graph_(binder.graph_),
        tape_(tape),
        placer_(placer),
        budget_(budget),
        key_(binder.key_),
        located_(binder.located_),
        assembler_(binder.most_steps_),
        storage_(graph_.values.size()),
        is_held_(binder.constants_.size()) {}

  Binding bind(std::span<const Assumption> inputs) && {
    binding_.unplaced.reserve(binder_.most_uses_);
    binding_.outputs.reserve(graph_.outputs.size());
    add_constants();
    for (size_t i = 0; i < inputs.size(); ++i) {
      const ValueId id = graph_.inputs[i].value;
      if (!graph_.values[id].data && !graph_.values[id].from_tape)
        located_[id] = {intern({inputs[i].tensor}), assembler_.add_input(i)};
    }
    for (const Terminal& output : graph_.outputs) {
      outputs_.push_back(output.extends ? extend(output)
                                        : Located{contiguous(output.value),
                                                  assembler_.add_output(outputs_.size())});
      budget_.spend(outputs_.back().layout->tensor.extent().end);
    }

    const Slot* slots = binder_.slots_.data();
    size_t index = 0;
    try {
      for (; index < binder_.instructions_.size(); ++index) {
        const Instruction& instruction = binder_.instructions_[index];
        add_node(index, {slots, instruction.inputs},
                 {slots + instruction.inputs, instruction.outputs});
        slots += instruction.inputs + instruction.outputs;
      }
    } catch (const Error& error) {
      throw Error(binder_.labels_[index].origin, error);
    }
    // What remains are views, inputs, constants, and values that are output twice.
    for (size_t i = 0; i < outputs_.size(); ++i) {
      copy(located_[graph_.outputs[i].value], outputs_[i], binder_.labels_[index + i]);
      binding_.outputs.push_back(outputs_[i].layout->tensor);
    }
    binding_.program = assembler_.finish(binder_.target_.machine.threads, graph_.feeds_segment);
    binding_.program.held = std::move(held_);
    budget_.spend(binding_.program.arena_bytes);
    return std::move(binding_);
  }

 private:
  const Layout* intern(Operand operand) {
    return binder_.intern(binder_.layouts_, std::move(operand));
  }

  const Value& constant(ValueId id) const {
    const Value& value = graph_.values[id];
    return value.from_tape ? tape_[*value.origin] : value;
  }

  const Layout* contiguous(ValueId id) {
    const Value& value = graph_.values[id];
    const auto make = [&] { return intern({Tensor::make("y", value.type, *binder_.shapes_[id])}); };
    if (!value.origin) return make();
    key_.start(tape_.fact(*value.origin).shape->serial).add(static_cast<int64_t>(value.type));
    return binder_.derived_layouts_.find(key_, make);
  }

  // The output takes its input's buffer, so copying the one into the other is no step at all.
  Located extend(const Terminal& output) {
    const int axis = output.extends->axis;
    const Shape& shape = *binder_.shapes_[output.value];
    const int64_t capacity = cache_capacity(shape[axis]);
    const auto layout_of = [&](ValueId id) {
      const Layout* const dense = contiguous(id);
      key_.start(-1).add(dense).add(axis).add(capacity);
      return binder_.derived_layouts_.find(key_, [&] {
        return intern({within_capacity(dense->type(), dense->shape(), axis, capacity)});
      });
    };
    const std::optional<ValueId> past = binder_.extended_[outputs_.size()];
    if (!past) return {layout_of(output.value), assembler_.add_output(outputs_.size())};
    located_[*past].layout = layout_of(*past);
    return {layout_of(output.value), located_[*past].buffer};
  }

  void add_constants() {
    for (const ValueId id : binder_.constants_) {
      const Value& value = graph_.values[id];
      assembler_.add_constant(constant(id).data.get());
      if (!value.from_tape) continue;
      located_[id].layout = contiguous(id);
      binder_.contents_[id] = tape_.fact(*value.origin).serial;
    }
  }

  // A recipe numbers the distinct buffers of its operands in the order that they come.
  size_t number(size_t buffer) {
    if (buffer >= numbers_.size()) numbers_.resize(2 * assembler_.buffers());
    uint32_t& number = numbers_[buffer];
    if (number >= given_.size() || given_[number] != buffer) {
      number = given_.size();
      given_.push_back(buffer);
    }
    return number;
  }

  void add_to_key(Located operand) {
    key_.add(operand.layout).add(static_cast<int64_t>(number(operand.buffer)));
  }

  Operand operand_of(Located located) {
    Operand operand = *located.layout;
    operand.buffer = number(located.buffer);
    return operand;
  }

  Arguments arguments_of(const Node& node, std::span<const Slot> inputs) {
    Arguments arguments{*node.op->prototype, node.attributes, Inputs(inputs.size())};
    for (size_t i = 0; i < inputs.size(); ++i) {
      const auto [id, with_data] = inputs[i];
      if (id == Slot::kOmitted) continue;
      arguments.inputs[i] = operand_of(located_[id]);
      if (with_data) arguments.inputs[i]->constant = constant(id).data.get();
    }
    return arguments;
  }

  void add_node(size_t index, std::span<const Slot> inputs, std::span<const Slot> outputs) {
    Instruction& instruction = binder_.instructions_[index];
    const Node& node = graph_.nodes[index];
    given_.clear();
    key_.start(instruction.kind);
    for (const auto& [id, with_data] : inputs) {
      if (id == Slot::kOmitted) {
        key_.add(nullptr);
        continue;
      }
      add_to_key(located_[id]);
      key_.add(with_data ? binder_.contents_[id] : 0);
    }
    std::optional<Arguments> arguments;
    const Results& results = binder_.results_.find(key_, instruction.results, [&] {
      return results_of(node, arguments.emplace(arguments_of(node, inputs)));
    });
    for (size_t i = 0; i < outputs.size(); ++i) {
      const auto [layout, buffer] = binder_.result_layouts_[results.first + i];
      const ValueId id = outputs[i].value;
      located_[id] = results.are_views ? Located{layout, given_[buffer]} : place(id, layout);
    }
    if (results.are_views) return;

    key_.start(0).add(&results);
    for (const Slot& output : outputs) add_to_key(located_[output.value]);
    Lowered& lowered = binder_.lowered_.find(key_, instruction.lowered, [&] {
      return lower(node, arguments ? *arguments : arguments.emplace(arguments_of(node, inputs)));
    });
    append(lowered, binder_.labels_[index]);
  }

  Results results_of(const Node& node, const Arguments& arguments) {
    const auto shapes = [&] {
      Shapes all;
      for (const ValueId id : node.outputs) all.emplace_back(*binder_.shapes_[id]);
      return all;
    };
    assert(node.op->infer_shapes(arguments) == shapes());  // or a fusion lacks a guard
    const auto views =
        node.op->views != nullptr ? node.op->views(arguments, shapes()) : std::vector<Operand>();
    std::vector<Located>& layouts = binder_.result_layouts_;
    const Results results{!views.empty(), layouts.size()};
    for (const Operand& view : views) layouts.push_back({intern(view), view.buffer});
    for (size_t i = 0; views.empty() && i < node.outputs.size(); ++i) {
      const ValueId id = node.outputs[i];
      layouts.push_back({intern({choose_layout(node.op->layout, arguments.inputs,
                                               graph_.values[id].type, *binder_.shapes_[id])})});
    }
    return results;
  }

  Lowered lower(const Node& node, const Arguments& arguments) {
    Lowering lowering(binder_.target_, given_.size(), budget_);
    for (const ValueId id : node.outputs) lowering.outputs.push_back(operand_of(located_[id]));
    if (std::ranges::any_of(lowering.outputs, [](auto& y) { return y.tensor.elements() > 0; }))
      node.op->lower(arguments, lowering);
    Recipe recipe = lowering.finish();
    allow_in_place(recipe, arguments.prototype);
    return remember(std::move(recipe));
  }

  Lowered remember(Recipe recipe) {
    Lowered lowered;
    for (const Recipe::Packing& packing : recipe.packings)
      lowered.forms.push_back(placer_.form_of(recipe.steps[packing.step], packing));
    binder_.table_bytes_ += recipe.table_bytes;
    lowered.recipe = std::make_shared<const Recipe>(std::move(recipe));
    return lowered;
  }

  void copy(Located from, Located to, const Label& label) {
    if (from.layout == to.layout && from.buffer == to.buffer) return;
    given_.clear();
    key_.start(1);
    add_to_key(from);
    add_to_key(to);
    const auto lower_copy = [&] {
      Lowering lowering(binder_.target_, given_.size(), budget_);
      lowering.copy(operand_of(from), operand_of(to));
      return remember(lowering.finish());
    };
    append(binder_.lowered_.find(key_, lower_copy), label);
  }

  void append(Lowered& lowered, const Label& label) {
    const Recipe& recipe = *lowered.recipe;
    if (std::exchange(lowered.last_binding, binder_.bindings_) != binder_.bindings_) {
      held_.push_back(lowered.recipe);
      budget_.spend(recipe.table_bytes);
    }
    size_t first = assembler_.append(recipe, given_, &label);
    for (size_t step = 0; step < recipe.steps.size();
         first += recipe.steps[step++].operands.size()) {
      for (size_t input = 0; input < recipe.steps[step].inputs; ++input) {
        const size_t number = recipe.steps[step].operands[input].buffer;
        if (number < given_.size() && given_[number] < binder_.constants_.size())
          read_constant(given_[number], lowered, step, input, first + input, label);
      }
    }
  }

  void read_constant(size_t buffer, const Lowered& lowered, size_t step, size_t input,
                     size_t address, const Label& label) {
    const ValueId id = binder_.constants_[buffer];
    const Value& value = constant(id);
    if (graph_.values[id].from_tape && !is_held_[buffer]) {
      is_held_[buffer] = true;
      hold(value, tape_.fact(*graph_.values[id].origin).is_large);
    }
    ConstantPlacer::Use use{&value, address, &label};
    const Recipe& recipe = *lowered.recipe;
    const auto packing =
        std::ranges::lower_bound(recipe.packings, step, {}, &Recipe::Packing::step);
    for (auto each = packing; each != recipe.packings.end() && each->step == step; ++each) {
      if (each->input != input) continue;
      use.step = &recipe.steps[step];
      use.packing = &*each;
      use.form = lowered.forms[each - recipe.packings.begin()];
    }
    if (use.form != nullptr || value.weight || binder_.target_.gpu)
      binding_.unplaced.push_back(use);
  }

  void hold(const Value& value, bool is_large) {
    const std::pair<const void*, int64_t> folded{value.data.get(), value.bytes()};
    if (is_large) {
      if (std::ranges::count(binding_.folded, folded) > 0) return;
      budget_.spend(folded.second);
      binding_.folded.push_back(folded);
    }
    held_.push_back(value.data);
  }

  Located place(ValueId id, const Layout* preferred) {
    const Part* const part = binder_.parts_[id];
    if (part == nullptr) return storage(id, preferred);
    // The value gets memory of its own if the whole has another layout than its node would write.
    const Layout* layout = contiguous(part->whole);
    if (preferred != contiguous(id))
      layout = intern({channels_last(layout->type(), layout->shape())});
    const Located whole = storage(part->whole, layout);
    if (whole.layout->tensor != layout->tensor) return storage(id, preferred);
    int64_t shift = 0;
    for (int axis = 0; axis < layout->rank(); ++axis)
      shift += part->origin[axis] * layout->tensor.byte_stride(axis);
    const auto make = [&] {
      return intern(whole.layout->viewed(preferred->shape(), layout->tensor.strides, shift));
    };
    key_.start(0).add(whole.layout).add(preferred).add(shift);
    return {binder_.derived_layouts_.find(key_, make), whole.buffer};
  }

  // The first request settles the layout.
  Located storage(ValueId id, const Layout* preferred) {
    Located& place = storage_[id];
    if (place.layout != nullptr) return place;
    if (const auto found = binder_.transposed_.find(id); found != binder_.transposed_.end()) {
      const Located& output = outputs_[found->second.output];
      if (output.layout->permuted(found->second.inverse).tensor == preferred->tensor)
        return place = {preferred, output.buffer};
    }
    if (const std::optional<uint32_t> output = binder_.output_of_[id]) {
      if (graph_.feeds_segment) outputs_[*output].layout = preferred;
      return place = outputs_[*output];
    }
    const int64_t bytes = preferred->tensor.elements() * size_of(preferred->type());
    budget_.check(bytes);
    return place = {preferred, assembler_.add_temporary(bytes)};
  }

  Binder& binder_;
  const Graph& graph_;
  const Tape& tape_;
  ConstantPlacer& placer_;
  Budget& budget_;
  Key& key_;
  std::vector<Located>& located_;

  Assembler assembler_;
  Binding binding_;
  std::vector<std::shared_ptr<const void>> held_;
  std::vector<Located> outputs_, storage_;
  std::vector<bool> is_held_;      // of each constant
  std::vector<size_t> given_;      // the buffers of the node at hand
  std::vector<uint32_t> numbers_;  // each buffer's position in given_, if it is there
};

Binder::Binder(const Graph& graph, const Target& target)
    : graph_(graph),
      target_(target),
      output_of_(graph.values.size()),
      parts_(graph),
      shapes_(graph.values.size()),
      located_(graph.values.size()),
      contents_(graph.values.size()) {
  for (ValueId id = 0; id < graph.values.size(); ++id) {
    const Value& value = graph.values[id];
    if (value.known()) {
      shapes_[id] = &*value.shape;
    } else {
      origins_.emplace_back(id, value.origin.value());
    }
    if (!value.is_stored() && !value.from_tape) continue;
    located_[id].buffer = constants_.size();
    constants_.push_back(id);
    if (value.from_tape) continue;
    located_[id].layout = intern(
        fixed_layouts_,
        {.tensor = value.weight ? value.weight->layout() : value.tensor(), .packable = true});
  }
  for (size_t i = 0; i < graph.outputs.size(); ++i) output_of_[graph.outputs[i].value] = i;
  for (const Terminal& output : graph.outputs) {
    const auto input = output.extends
                           ? std::ranges::find(graph.inputs, output.extends->input, &Terminal::name)
                           : graph.inputs.end();
    extended_.push_back(input != graph.inputs.end() ? std::optional(input->value) : std::nullopt);
  }

  const std::vector<int64_t> kinds = number_kinds(graph);
  KeyTable contents;
  for (size_t i = 0; i < kinds.size(); ++i) add_instruction(graph.nodes[i], kinds[i], contents);
  for (const Terminal& output : graph.outputs)
    labels_.push_back({output.name, "Identity", origin_of(output.name, "Identity")});
}

void Binder::add_instruction(const Node& node, int64_t kind, KeyTable& contents) {
  labels_.push_back({node.name, node.op->name(), origin_of(node.name, node.op->name())});
  instructions_.push_back({kind, static_cast<uint32_t>(node.inputs.size()),
                           static_cast<uint32_t>(node.outputs.size())});
  uint32_t constants = 0;
  for (size_t i = 0; node.op->reads_constants != nullptr && i < node.inputs.size(); ++i) {
    if (node.inputs[i] && graph_.values[*node.inputs[i]].data) constants |= 1U << i;
  }
  if (constants != 0) constants &= node.op->reads_constants(constants);
  for (size_t i = 0; i < node.inputs.size(); ++i) {
    const bool with_data = node.port(i).by_value || (i < 32 && (constants >> i & 1) != 0);
    slots_.push_back({static_cast<uint32_t>(node.inputs[i].value_or(Slot::kOmitted)), with_data});
    if (!with_data || !node.inputs[i] || contents_[*node.inputs[i]] != 0) continue;
    // Constants are named by negative numbers, unlike the tape's values.
    const Value& value = graph_.values[*node.inputs[i]];
    if (!value.data) continue;
    if (value.bytes() <= kMostComparedConstantBytes) {
      key_.start(0).add(std::span(value.data.get(), value.bytes()));
    } else {
      key_.start(1).add(&value);
    }
    contents_[*node.inputs[i]] = -1 - static_cast<int64_t>(contents.insert(key_));
  }
  for (const ValueId id : node.outputs) slots_.push_back({static_cast<uint32_t>(id), false});

  const std::optional<uint32_t> output = output_of_[node.outputs[0]];
  if (!output || !node.is("Transpose") || node.attributes.integers("perm").empty()) return;
  const Shape& perm = node.attributes.integers("perm");
  const std::vector<int> axes = resolve_axes(perm, "x", static_cast<int>(perm.size()));
  std::vector<int> inverse(axes.size());
  for (size_t i = 0; i < axes.size(); ++i) inverse[axes[i]] = static_cast<int>(i);
  transposed_.emplace(node.inputs[0].value(), Transposed{*output, std::move(inverse)});
}

const Binder::Layout* Binder::intern(Memo<Layout>& memo, Operand operand) {
  layout_key_.start(2 * static_cast<int64_t>(operand.type()) + (operand.packable ? 1 : 0))
      .add(operand.offset)
      .add(operand.shape())
      .add(operand.tensor.strides);
  return &memo.find(layout_key_, [&] {
    require(is_known(operand.shape()), Status::kExecutionFailed, "the tape has left a size open");
    return Layout{std::move(operand.tensor), nullptr, 0, operand.offset, operand.packable};
  });
}

// In entries, each of which takes about as much memory as this many bytes of a table.
size_t Binder::remembered() const {
  constexpr int64_t kEntryBytes = 256;
  return layouts_.size() + derived_layouts_.size() + results_.size() + lowered_.size() +
         table_bytes_ / kEntryBytes;
}

Binding Binder::bind(const Tape& tape, std::span<const Assumption> inputs, ConstantPlacer& placer,
                     Budget& budget) {
  if (limit_.is_exceeded(remembered())) {
    result_layouts_.clear();
    lowered_.clear();
    results_.clear();
    derived_layouts_.clear();
    layouts_.clear();
    table_bytes_ = 0;
  }
  ++bindings_;
  for (const auto& [id, origin] : origins_) shapes_[id] = &tape[origin].shape.value();
  if (!target_.gpu) parts_.find(shapes_);
  Binding binding = Pass(*this, tape, placer, budget).bind(inputs);
  limit_.after_run(remembered());
  most_steps_ = std::max(most_steps_, binding.program.steps.size());
  most_uses_ = std::max(most_uses_, binding.unplaced.size());
  return binding;
}

}  // namespace tilework::graph
