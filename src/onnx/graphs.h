// The graph that is being built, within the graphs of the loops around it.
#pragma once

#include <unordered_map>

#include "graph/builder.h"
#include "onnx/converter.h"

namespace tilework::onnx {

class Graphs {
 public:
  // A loop's body. It has an input for each value that it reads from outside, but for constants.
  struct Body {
    graph::Builder builder;
    std::vector<graph::ValueId> captured;  // in the graph around it
    std::unordered_map<graph::ValueId, graph::ValueId> inner_ids;
  };

  // While one lives, nodes go to its body.
  class Nested {
   public:
    explicit Nested(Graphs& graphs) : graphs_(graphs) { graphs.bodies_.push_back(&body); }
    Nested(const Nested&) = delete;
    Nested& operator=(const Nested&) = delete;
    ~Nested() { graphs_.bodies_.pop_back(); }

    Body body;

   private:
    Graphs& graphs_;
  };

  explicit Graphs(graph::Builder& outermost) : outermost_(outermost) {}

  graph::Builder& innermost() const { return at(bodies_.size()); }
  Value wrap(graph::ValueId id) const { return {id, bodies_.size()}; }
  const graph::Value& about(Value value) const { return at(value.depth).value(value.id); }

  // In the innermost graph, into which the value is captured if need be.
  graph::ValueId id_of(Value value) const {
    graph::ValueId id = value.id;
    for (size_t depth = value.depth; depth < bodies_.size(); ++depth) {
      Body& body = *bodies_[depth];
      if (!body.inner_ids.contains(id)) {
        const graph::Value& outer = at(depth).value(id);
        if (!outer.data) body.captured.push_back(id);
        body.inner_ids[id] = outer.data
                                 ? body.builder.add_constant(outer)
                                 : body.builder.add_input(text("outer value ", id), outer.type,
                                                          outer.shape, outer.kind);
      }
      id = body.inner_ids[id];
    }
    return id;
  }

 private:
  graph::Builder& at(size_t depth) const {
    return depth == 0 ? outermost_ : bodies_[depth - 1]->builder;
  }

  graph::Builder& outermost_;
  std::vector<Body*> bodies_;
};

}  // namespace tilework::onnx
