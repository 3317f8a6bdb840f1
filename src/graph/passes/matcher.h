// Finds patterns in a graph, and replaces each by the node that its rule makes.
#pragma once

#include <mutex>

#include "graph/graph.h"
#include "graph/passes/pattern.h"

namespace tilework::graph {

// One place where a pattern holds. Nothing outside it reads any of its nodes but the root.
class Match {
 public:
  using Names = std::vector<std::pair<std::string_view, std::optional<ValueId>>>;

  Match(Graph& graph, Budget& budget, const Node& root, const Uses& uses, const Names& names)
      : graph(graph), budget(budget), root(root), uses_(uses), names_(names) {}

  // By the pattern's names. Only id() takes one that may be omitted or absent.
  std::optional<ValueId> id(std::string_view name) const {
    const auto found = std::ranges::find(names_, name, &Names::value_type::first);
    return found == names_.end() ? std::nullopt : found->second;
  }
  const Value& value(std::string_view name) const { return graph.values[id(name).value()]; }
  const Node& node(std::string_view name) const {
    return graph.nodes[uses_.producer[id(name).value()].value()];
  }

  // Whether the test passes on every run that the graph serves. It sees the named values with their
  // shapes, and with their data if it is from the tape. Where these vary, a schedule gets a guard.
  using Test = std::function<bool(Values)>;
  bool holds(Test test, Values values) const;
  bool holds(Test test, std::initializer_list<std::string_view> names) const;

  // Whether the value has data. A schedule assumes that of a scalar or short list from the tape.
  bool is_constant(ValueId id) const;

  // Whether broadcasting the first value against the second leaves that one's shape as it is.
  bool fits_into(std::string_view name, std::string_view other) const;

  // The value of a float constant that acts as a scalar beside `other`; else NaN.
  double scalar(std::string_view name, std::string_view other) const;

  // The clip between two constants, either of which may be omitted. A bound that is a list is NaN.
  Activation clip(std::string_view low, std::string_view high) const;

  // For a node that others may read too, which a pattern therefore cannot have.
  bool is_output_of(std::string_view name, std::string_view op) const {
    return is_output_of(id(name).value(), op);
  }
  bool is_output_of(ValueId value, std::string_view op) const {
    return uses_.producer[value] && graph.nodes[*uses_.producer[value]].is(op);
  }

  // With the root's name, and the default attributes.
  Node make_node(std::string_view op, std::vector<std::optional<ValueId>> inputs) const;

  Graph& graph;  // to add constants to
  Budget& budget;
  const Node& root;

 private:
  const Uses& uses_;
  const Names& names_;
};

struct Rule {
  std::string_view pattern;  // in the language of pattern.h

  // The node that takes the root's place and outputs, or nothing to decline.
  std::optional<Node> (*rewrite)(const Match&);
};

class RuleSet {
 public:
  explicit RuleSet(std::span<const Rule> rules);

  // At each node in order, applies the first rule that does not decline, until none is left. The
  // nodes that are replaced stay in the graph, with no readers.
  void apply(Graph& graph, Budget& budget) const;

 private:
  std::span<const Rule> rules_;
  std::vector<Pattern> patterns_;
  std::map<std::string_view, std::vector<size_t>> by_root_;  // "" stands for every other operator
};

// The rules are parsed once, and kept for threads that outlive the static objects.
template <const auto& Rules>
void apply_rules(Graph& graph, Budget& budget) {
  static std::once_flag once;
  static const RuleSet* parsed = nullptr;
  // NOLINTNEXTLINE(readability-redundant-parentheses): clang adds them to the parameter
  std::call_once(once, [] { parsed = new RuleSet(Rules); });
  parsed->apply(graph, budget);
}

}  // namespace tilework::graph
