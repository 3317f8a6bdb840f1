#include "graph/passes/pattern.h"

#include "core/error.h"

namespace tilework::graph {
namespace {

class Parser {
 public:
  explicit Parser(std::string_view source) : source_(source), rest_(source) {}

  Pattern whole() {
    Pattern pattern = term();
    expect(rest_.empty() && pattern.kind == Pattern::Kind::kNode);
    return pattern;
  }

 private:
  Pattern term() {  // NOLINT(misc-no-recursion)
    using enum Pattern::Kind;
    std::vector names{word()};
    if (take(':')) {
      Pattern named = term();
      named.name = names[0];
      return named;
    }
    while (take('|')) names.push_back(word());
    const bool is_optional = take('?');
    if (take('(')) {
      std::erase(names, "_");
      Pattern node{.kind = kNode, .operators = std::move(names), .may_be_absent = is_optional};
      while (!take(')')) {
        expect(node.inputs.empty() || take(','));
        node.inputs.push_back(term());
      }
      return node;
    }
    expect(names.size() == 1);
    if (names[0] == "_") return {.kind = kAnything};
    if (names[0] == "none") return {.kind = kOmitted};
    if (names[0] == "const") return {.kind = is_optional ? kConstantOrOmitted : kConstant};
    return {.kind = kValue, .name = names[0]};
  }

  std::string_view word() {
    take(' ');
    const std::string_view found = rest_.substr(0, rest_.find_first_of(" :|(),?"));
    expect(!found.empty());
    rest_.remove_prefix(found.size());
    return found;
  }

  bool take(char mark) {
    const bool is_next = rest_.starts_with(mark);
    if (is_next) rest_.remove_prefix(1);
    return is_next;
  }

  void expect(bool holds) const {
    if (!holds)
      fail(Status::kExecutionFailed, "the pattern ", source_, " is malformed before ",
           quoted(rest_));
  }

  std::string_view source_, rest_;
};

}  // namespace

Pattern Pattern::parse(std::string_view source) { return Parser(source).whole(); }

}  // namespace tilework::graph
