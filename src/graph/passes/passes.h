// The passes, one file each. A pass that makes a node needless leaves it for remove_dead_nodes.
#pragma once

#include "graph/program.h"

namespace tilework::graph {

// Infers every shape again, and computes the nodes whose inputs are all fixed. It leaves any
// DequantizeLinear whose result has more than `most_dequantised` elements, and on the CPU the
// Transposes of weights.
void fold_constants(Graph& graph, const Target& target, int64_t most_dequantised, Budget& budget);
bool stays_quantised(const Graph& graph, const Node& node, int64_t most_dequantised = kLongestList);

// Gives data to the outputs of one node, by running it as a graph of its own.
void evaluate(Graph& graph, const Node& node, const cpu::Machine& machine, Budget& budget);

// For quantised models, in this order. The first moves QuantizeLinear up and DequantizeLinear down
// past the nodes that only move values. The second makes one LookUp of any elementwise nodes from
// one 8-bit tensor to another. The third makes integer nodes of those that lie between the two.
void move_quantisation(Graph& graph);
void tabulate(Graph& graph, Budget& budget);
void recognise_quantised(Graph& graph, Budget& budget);

// Also lets go of the constants that nothing reads.
void remove_dead_nodes(Graph& graph);

// Puts one node in the place of the pieces that exporters write it as.
void recognise_formulas(Graph& graph, bool on_gpu, Budget& budget);
void recognise_attention(Graph& graph, Budget& budget);

// Moves nodes into the epilogues of layers.
void fuse(Graph& graph, bool on_gpu, Budget& budget);

// All of the above. The graph's live constants count against `memory_limit`.
void optimise(Graph& graph, const Target& target, int64_t memory_limit);

// The place of a value within the result of a Concat, where its node can write it straight away.
struct Part {
  ValueId whole;
  Shape origin;
};
std::vector<std::optional<Part>> find_parts(const Graph& graph);  // for each value

// Gives each buffer a place in the arena that no other has while it is alive.
void plan_memory(Program& program);

// Packs the constants that plans ask for, and copies the constants that steps read to a GPU. Each
// form of a constant is made once for all the programs that are alive, and sessions share it.
class ConstantPlacer {
 public:
  // Spends each packed form once, less the plain weights that such forms replace.
  static void count(const Program& program, Budget& budget);
  void place(Program& program);

 private:
  using Data = std::shared_ptr<const void>;
  struct Entry {
    std::weak_ptr<const void> plain, placed;
  };
  using Key = std::tuple<const void*, Shape, std::string>;  // data, its layout, form

  Data find_or_make(const Buffer& buffer, const Shape& layout, const std::string& form,
                    const Target& target, const std::function<Data()>& make);
  Data on_target(const Buffer& buffer, const Target& target);
  Data pack(const Step& step, size_t index, const Buffer& buffer, const Target& target);

  std::map<Key, Entry> entries_;
};

}  // namespace tilework::graph
