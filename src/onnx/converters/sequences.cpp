// Sequences and optionals.
#include "graph/control/operators.h"
#include "onnx/converters/pieces.h"
#include "onnx/tensors.h"

namespace tilework::onnx {
namespace {

using graph::Kind;

Value input_of_kind(const Node& node, size_t input, Kind kind) {
  node.require(node.kind(node[input]) == kind, "input ", input, " is ", node.about(node[input]),
               "; expected ", kind);
  return node[input];
}

Value sequence_input(const Node& node) { return input_of_kind(node, 0, Kind::kSequence); }

Input integer_input(const Node& node, size_t input) {
  if (!node.optional(input)) return std::nullopt;
  const DataType type = node.type(input_of_kind(node, input, Kind::kTensor));
  node.require(kIndexTypes.contains(type), "input ", input, " has type ", type, "; expected ",
               kIndexTypes);
  return node[input];
}

graph::Value sequence_of(DataType type) { return {.type = type, .kind = Kind::kSequence}; }

Value length_of(Node& node, Value sequence) {
  return node.add_dynamic(graph::kSequenceLength, {sequence}, {DataType::kI64, Shape()});
}

Value with_tensor(Node& node, Value sequence, Value tensor, Input position = {}) {
  node.require(node.kind(tensor) == Kind::kTensor && node.type(tensor) == node.type(sequence) &&
                   tensor.narrow == nullptr,
               "a tensor is ", node.about(tensor), "; expected one of ", node.type(sequence));
  return node.add_dynamic(graph::kSequenceInsert, {sequence, tensor, position},
                          sequence_of(node.type(sequence)));
}

Value no_tensors(Node& node, DataType type) {
  return node.add_dynamic(graph::kSequenceConstruct, {}, sequence_of(type));
}

Values sequence_empty(Node& node) {
  return {no_tensors(node, type_attribute(node, "dtype", DataType::kF32))};
}

Values sequence_construct(Node& node) {
  const Values tensors = node.all_inputs();
  for (const Value tensor : tensors) {
    node.require(node.type(tensor) == node.type(node[0]), "the tensors have the types ",
                 node.type(node[0]), " and ", node.type(tensor), "; expected one");
  }
  return {node.add_dynamic(graph::kSequenceConstruct, {tensors.begin(), tensors.end()},
                           sequence_of(node.type(node[0])))};
}

Values sequence_length(Node& node) { return {length_of(node, sequence_input(node))}; }

Values sequence_at(Node& node) {
  node.require(node.optional(1).has_value(), "input 1 is missing");
  return {node.add_dynamic(graph::kSequenceAt, {sequence_input(node), integer_input(node, 1)},
                           {node.type(node[0])})};
}

Values sequence_insert(Node& node) {
  return {with_tensor(node, sequence_input(node), node[1], integer_input(node, 2))};
}

Values sequence_erase(Node& node) {
  return {node.add_dynamic(graph::kSequenceErase, {sequence_input(node), integer_input(node, 1)},
                           sequence_of(node.type(node[0])))};
}

Values split_to_sequence(Node& node) {
  return {node.add_dynamic(
      graph::kSplitToSequence, {node[0], integer_input(node, 1)}, sequence_of(node.type(node[0])),
      {{"axis", node.integer("axis", 0)}, {"keepdims", node.integer("keepdims", 1)}})};
}

Values concat_from_sequence(Node& node) {
  return {node.add_dynamic(
      graph::kConcatFromSequence, {sequence_input(node)}, {node.type(node[0])},
      {{"axis", node.integer("axis")}, {"new_axis", node.integer("new_axis", 0)}})};
}

Values sequence_map(Node& node) {
  const GraphProto& body = node.subgraph("body");
  sequence_input(node);
  Values lengths, results;
  for (const Value input : node.all_inputs()) {
    if (node.kind(input) == Kind::kSequence)
      lengths.push_back(node.add("Reshape", {length_of(node, input), Shape{1}}));
  }
  for (const ValueInfoProto& output : body.outputs)
    results.push_back(no_tensors(node, data_type_of(output.type)));
  return node.repeat({concat(node, lengths), {}, results}, [&](const Values& turn) {
    Values inputs = node.all_inputs();
    for (Value& input : inputs) {
      if (node.kind(input) == Kind::kSequence)
        input = node.add_dynamic(graph::kSequenceAt, {input, turn[0]}, {node.type(input)});
    }
    Values outputs{turn[1]};
    for (const Value tensor : node.surroundings.inline_subgraph(body, node.name(), inputs))
      outputs.push_back(with_tensor(node, turn[1 + outputs.size()], tensor));
    return outputs;
  });
}

Values make_optional(Node& node) {
  if (node.optional(0)) return {node.optional_of(node[0])};
  const TypeProto* type =
      node.has("type") ? node.attributes().at("type")->value_type.get() : nullptr;
  node.require(type != nullptr, "there is neither an input nor a type");
  if (!type->kind)
    throw Unsupported("an optional that is not of a tensor or of a sequence of them");
  const Kind kind = is_sequence(*type->kind) ? Kind::kOptionalSequence : Kind::kOptionalTensor;
  return {node.add_dynamic(graph::kOptional, {}, {.type = data_type_of(type->type), .kind = kind})};
}

Values optional_has_element(Node& node) {
  const Input input = node.optional(0);
  if (!input || !is_optional(node.kind(*input)))
    return {node.scalar(DataType::kBool, input ? 1 : 0)};
  return {node.add_dynamic(graph::kOptionalHasElement, {input}, {DataType::kBool, Shape()})};
}

Values optional_get_element(Node& node) { return {node.element_of(node[0])}; }

constexpr Converter on_sequences(Converter row) { return row.taking(Takes::kSequences); }

constexpr auto kSequenceRows = std::to_array<Converter>({
    on_sequences({"ConcatFromSequence", 11, "sequence", "axis new_axis", concat_from_sequence}),
    on_sequences({"Optional", 15, "x", "type", make_optional}),
    on_sequences({"OptionalGetElement", 15, "x", "", optional_get_element}),
    on_sequences({"OptionalHasElement", 15, "x", "", optional_has_element}),
    on_sequences({"SequenceAt", 11, "sequence position", "", sequence_at}),
    {"SequenceConstruct", 11, "tensors*", "", sequence_construct},
    {"SequenceEmpty", 11, "", "dtype", sequence_empty},
    on_sequences({"SequenceErase", 11, "sequence position", "", sequence_erase}),
    on_sequences({"SequenceInsert", 11, "sequence tensor position", "", sequence_insert}),
    on_sequences({"SequenceLength", 11, "sequence", "", sequence_length}),
    on_sequences({"SequenceMap", 17, "inputs*", "body", sequence_map, "results*"}),
    {"SplitToSequence", 11, "x sizes", "axis keepdims", split_to_sequence},
});

}  // namespace

const Family kSequenceFamily{"Sequences and optionals", "", kBuilt<kSequenceRows>};

}  // namespace tilework::onnx
