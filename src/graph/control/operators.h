// The dynamic operators. "?" marks an input that may be omitted.
#pragma once

#include "graph/builder.h"

namespace tilework::graph {

// With the attribute `seed`, which may be empty. It gives an i64 that no other call has had.
extern const Operator& kRandomKey;

extern const Operator& kSequenceConstruct;   // any number of tensors
extern const Operator& kSequenceLength;      // sequence
extern const Operator& kSequenceAt;          // sequence, position
extern const Operator& kSequenceInsert;      // sequence, tensor, position?
extern const Operator& kSequenceErase;       // sequence, position?
extern const Operator& kSplitToSequence;     // tensor, sizes?; `axis`, `keepdims`
extern const Operator& kConcatFromSequence;  // sequence; `axis`, `new_axis`
extern const Operator& kOptional;            // tensor or sequence?
extern const Operator& kOptionalHasElement;  // optional
extern const Operator& kOptionalGetElement;  // optional
extern const Operator& kSelect;              // condition, and two values that are not tensors

// The body takes the number of the turn, the condition, the carried values and then the captured
// ones. It gives the next condition, the next carried values, and any tensors to be stacked.
struct LoopNode {
  Graph body;
  std::optional<ValueId> turns;  // the most; for a scan, the equal lengths of its inputs
  std::optional<ValueId> condition;
  std::vector<ValueId> carried, captured;
};

// Gives the last carried values, and then the stacks.
const Node& add_loop(Builder& builder, std::string_view name, LoopNode loop);

}  // namespace tilework::graph
