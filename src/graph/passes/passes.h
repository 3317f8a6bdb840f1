// The passes, one file each. A pass that makes a node needless leaves it for remove_dead_nodes.
#pragma once

#include "graph/graph.h"

namespace tilework::graph {

// Infers every shape again, and computes the nodes whose inputs are all fixed. It leaves any
// DequantizeLinear whose result has more than `most_dequantised` elements, and on the CPU the
// Transposes of weights.
void fold_constants(Graph& graph, const Target& target, int64_t most_dequantised, Budget& budget);
bool stays_quantised(const Graph& graph, const Node& node, int64_t most_dequantised = kLongestList);

// For quantised models, in this order. The first moves QuantizeLinear up and DequantizeLinear down
// past the nodes that only move values. The second makes one LookUp of any elementwise nodes from
// one 8-bit tensor to another. The third makes integer nodes of those that lie between the two.
void move_quantisation(Graph& graph);
void tabulate(Graph& graph, Budget& budget);
void recognise_quantised(Graph& graph, Budget& budget);

// Makes MatMulNBits and GatherBlockQuantized of the products and lookups whose weight is
// dequantised by blocks or by columns. The second marks the values of 4 bits that must not be
// widened before.
void recognise_blocks(Graph& graph);
std::vector<bool> find_packed_codes(const Graph& graph);

// Also lets go of the constants that nothing reads.
void remove_dead_nodes(Graph& graph);

// Puts one node in the place of the pieces that exporters write it as.
void recognise_activations(Graph& graph, Budget& budget);
void recognise_norms(Graph& graph, bool on_gpu, Budget& budget);
void recognise_attention(Graph& graph, Budget& budget);

// Gives a real frequency PyTorch's phase, where an exporter's atan2 would give -pi or NaN.
void mend_phases(Graph& graph);

// Moves nodes into the epilogues of layers.
void fuse(Graph& graph, bool on_gpu, Budget& budget);

// All of the above. The graph's live constants count against `memory_limit`.
void optimise(Graph& graph, const Target& target, int64_t memory_limit);

// Stops NonMaxSuppression at the number of boxes that a later Slice keeps. It must still be one
// node.
void limit_suppression(Graph& graph);

}  // namespace tilework::graph
