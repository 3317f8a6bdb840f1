#include "graph/passes/matcher.h"

#include <cmath>
#include <set>

#include "core/scalar.h"
#include "graph/constants.h"
#include "graph/passes/guards.h"

namespace tilework::graph {
namespace {

// A search with backtracking. Its depth is the pattern's size.
// NOLINTBEGIN(misc-no-recursion)
class Matcher {
 public:
  Matcher(Graph& graph, Budget& budget) : graph_(graph), budget_(budget), uses_(graph) {}

  bool apply(const Rule& rule, const Pattern& pattern, size_t root) {
    rule_ = &rule;
    names_.assign(1, {pattern.name, graph_.nodes[root].outputs[0]});
    if (!enter(pattern, root)) return false;
    replace(graph_.nodes[root]);
    return true;
  }

 private:
  // A term that is still to be matched with an input.
  struct Goal {
    const Pattern* pattern;
    std::optional<ValueId> value;
  };

  // These tell whether the rule has made a replacement. They leave the search's state as it was.

  bool enter(const Pattern& pattern, size_t index) {
    const Node& node = graph_.nodes[index];
    const size_t count = pattern.inputs.size();
    if (!pattern.admits(node.op->name()) || node.guard || count > node.inputs.size()) return false;
    // The input that is computed later is tried first, so that a fused node runs where it stood.
    const bool commutes = node.op->commutative && count == 2;
    const bool swaps =
        commutes && uses_.producer[*node.inputs[1]] > uses_.producer[*node.inputs[0]];
    nodes_.push_back(index);
    bool found = false;
    for (int order = 0; !found && order < (commutes ? 2 : 1); ++order) {
      for (size_t i = count; i-- > 0;)
        goals_.push_back(
            {&pattern.inputs[i], node.inputs[swaps != (order == 1) ? count - 1 - i : i]});
      found = solve();
      goals_.resize(goals_.size() - count);
    }
    nodes_.pop_back();
    return found;
  }

  bool solve() {
    if (goals_.empty()) return rewrite();
    const Goal goal = goals_.back();
    if (meet(goal)) return true;
    if (!goal.pattern->may_be_absent) return false;
    goals_.back().pattern = &*std::ranges::find_if(goal.pattern->inputs, [](const Pattern& input) {
      return input.kind != Pattern::Kind::kConstant;
    });
    const bool found = solve();
    goals_.back() = goal;
    return found;
  }

  bool meet(const Goal& goal) {
    const std::string_view name = goal.pattern->name;
    const auto earlier = std::ranges::find(names_, name, &Match::Names::value_type::first);
    if (!name.empty() && earlier != names_.end() && earlier->second != goal.value) return false;
    if (!fits(goal)) return false;
    goals_.pop_back();
    names_.emplace_back(name, goal.value);
    const bool assumes = goal.value && wants_constant(goal) && graph_.values[*goal.value].from_tape;
    if (assumes) assumed_.push_back(*goal.value);
    const bool found = goal.pattern->kind == Pattern::Kind::kNode
                           ? enter(*goal.pattern, *uses_.producer[*goal.value])
                           : solve();
    if (assumes) assumed_.pop_back();
    names_.pop_back();
    goals_.push_back(goal);
    return found;
  }

  static bool wants_constant(const Goal& goal) {
    return goal.pattern->kind == Pattern::Kind::kConstant ||
           goal.pattern->kind == Pattern::Kind::kConstantOrOmitted;
  }

  bool fits(const Goal& goal) const {
    using enum Pattern::Kind;
    const Pattern::Kind kind = goal.pattern->kind;
    if (!goal.value) return kind == kAnything || kind == kOmitted || kind == kConstantOrOmitted;
    if (wants_constant(goal))
      return graph_.values[*goal.value].data || graph_.values[*goal.value].from_tape;
    return kind == kNode ? uses_.producer[*goal.value].has_value() : kind != kOmitted;
  }

  bool rewrite() {
    const std::set<size_t> inner(nodes_.begin() + 1, nodes_.end());
    const Node& root = graph_.nodes[nodes_[0]];
    for (const size_t index : inner) {
      for (const ValueId output : graph_.nodes[index].outputs) {
        int64_t within = std::ranges::count(root.inputs, output);
        for (const size_t reader : inner)
          within += std::ranges::count(graph_.nodes[reader].inputs, output);
        if (within != uses_.readers[output]) return false;
      }
    }
    const Match match(graph_, budget_, root, uses_, names_);
    if (!std::ranges::all_of(assumed_, [&](ValueId id) { return match.is_constant(id); }))
      return false;
    replacement_ = rule_->rewrite(match);
    return replacement_.has_value();
  }

