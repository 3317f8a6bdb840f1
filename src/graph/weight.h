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

  // What `plan` made of a view of the weight, as its input `index`.
  struct Packed {
    std::shared_ptr<const Plan> plan;
    size_t index = 0;
    Data data;
  };

  Weight(Bytes plain, int64_t count) : plain_(std::move(plain)), count_(count) {}

  Bytes plain();

  // Lets go of the plain values once packed views, such as a 3-D filter's planes, have them all.
  // This one begins `offset` bytes in. Returns the packed data, which may have moved into their
  // memory.
  Data leave_to(Packed packed, const Tensor& view, int64_t offset);

 private:
  bool is_covered() const;
  Bytes unpack() const;

  Bytes plain_;  // null while the parts stand in for it
  int64_t count_;
  Tensor view_;                      // of each part
  std::map<int64_t, Packed> parts_;  // by their offsets
};

// Turns the f32 constants that one layer alone reads, to pack them, into weights.
void find_weights(Graph& graph);

}  // namespace tilework::graph
