// Branches and loops. Scan is a loop that gathers a slice of each input on each turn.
#include "onnx/converters/pieces.h"

namespace tilework::onnx {
namespace {

Values conditional(Node& node) {
  const auto branch = [&](std::string_view name) {
    return [&node, &subgraph = node.subgraph(name)] {
      return node.surroundings.inline_subgraph(subgraph, node.name(), {});
    };
  };
  return node.choose(node[0], branch("then_branch"), branch("else_branch"));
}

bool declares_optional(const ValueInfoProto& value) {
  return value.kind && is_optional(*value.kind);
}

Values loop(Node& node) {
  const GraphProto& body = node.subgraph("body");
  Node::Repetition repetition{node.optional(0), node.optional(1), node.inputs_from(2)};
  const size_t count = repetition.carried.size();
  node.require(body.inputs.size() == 2 + count && body.outputs.size() > count, "the body has ",
               body.inputs.size(), " inputs and ", body.outputs.size(), " outputs; expected ",
               2 + count, " and at least ", 1 + count);
  for (size_t i = 0; i < count; ++i) {
    Value& first = repetition.carried[i];
    if (declares_optional(body.inputs[2 + i])) first = node.optional_of(first);
    // Sizes may change from turn to turn, whatever is declared.
    const auto has_its_rank = [&](const ValueInfoProto& value) {
      return value.shape && std::ssize(*value.shape) == node.rank(first);
    };
    const bool keeps_rank = has_its_rank(body.inputs[2 + i]) && has_its_rank(body.outputs[1 + i]);
    repetition.shapes.push_back(keeps_rank ? of_rank(*node.rank(first)) : std::nullopt);
  }
  for (const ValueInfoProto& output : body.outputs) repetition.declared.push_back(output.shape);

  std::vector<bool> was_wrapped(count);
  Values results = node.repeat(repetition, [&](const Values& inputs) {
    Values given = inputs;
    for (size_t i = 0; i < 2; ++i) {
      if (body.inputs[i].shape && body.inputs[i].shape->size() == 1)
        given[i] = node.add("Reshape", {given[i], Shape{1}});
    }
    Values outputs = node.surroundings.inline_subgraph(body, node.name(), given);
    for (size_t i = 0; i < count; ++i) {
      Value& next = outputs[1 + i];
      const bool carries_optional = is_optional(node.kind(inputs[2 + i]));
      was_wrapped[i] = carries_optional && !is_optional(node.kind(next));
      next = carries_optional ? node.optional_of(next) : node.element_of(next);
    }
    return outputs;
  });
  for (size_t i = 0; i < count; ++i) {
    if (was_wrapped[i]) results[i] = node.element_of(results[i]);
  }
  return results;
}

int64_t entry_of(const Node& node, std::string_view attribute, size_t index, size_t count) {
  const Shape list = node.integers(attribute);
  node.require(list.empty() || list.size() == count, attribute, " are ", list, "; expected ",
               count);
  return list.empty() ? 0 : list[index];
}

// Moves the first axis there. Einsum does it for a rank that only a run will tell.
Value with_first_axis_at(Node& node, Value stack, int64_t axis) {
  if (axis == 0) return stack;
  node.require(axis >= -kMaxRank && axis < kMaxRank, "an output's axis is ", axis);
  const std::string others = std::string("bcdefghijklmnopq").substr(0, axis < 0 ? -axis - 1 : axis);
  const std::string equation = axis < 0 ? text("a...", others, "->...a", others)
                                        : text("a", others, "...->", others, "a...");
  const Value numbers =
      node.type(stack) == DataType::kBool ? node.cast(stack, DataType::kU8) : stack;
  return node.cast(node.add("Einsum", {numbers}, {{"equation", std::string_view(equation)}}),
                   node.type(stack));
}

// `length` cuts the inputs short.
Values scan_over(Node& node, const Values& given, Input length) {
  const GraphProto& body = node.subgraph("body");
  const auto scanned = static_cast<size_t>(size_attribute(node, "num_scan_inputs"));
  node.require(scanned <= given.size() && body.outputs.size() + scanned >= given.size(),
               "num_scan_inputs is ", scanned, ", of ", given.size(), " inputs, and the body has ",
               body.outputs.size(), " outputs");
  const std::span inputs = std::span(given).last(scanned),
                  states = std::span(given).first(given.size() - scanned);
  const auto axis_of = [&](size_t i) { return entry_of(node, "scan_input_axes", i, scanned); };
  Values lengths;
  for (size_t i = 0; i < scanned; ++i) lengths.push_back(size_along(node, inputs[i], axis_of(i)));

  Node::Repetition repetition{
      length ? *length : concat(node, lengths), {}, {states.begin(), states.end()}};
  for (const Value state : states) repetition.shapes.push_back(node.about(state).shape);
  repetition.declared.emplace_back();
  for (const ValueInfoProto& output : body.outputs) repetition.declared.push_back(output.shape);
  Values results = node.repeat(repetition, [&](const Values& turn) {
    Values values(turn.begin() + 2, turn.end());
    for (size_t i = 0; i < scanned; ++i) {
      Value position = turn[0];
      if (entry_of(node, node.opset() < 9 ? "directions" : "scan_input_directions", i, scanned) !=
          0)
        position =
            node.add("Sub", {length ? Term(node.add("Sub", {*length, 1})) : Term(-1), position});
      values.push_back(node.add("Gather", {inputs[i], position}, {{"axis", axis_of(i)}}));
    }
    Values outputs = node.surroundings.inline_subgraph(body, node.name(), values);
    outputs.insert(outputs.begin(), turn[1]);
    return outputs;
  });

  const std::span stacks = std::span(results).subspan(states.size());
  for (size_t i = 0; i < stacks.size(); ++i) {
    if (entry_of(node, "scan_output_directions", i, stacks.size()) != 0)
      stacks[i] = node.add("Slice", {stacks[i], Shape{-1}, Shape{INT64_MIN}, Shape{0}, Shape{-1}});
    stacks[i] =
        with_first_axis_at(node, stacks[i], entry_of(node, "scan_output_axes", i, stacks.size()));
  }
  return results;
}

// In opset 8 everything has a batch axis, and outputs are padded to the inputs' length.
Values scan(Node& node) {
  if (node.opset() >= 9) return scan_over(node, node.all_inputs(), std::nullopt);
  const Values batches = node.inputs_from(1);
  return node.repeat({size_along(node, node[1], 0)}, [&](const Values& turn) {
    const auto sample_of = [&](Value batch) { return node.add("Gather", {batch, turn[0]}); };
    Values given;
    std::ranges::transform(batches, std::back_inserter(given), sample_of);
    const Input length = node.optional(0) ? Input(sample_of(node[0])) : std::nullopt;
    Values outputs = scan_over(node, given, length);
    for (size_t i = given.size() - node.integer("num_scan_inputs"); length && i < outputs.size();
         ++i) {
      const Value missing = node.add("Sub", {size_along(node, given.back(), 0), *length});
      outputs[i] =
          node.add("Pad", {outputs[i], concat(node, {list_of(node, {0}), missing}), {}, Shape{0}});
    }
    outputs.insert(outputs.begin(), turn[1]);
    return outputs;
  });
}

constexpr auto kControlRows = std::to_array<Converter>({
    {"If", 1, "condition", "then_branch else_branch", conditional, "results*"},
    Converter{"Loop", 1, "turns condition carried*", "body", loop, "results*"}.taking(
        Takes::kAnything),
    {"Scan", 8, "inputs*",
     "body num_scan_inputs directions@-8 scan_input_axes@9- scan_input_directions@9- "
     "scan_output_axes@9- scan_output_directions@9-",
     scan, "results*"},
});

}  // namespace

const Family kControlFamily{"Control flow", "", kBuilt<kControlRows>};

}  // namespace tilework::onnx