  void replace(Node& root) {
    uses_.producer.resize(graph_.values.size());
    uses_.readers.resize(graph_.values.size());
    for (const auto& input : replacement_->inputs) {
      if (input) ++uses_.readers[*input];
    }
    release_inputs(root);
    replacement_->outputs = std::move(root.outputs);
    root = std::move(*replacement_);
  }

  void release_inputs(const Node& node) {
    for (std::vector<const Node*> dead{&node}; !dead.empty();) {
      const Node* const reader = dead.back();
      dead.pop_back();
      for (const auto& input : reader->inputs) {
        if (!input || --uses_.readers[*input] > 0) continue;
        drop_constant(graph_.values[*input], budget_);
        if (!uses_.producer[*input]) continue;
        const Node& producer = graph_.nodes[*uses_.producer[*input]];
        if (std::ranges::all_of(producer.outputs,
                                [&](ValueId id) { return uses_.readers[id] == 0; }))
          dead.push_back(&producer);
      }
    }
  }

  Graph& graph_;
  Budget& budget_;
  Uses uses_;
  const Rule* rule_ = nullptr;
  std::vector<Goal> goals_;    // the next one last
  std::vector<size_t> nodes_;  // matched so far, from the root on
  Match::Names names_;
  std::vector<ValueId> assumed_;  // to be constants, though they are from the tape
  std::optional<Node> replacement_;
};
// NOLINTEND(misc-no-recursion)

}  // namespace

bool Match::holds(Test test, Values values) const {
  if (std::ranges::all_of(values, [](auto* value) { return value->known() && !value->from_tape; }))
    return test(values);
  return graph.guards != nullptr && graph.guards->ask(std::move(test), values) == 1;
}

bool Match::holds(Test test, std::initializer_list<std::string_view> names) const {
  std::vector<const Value*> values;
  for (const std::string_view name : names) values.push_back(&value(name));
  return holds(std::move(test), values);
}

bool Match::is_constant(ValueId id) const {
  Value& value = graph.values[id];
  return value.from_tape ? graph.guards->assume_constant(value) : value.data != nullptr;
}

bool Match::fits_into(std::string_view name, std::string_view other) const {
  const Value &term = value(name), &whole = value(other);
  const auto fits = [](Values values) {
    return broadcast_together(*values[1]->shape, *values[0]->shape) == values[1]->shape;
  };
  if (term.known() && (term.shape->empty() || (whole.shape && fits(std::array{&term, &whole}))))
    return true;
  return holds(fits, {name, other});
}

double Match::scalar(std::string_view name, std::string_view other) const {
  const Value& constant = value(name);
  const bool is_scalar = constant.data && kReals.contains(constant.type) &&
                         constant.tensor().elements() == 1 && fits_into(name, other);
  return is_scalar ? read_float(constant.type, constant.data.get()) : NAN;
}

Activation Match::clip(std::string_view low, std::string_view high) const {
  const auto bound = [&](std::string_view name, float omitted) {
    if (!id(name)) return omitted;
    const Value& given = value(name);
    return given.tensor().elements() == 1
               ? static_cast<float>(read_float(given.type, given.data.get()))
               : NAN;
  };
  return Activation::clip(bound(low, -INFINITY), bound(high, INFINITY));
}

Node Match::make_node(std::string_view op, std::vector<std::optional<ValueId>> inputs) const {
  Node node{.op = &find_operator(op), .name = root.name, .inputs = std::move(inputs)};
  node.inputs.resize(node.op->prototype->inputs.size());
  node.attributes.complete(node.op->attributes);
  return node;
}

RuleSet::RuleSet(std::span<const Rule> rules) : rules_(rules) {
  for (const Rule& rule : rules) {
    for (const std::string_view op : patterns_.emplace_back(Pattern::parse(rule.pattern)).operators)
      by_root_[op];
  }
  by_root_[""];
  for (auto& [op, indices] : by_root_) {
    for (size_t i = 0; i < rules.size(); ++i) {
      if (patterns_[i].admits(op)) indices.push_back(i);
    }
  }
}

void RuleSet::apply(Graph& graph, Budget& budget) const {
  Matcher matcher(graph, budget);
  for (size_t node = 0; node < graph.nodes.size();) {
    const auto named = by_root_.find(graph.nodes[node].op->name());
    const auto applies = [&](size_t i) { return matcher.apply(rules_[i], patterns_[i], node); };
    if (std::ranges::none_of((named != by_root_.end() ? named : by_root_.begin())->second, applies))
      ++node;
  }
}

}  // namespace tilework::graph
