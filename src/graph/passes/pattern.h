// Patterns of nodes, written like the formula that they match: "Mul(x, Sigmoid(x))".
//
//   Op(a, b)       the output of such a node; inputs that are not listed may be anything
//   Op|Other(a)    of either operator, and _(a) of any
//   Op?(a, b)      that node, or else its first input that is not `const`, by itself; the names
//                  within the others then have no value
//   x              any value, which must be the same wherever the name recurs
//   _              any value, or an omitted input
//   none           an omitted input
//   const, const?  a constant; a constant or an omitted input. A scalar or a short list from the
//                  tape will do, and is then assumed to stay as it is (see guards.h)
//   x: term        names what the term matches
//
// The inputs of a commutative operator match in either order.
#pragma once

#include <algorithm>
#include <string_view>
#include <vector>

namespace tilework::graph {

struct Pattern {
  enum class Kind : uint8_t { kAnything, kValue, kOmitted, kConstant, kConstantOrOmitted, kNode };

  // `source` must outlive the result.
  static Pattern parse(std::string_view source);

  bool admits(std::string_view op) const {
    return operators.empty() || std::ranges::count(operators, op) > 0;
  }

  Kind kind = Kind::kAnything;
  std::string_view name;
  std::vector<std::string_view> operators;  // none for any
  std::vector<Pattern> inputs;
  bool may_be_absent = false;  // of a node
};

}  // namespace tilework::graph
