#include "onnx/node.h"

#include <utility>

#include "core/scalar.h"
#include "graph/control/operators.h"

namespace tilework::onnx {
namespace {

using enum AttributeProto::Type;

constexpr std::array kTypeNames{
    "untyped", "a number",          "an integer",         "a string",          "a tensor",
    "a graph", "a list of numbers", "a list of integers", "a list of strings", "of another type"};

Term term_of(const AttributeProto& attribute) {
  Term term;
  if (attribute.type == kFloat) term = attribute.floats[0];
  if (attribute.type == kInt) term = attribute.ints[0];
  if (attribute.type == kString) term = attribute.strings[0];
  if (attribute.type == kInts) term = attribute.ints;
  if (attribute.type == kFloats) term.given = Attribute(attribute.floats);
  require(term.given.has_value(), Status::kBadType, attribute.name, " is ",
          kTypeNames[attribute.type], "; expected numbers or a string");
  return term;
}

bool is_empty(const AttributeProto& attribute) {
  return attribute.type == kInts ? attribute.ints.empty()
                                 : attribute.type == kString && attribute.strings[0].empty();
}

// If its value is none of the word's choices, that value as a message shows it.
std::optional<std::string> unsupported_value(const Word& word, const AttributeProto& attribute) {
  if (word.choices.empty()) return std::nullopt;
  if (attribute.type != kString && attribute.type != kInt) return kTypeNames[attribute.type];
  const std::string value =
      attribute.type == kInt ? text(attribute.ints[0]) : std::string(attribute.strings[0]);
  if (std::ranges::count(word.choices, value) > 0) return std::nullopt;
  return attribute.type == kInt ? value : text(Named{value});
}

}  // namespace

Node::Node(const Converter& converter, const NodeProto& proto, std::string name,
           Attributes attributes, int64_t opset, Graphs& graphs, Surroundings& surroundings)
    : surroundings(surroundings),
      converter_(converter),
      proto_(proto),
      name_(std::move(name)),
      attributes_(std::move(attributes)),
      opset_(opset),
      graphs_(graphs) {
  std::erase_if(attributes_, [&](const auto& entry) {
    return is_empty(*entry.second) &&
           std::ranges::any_of(words_of(converter.attributes, opset), [&](const Word& word) {
             return word.is_absent_if_empty && word.name == entry.first;
           });
  });
}

void Node::require_count(std::string_view kind, size_t count, std::string_view words) const {
  const std::vector<Word> allowed = words_of(words, opset_);
  require_valid(count <= allowed.size() || (!allowed.empty() && allowed.back().is_variadic),
                "node ", Named{name_}, " has ", count, " ", kind, "; expected at most ",
                allowed.size(), " for ", op(), " in opset ", opset_);
}

std::vector<std::string> Node::check() const {
  if (opset_ < converter_.since)
    return {text(op(), " in opset ", opset_, ", which does not define it")};
  if (opset_ < converter_.read_since) return {text(op(), " before opset ", converter_.read_since)};
  require_count("inputs", proto_.inputs.size(), converter_.inputs);
  require_count("outputs", proto_.outputs.size(), converter_.outputs);
  std::vector<std::string> problems;
  const std::vector<Word> words = words_of(converter_.attributes, opset_);
  for (const auto& [name, attribute] : attributes_) {
    const auto word = std::ranges::find(words, name, &Word::name);
    if (word == words.end()) {
      problems.push_back(text(op(), " with the attribute ", Named{name}));
    } else if (const auto value = unsupported_value(*word, *attribute)) {
      problems.push_back(text(op(), " with ", name, "=", *value));
    }
  }
  if (std::ranges::count(words, "is_test", &Word::name) > 0 && !has("is_test"))
    problems.push_back(text(op(), " in training mode, which is the default in opset ", opset_));
  return problems;
}

Values Node::convert(std::vector<Input> inputs) {
  inputs_ = std::move(inputs);
  const Takes takes = converter_.takes;
  for (const Input& input : inputs_) {
    if (!input || takes == Takes::kAnything) continue;
    if (input->narrow != nullptr && takes != Takes::kNarrow && takes != Takes::kNarrowToMove)
      throw Unsupported(op(), " of a type of ", input->narrow->bits, " bits");
    require(kind(*input) == graph::Kind::kTensor || takes == Takes::kSequences, "an input is ",
            about(*input), "; expected a tensor");
  }
  Values results = converter_.convert(*this);
  for (Value& result : results) {
    if (takes == Takes::kNarrowToMove) result.narrow = (*this)[0].narrow;
  }
  if (results.size() < proto_.outputs.size())
    throw Unsupported(op(), " with ", proto_.outputs.size(), " outputs");
  return results;
}

Value Node::operator[](size_t input) const {
  const Input value = optional(input);
  require(value.has_value(), "input ", input, " is missing");
  return *value;
}

Values Node::all_inputs() const {
  require(!inputs_.empty(), "input 0 is missing");
  return inputs_from(0);
}

Values Node::inputs_from(size_t first) const {
  Values values;
  for (size_t i = first; i < inputs_.size(); ++i) values.push_back((*this)[i]);
  return values;
}

const GraphProto& Node::subgraph(std::string_view attribute) const {
  const AttributeProto* found = find(attribute, kGraph);
  require(found != nullptr, attribute, " is missing");
  return found->graphs[0];
}

const AttributeProto* Node::find(std::string_view attribute, AttributeProto::Type type) const {
  if (!has(attribute)) return nullptr;
  const AttributeProto& found = *attributes_.at(attribute);
  require(found.type == type, attribute, " is ", kTypeNames[found.type], "; expected ",
          kTypeNames[type]);
  require((type != kTensor || found.tensor) && (type != kGraph || found.graphs.size() == 1),
          attribute, " has no value");
  return &found;
}

int64_t Node::integer(std::string_view attribute, std::optional<int64_t> otherwise) const {
  const AttributeProto* found = find(attribute, kInt);
  require(found != nullptr || otherwise, "the attribute ", attribute, " is missing");
  return found != nullptr ? found->ints[0] : *otherwise;
}

double Node::number(std::string_view attribute, double otherwise) const {
  if (!has(attribute)) return otherwise;
  return attributes_.at(attribute)->type == kInt ? static_cast<double>(integer(attribute))
                                                 : find(attribute, kFloat)->floats[0];
}

std::string_view Node::string(std::string_view attribute, std::string_view otherwise) const {
  const AttributeProto* found = find(attribute, kString);
  return found != nullptr ? found->strings[0] : otherwise;
}

Shape Node::integers(std::string_view attribute) const {
  const AttributeProto* found = find(attribute, kInts);
  return found != nullptr ? found->ints : Shape();
}

std::optional<int64_t> Node::rank(Value value) const {
  const Inferred shape = about(value).shape;
  return shape ? std::optional(std::ssize(*shape)) : std::nullopt;
}

Values Node::add_node(std::string_view op, const Keywords& keywords) {
  std::vector<graph::Argument> arguments;
  for (const auto& [name, term] : keywords) {
    if (!term.given) continue;
    if (const auto* attribute = std::get_if<Attribute>(&*term.given)) {
      arguments.push_back({name, *attribute});
      continue;
    }
    std::vector<graph::ValueId> ids;
    for (const Value value : std::get<Values>(*term.given)) ids.push_back(graphs_.id_of(value));
    arguments.push_back({name, std::move(ids)});
  }
  Values outputs;
  for (const graph::ValueId id :
       graphs_.innermost().add_node(find_operator(op), name_, arguments).outputs)
    outputs.push_back(graphs_.wrap(id));
  return outputs;
}

Value Node::add_dynamic(const Operator& op, const std::vector<Input>& inputs, graph::Value output,
                        const Settings& settings) {
  graph::Node node{.op = &op, .name = name_, .attributes = attributes_of(op, settings)};
  for (const Input& input : inputs)
    node.inputs.push_back(input ? std::optional(graphs_.id_of(*input)) : std::nullopt);
  return graphs_.wrap(
      graphs_.innermost().add_dynamic_node(std::move(node), {std::move(output)}).outputs[0]);
}

Value Node::add(std::string_view op, const std::vector<Term>& inputs, const Keywords& keywords) {
  Keywords all = keywords;
  const Prototype& prototype = *find_operator(op).prototype;
  for (size_t i = 0; i < inputs.size(); ++i) all.push_back({prototype.inputs[i].name, inputs[i]});
  return add_node(op, all)[0];
}

Values Node::forward(std::string_view op, Keywords changes) {
  const size_t changed = changes.size();
  const auto is_kept = [&](const Word& word) {
    return word.is_forwarded &&
           std::ranges::count(std::span(changes).first(changed), word.ours, &Keyword::name) == 0;
  };
  const std::vector<Word> inputs = words_of(converter_.inputs, opset_);
  for (size_t i = 0; i < inputs.size(); ++i) {
    if (is_kept(inputs[i]))
      changes.push_back(
          {inputs[i].ours, inputs[i].is_variadic ? Term(all_inputs()) : Term(optional(i))});
  }
  for (const Word& word : words_of(converter_.attributes, opset_)) {
    if (is_kept(word) && has(word.name))
      changes.push_back({word.ours, term_of(*attributes_.at(word.name))});
  }
  return add_node(op, changes);
}

Value Node::constant(DataType type, const Shape& shape, const void* data) {
  return graphs_.wrap(
      graphs_.innermost().add_constant(Tensor::make("a constant", type, shape), data));
}

Value Node::scalar(DataType type, double value) {
  const uint64_t bits = to_bits(type, value);
  return constant(type, {}, &bits);
}

Value Node::cast(Value x, DataType to) {
  return type(x) == to ? x : add("Cast", {x}, {{"to", kNumPyNames[static_cast<size_t>(to)]}});
}

Value Node::rank_of(Value x) { return add("Squeeze", {add("Shape", {add("Shape", {x})})}); }

}  // namespace tilework::onnx
