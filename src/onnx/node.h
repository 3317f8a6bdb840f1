// A node of the model as its converter sees it, and the means to add nodes to the graph.
#pragma once

#include "onnx/errors.h"
#include "onnx/graphs.h"

namespace tilework::onnx {

using Input = std::optional<Value>;
using Attributes = std::map<std::string_view, const AttributeProto*>;

// What one of our nodes is given for an input or an attribute; it may be nothing.
struct Term {
  // NOLINTBEGIN(*-explicit-constructor): so that a call reads like a formula
  Term() = default;
  Term(Value value) : given(Values{value}) {}
  Term(Input input) : Term(input ? Term(*input) : Term()) {}
  Term(Values values) : given(std::move(values)) {}
  Term(std::integral auto number) : given(Attribute(static_cast<int64_t>(number))) {}
  Term(double number) : given(Attribute(number)) {}
  Term(Shape list) : given(Attribute(std::move(list))) {}
  Term(std::string_view word) : given(Attribute(std::string(word))) {}
  Term(const char* word) : Term(std::string_view(word)) {}
  // NOLINTEND(*-explicit-constructor)

  std::optional<std::variant<Values, Attribute>> given;
};

struct Keyword {
  std::string_view name;
  Term term;
};
using Keywords = std::vector<Keyword>;

// What a converter needs of the importer.
class Surroundings {
 public:
  virtual ~Surroundings() = default;
  virtual Value constant(const TensorProto& tensor) = 0;
  virtual Values inline_subgraph(const GraphProto& subgraph, const std::string& owner,
                                 const Values& inputs) = 0;
};

class Node {
 public:
  Node(const Converter& converter, const NodeProto& proto, std::string name, Attributes attributes,
       int64_t opset, Graphs& graphs, Surroundings& surroundings);

  // What is unsupported, whatever the inputs are. Throws for more inputs or outputs than there can
  // be.
  std::vector<std::string> check() const;
  Values convert(std::vector<Input> inputs);

  const std::string& name() const { return name_; }
  std::string_view op() const { return proto_.op; }
  int64_t opset() const { return opset_; }
  size_t output_count() const { return proto_.listed_outputs; }
  bool wants(size_t output) const {
    return output < proto_.outputs.size() && !proto_.outputs[output].empty();
  }

  template <class... Parts>
  void require(bool holds, const Parts&... parts) const {
    require_valid(holds, "node ", Named{name_}, ": ", parts...);
  }

  Value operator[](size_t input) const;  // which must be there
  Input optional(size_t input) const {
    return input < inputs_.size() ? inputs_[input] : std::nullopt;
  }
  Values all_inputs() const;  // at least one
  Values inputs_from(size_t first) const;
  size_t input_count() const { return inputs_.size(); }

  const Attributes& attributes() const { return attributes_; }
  bool has(std::string_view attribute) const { return attributes_.contains(attribute); }
  const AttributeProto* find(std::string_view attribute, AttributeProto::Type type) const;
  int64_t integer(std::string_view attribute, std::optional<int64_t> otherwise = {}) const;
  double number(std::string_view attribute, double otherwise) const;
  std::string_view string(std::string_view attribute, std::string_view otherwise) const;
  Shape integers(std::string_view attribute) const;  // none if it is absent
  const GraphProto& subgraph(std::string_view attribute) const;

  // By value, since the graph's list grows.
  graph::Value about(Value value) const { return graphs_.about(value); }
  graph::Kind kind(Value value) const { return about(value).kind; }
  DataType type(Value value) const { return about(value).type; }
  std::optional<int64_t> rank(Value value) const;

  // Adds one of our nodes, with its inputs in the order of its ports, and gives its first output.
  Value add(std::string_view op, const std::vector<Term>& inputs, const Keywords& keywords = {});

  Values add_node(std::string_view op, const Keywords& keywords);

  // Adds one of graph/control/operators.h that has one output.
  Value add_dynamic(const Operator& op, const std::vector<Input>& inputs, graph::Value output,
                    const Settings& settings = {});

  // Adds one with this node's own inputs and attributes, but for those that `changes` name.
  Values forward(std::string_view op, Keywords changes = {});

  Value constant(DataType type, const Shape& shape, const void* data);
  Value scalar(DataType type, double value);
  Value cast(Value x, DataType to);
  Value widened(Value x) { return cast(x, wide_type(type(x))); }
  Value rank_of(Value x);  // as an i64 scalar

  // The results of `if_true` or of `if_false`. The nodes that the other adds do not run.
  Values choose(Value condition, const std::function<Values()>& if_true,
                const std::function<Values()>& if_false);

  // A loop, as graph::LoopNode describes it. `turn` gives the body's outputs from its inputs, and
  // may use any value from outside. `shapes` has what holds of each carried value on every turn.
  struct Repetition {
    Input turns, condition;
    Values carried;
    std::vector<Inferred> shapes;
    std::vector<Inferred> declared;  // of the first of the body's outputs
  };
  Values repeat(const Repetition& loop, const std::function<Values(Values)>& turn);

  // Between a tensor or a sequence and an optional one; any other value stays as it is.
  Value optional_of(Value x);
  Value element_of(Value x);

  Surroundings& surroundings;

 private:
  void require_count(std::string_view kind, size_t count, std::string_view words) const;

  const Converter& converter_;
  const NodeProto& proto_;
  std::string name_;
  Attributes attributes_;
  int64_t opset_;
  Graphs& graphs_;
  std::vector<Input> inputs_;
};

}  // namespace tilework::onnx
