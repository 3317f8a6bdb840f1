// The passes, one file each. A pass that makes a node needless leaves it for remove_dead_nodes.
#pragma once

#include "graph/program.h"

namespace tilework::graph {

// Infers every shape again, and computes the nodes whose inputs are all fixed.
void fold_constants(Graph& graph, const cpu::Machine& machine, Budget& budget);

// Also lets go of the constants that nothing reads.
void remove_dead_nodes(Graph& graph);

// Scales the filter and bias of the Conv2D before a BatchNormalization.
void fold_batch_norm(Graph& graph, Budget& budget);

// Moves an Add, and then a Clip, into the Conv2D before it.
void fuse_epilogues(Graph& graph);

// For those two: the Conv2D that computes `value`, if it has no activation and one reader.
const Node* absorbable_conv(const Graph& graph, const Uses& uses, ValueId value);

// `node` becomes a copy of `producer` that writes node's outputs.
void absorb(Node& node, const Node& producer);
bool has_activation(const Node& conv);

// The strides of a node's output. Images turn channels-last at the first Conv2D and stay so.
Tensor choose_layout(const Operator& op, const Arguments& arguments, const Value& output);

// Gives each buffer a place in the arena that no other has while it is alive.
void plan_memory(Program& program);

// Packs constant filters, and copies the constants that steps read to a GPU. Each form of a
// constant is made once for all the programs that are alive.
class ConstantPlacer {
 public:
  static void count(const Program& program, Budget& budget);
  void place(Program& program);

 private:
  using Data = std::shared_ptr<const void>;
  struct Entry {
    std::weak_ptr<const void> plain, placed;
  };
  using Key = std::tuple<const void*, Shape, std::string>;  // data, strides, form

  Data find_or_make(const Data& plain, const Shape& strides, const std::string& form,
                    const std::function<Data()>& make);
  Data on_target(const Buffer& buffer, const Target& target);

  std::map<Key, Entry> entries_;
};

}  // namespace tilework::graph
