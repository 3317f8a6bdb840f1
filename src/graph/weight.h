// A large float constant that layers read only to pack it, and that a session holds only once.
//
// A packed form that merely moves the values replaces them. Should a later plan need another form,
// they are moved back. Passes cannot read a weight, and only the ConstantPlacer changes it.
#pragma once

#include "graph/graph.h"

namespace tilework::graph {

class Weight {
 public:
  // What `plan` made of a view of the weight, as its input `index`.
  struct Packed {
    std::shared_ptr<const Plan> plan;
    size_t index = 0;
    Bytes data;
  };

  // `layout` has no gaps. With `keep`, the plain values have another use, and are never replaced.
  Weight(Bytes plain, Tensor layout, bool keep)
      : layout_(std::move(layout)), kept_(keep ? plain : nullptr), plain_(std::move(plain)) {}

  const Tensor& layout() const { return layout_; }
  const Bytes& kept() const { return kept_; }  // null without `keep`

  // The plain values: the first to be packed, and the second for a program to hold.
  Bytes plain();
  Bytes interned_plain();

  // Takes the packed form of a view that begins `offset` bytes in, and returns its data, interned.
  // The plain values go once such views, like the planes of a 3-D filter, have them all.
  Bytes add_packed(Packed packed, const Tensor& view, int64_t offset);

 private:
  bool is_covered() const;

  // `Bits` is an unsigned integer as wide as an element.
  template <class Bits>
  Bytes unpack() const;

  Tensor layout_;
  Bytes kept_;
  Bytes plain_;                      // null while the parts replace it
  Tensor view_;                      // of each part
  std::map<int64_t, Packed> parts_;  // by their offsets
};

// For each value, whether it is the Transpose of a large constant matrix that only products read,
// to pack it. Folding that would only make a copy.
std::vector<bool> find_transposed_weights(const Graph& graph);

// Turns those values into weights, and likewise the large constants that are only packed.
void find_weights(Graph& graph);

}  // namespace tilework::graph
