// A large constant that layers read only in packed forms, and that a session holds only once.
//
// A weight starts with its plain values. Once packed forms hold all of them, it frees the plain
// copy, and if a later plan asks for another form, it unpacks a new one first. It never writes to
// memory that it was given. Passes cannot read a weight's values.
#pragma once

#include "graph/graph.h"

namespace tilework::graph {

// The methods that are not const change what all transposes of a weight share, so only one thread
// at a time may call them. The memory that they return stays valid and unchanged while it is held.
class Weight {
 public:
  // `plain` has the elements of `layout`, without gaps. With `keep` it has another use, so freeing
  // it would save nothing, and the weight holds it for good.
  Weight(Bytes plain, Tensor layout, bool keep);

  // The same matrix with its axes swapped. The two share their plain and packed memory.
  std::shared_ptr<Weight> transposed() const;

  // Likewise, its plain memory as another contiguous tensor.
  std::shared_ptr<Weight> viewed_as(Tensor layout) const;

  const Tensor& layout() const { return layout_; }
  const Bytes& kept() const { return kept_; }  // null without `keep`

  // Identifies the memory: it is the same for a weight, its transposes, and the values it keeps.
  std::shared_ptr<const void> storage() const;

  // Whether that form of a view of the weight takes the place of the view's plain values.
  bool is_replaced_by(const PackedInput& form, const Tensor& view) const;

  // Returns the interned form in which `plan` reads its input `index`, a view of the weight.
  Bytes pack(const std::shared_ptr<const Plan>& plan, size_t index, const Operand& view);

  // Returns the interned plain values, for a step that reads them as they lie.
  Bytes interned_plain();

 private:
  struct Forms;

  const Bytes& plain();

  Tensor layout_;
  Bytes kept_;
  std::shared_ptr<Forms> forms_;
};

// Says for each value whether it is the Transpose of a large constant matrix, and is read only by
// layers that pack it. They can pack it from where it lies, so folding it would only make a copy.
std::vector<bool> find_transposed_weights(const Graph& graph);

// Turns those values into weights, and likewise the large constants that are only packed.
//
// It also ties embedding tables. If a product multiplies by the transpose of a table whose rows are
// gathered, or by a constant equal to that, both become one weight, and the Gather reads the
// product's packed form.
void find_weights(Graph& graph);

}  // namespace tilework::graph
