// An operator's named inputs and outputs, and the checks that need nothing else.
#pragma once

#include <optional>
#include <span>
#include <string_view>
#include <vector>

#include "core/tensor.h"

namespace tilework {

struct Port {
  std::string_view name;
  TypeSet types;
  int same_type_as = -1;  // the index of an earlier input
  bool optional = false;
  bool in_place = false;  // the output may lie exactly over this input
  // In a graph:
  std::string_view alias;   // another name of an output
  bool by_value = false;    // a short list that shapes the result, and so is needed to plan
  bool shape_only = false;  // its values are never read
  bool packs = false;       // a constant here is packed
  bool variadic = false;    // any number of tensors, as the last port
};

struct Prototype {
  std::string_view name;
  std::span<const Port> inputs;
  std::span<const Port> outputs;
  bool interleaves = false;  // its tensors, of one type, may lie among each other's elements

  const Port& input(size_t index) const { return inputs[std::min(index, inputs.size() - 1)]; }
  const Port& output(size_t index) const { return outputs[std::min(index, outputs.size() - 1)]; }
};

// One entry for each port; an omitted optional input is empty.
using Tensors = std::vector<std::optional<Tensor>>;

// Presence and types. Comes before an operator's own shape inference.
void check_inputs(const Prototype& prototype, const Tensors& inputs);

// Presence, types, that no output overlaps itself, and the inferred `shape`.
void check_outputs(const Prototype& prototype, const Tensors& inputs, const Tensors& outputs);
void check_outputs(const Prototype& prototype, const Tensors& inputs, const Tensors& outputs,
                   const Shape& shape);

// The position of an axis that may count from the end. `owner` names the tensor of that rank.
int resolve_axis(int64_t axis, std::string_view owner, int rank);

// The same for several axes, each of which may occur once.
std::vector<int> resolve_axes(const Shape& axes, std::string_view owner, int rank);
std::vector<int> first_axes(int count);

void require_shape(std::string_view name, const Tensor& tensor, const Shape& expected);

}  // namespace tilework
