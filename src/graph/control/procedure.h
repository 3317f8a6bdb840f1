// Dynamic nodes: those for which no plan can be made, as they have a state, or as only running them
// tells what they give. Each is a procedure, which a session calls between two segments.
#pragma once

#include "graph/control/sequence.h"
#include "graph/session/feeds.h"
#include "graph/session/frame.h"

namespace tilework::graph {

// An output of a dynamic node, which lasts to the end of the run. Its tensor may be a view of an
// input.
struct Result {
  Item item;
  Sequence sequence;
  int64_t word = 0;  // the memory of a scalar

  void set_scalar(DataType type, int64_t value) {
    word = value;
    item = {{type}, reinterpret_cast<const std::byte*>(&word)};
  }
};

// What the procedures of one run share, also those within loops.
struct Context {
  const Target& target;
  Heap& heap;
  const Interrupter* interrupter;
  Budget budget;  // has spent all but the heap

  Item allocate(DataType type, Shape shape) const;  // contiguous, and to be written
  Item copy_of(const Feed& feed) const;
};

// Any number of threads may run one at once.
class Procedure {
 public:
  virtual ~Procedure() = default;

  // An omitted input has no name.
  virtual void run(std::span<const Feed> inputs, std::span<Result> outputs,
                   const Context& context) = 0;
};

// What a session passes on to its procedures.
struct Inherited {
  const Target& target;
  int64_t memory_limit;
  bool direct;
  uint64_t seed;  // another for each node
};

struct DynamicOperator : Operator {
  // It may take inputs from the node that it has no more need of.
  using Prepare = std::shared_ptr<Procedure> (*)(const Graph&, Node&, const Inherited&);

  constexpr DynamicOperator(const Prototype& of, Prepare with,
                            std::span<const AttributePort> ports = {})
      : Operator{
            .prototype = &of, .attributes = ports, .infer_shapes = nullptr, .is_dynamic = true},
        prepare(with) {}

  Prepare prepare;
};

inline constexpr std::array kAnyValues{
    Port{.name = "values", .types = kAllTypes, .optional = true, .variadic = true}};

// Gives each dynamic node of an optimised graph its procedure. In a loop's body, a Slice at bounds
// that a turn computes becomes one too: it then costs a view, and not a new program on each turn.
void prepare_procedures(Graph& graph, const Inherited& inherited, bool is_body);

inline bool is_given(const Feed& feed) { return feed.name.data() != nullptr; }
Tensor tensor_of(const Feed& feed);
Feed feed_of(std::string_view name, const Item& item, const Sequence* sequence = nullptr);

// Of a tensor that must have one element, an integer or a bool. `name` is for a message.
int64_t read_scalar(const Feed& feed, std::string_view name);
Shape read_integers(const Feed& feed);

}  // namespace tilework::graph
