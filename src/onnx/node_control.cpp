// The part of Node that adds branches and loops.
#include <utility>

#include "graph/control/operators.h"
#include "onnx/node.h"

namespace tilework::onnx {
namespace {

using graph::Kind;

// Sets the guard of the nodes that are added while it lasts.
class Guarding {
 public:
  Guarding(graph::Builder& builder, std::optional<graph::ValueId> guard)
      : builder_(builder), outer_(std::exchange(builder.guard, guard)) {}
  Guarding(const Guarding&) = delete;
  Guarding& operator=(const Guarding&) = delete;
  ~Guarding() { builder_.guard = outer_; }

 private:
  graph::Builder& builder_;
  std::optional<graph::ValueId> outer_;
};

}  // namespace

Value Node::optional_of(Value x) {
  if (is_optional(kind(x))) return x;
  const Kind wrapped = is_sequence(kind(x)) ? Kind::kOptionalSequence : Kind::kOptionalTensor;
  return add_dynamic(graph::kOptional, {x}, {.type = type(x), .kind = wrapped});
}

Value Node::element_of(Value x) {
  if (!is_optional(kind(x))) return x;
  const Kind inner = is_sequence(kind(x)) ? Kind::kSequence : Kind::kTensor;
  return add_dynamic(graph::kOptionalGetElement, {x}, {.type = type(x), .kind = inner});
}

Values Node::choose(Value condition, const std::function<Values()>& if_true,
                    const std::function<Values()>& if_false) {
  graph::Builder& builder = graphs_.innermost();
  const Value holds = add("Reshape", {condition, Shape()});
  const auto under = [&](Value guard, const std::function<Values()>& branch) {
    // Within a branch that does not run, `guard` has no value, and counts as false.
    if (const std::optional<graph::ValueId> outer = builder.guard) {
      const Guarding always(builder, std::nullopt);
      guard = add("If", {graphs_.wrap(*outer), guard, scalar(DataType::kBool, 0)});
    }
    const Guarding guarding(builder, guard.id);
    return branch();
  };
  Values results = under(holds, if_true);
  const Values others = under(add("Not", {holds}), if_false);
  require(results.size() == others.size(), "one branch has ", results.size(),
          " outputs, and the other ", others.size());
  for (size_t i = 0; i < results.size(); ++i) {
    Value first = results[i], second = others[i];
    require(is_sequence(kind(first)) == is_sequence(kind(second)) &&
                first.narrow == second.narrow &&
                (type(first) == type(second) || kind(first) == Kind::kTensor),
            "one branch gives ", about(first), ", and the other ", about(second));
    if (kind(first) != kind(second)) {
      require(type(first) == type(second), "the branches give ", type(first), " and ",
              type(second));
      first = optional_of(first);
      second = optional_of(second);
    }
    results[i] = kind(first) == Kind::kTensor
                     ? add("If", {holds, first, second})
                     : add_dynamic(graph::kSelect, {holds, first, second}, about(first));
    results[i].narrow = first.narrow;
  }
  return results;
}

Values Node::repeat(const Repetition& loop, const std::function<Values(Values)>& turn) {
  graph::LoopNode made;
  std::vector<const NarrowType*> narrow;
  {
    Graphs::Nested nested(graphs_);
    graph::Builder& builder = nested.body.builder;
    Values inputs{graphs_.wrap(builder.add_input("the turn", DataType::kI64, Shape())),
                  graphs_.wrap(builder.add_input("the condition", DataType::kBool, Shape()))};
    for (size_t i = 0; i < loop.carried.size(); ++i) {
      const Value first = loop.carried[i];
      const Inferred shape = i < loop.shapes.size() ? loop.shapes[i] : std::nullopt;
      inputs.push_back(graphs_.wrap(
          builder.add_input(text("carried value ", i), type(first), shape, kind(first))));
      inputs.back().narrow = first.narrow;
    }
    for (const Value output : turn(std::move(inputs))) {
      builder.add_output(text(narrow.size()), graphs_.id_of(output));
      narrow.push_back(output.narrow);
    }
    made.body = builder.graph();
    made.captured = std::move(nested.body.captured);
  }
  for (size_t i = 0; i < std::min(loop.declared.size(), made.body.outputs.size()); ++i)
    made.body.outputs[i].declared = loop.declared[i];
  if (loop.turns) made.turns = graphs_.id_of(*loop.turns);
  if (loop.condition) made.condition = graphs_.id_of(*loop.condition);
  for (const Value first : loop.carried) made.carried.push_back(graphs_.id_of(first));
  Values results;
  for (const graph::ValueId id : add_loop(graphs_.innermost(), name_, std::move(made)).outputs) {
    results.push_back(graphs_.wrap(id));
    results.back().narrow = narrow[results.size()];
  }
  return results;
}

}  // namespace tilework::onnx
