// A layer's large constant, which a session holds only once.
//
// A packed form that merely moves the values stands in for them. Should a later plan need another
// form, they are moved back. Passes cannot read a weight, and only the ConstantPlacer changes it.
#pragma once

#include "graph/graph.h"

namespace tilework::graph {

class Weight {
 public:
  using Data = std::shared_ptr<const void>;

  // What `plan` made of the whole weight, as its input `index`.
  struct Packed {
    std::shared_ptr<const Plan> plan;
    size_t index = 0;
    Data data;
  };

  Weight(Bytes plain, int64_t count) : plain_(std::move(plain)), count_(count) {}

  Bytes plain();

  // Lets go of the plain values if `packed` has them all; `view` is how its plan read them. Returns
  // the packed data, which may have moved into their memory.
  Data leave_to(Packed packed, const Tensor& view);

 private:
  Bytes unpack() const;

  Bytes plain_;  // null while packed_ stands in for it
  int64_t count_;
  Packed packed_;
};

// Turns the f32 constants that one layer alone reads, to pack them, into weights.
void find_weights(Graph& graph);

}  // namespace tilework::graph
