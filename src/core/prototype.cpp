#include "core/prototype.h"

#include <numeric>

#include "core/error.h"

namespace tilework {
namespace {

void check_port(const Prototype& prototype, const Tensors& inputs, const Port& port,
                const std::optional<Tensor>& tensor) {
  if (!tensor) {
    require(port.optional, Status::kBadParam, port.name, " is null; expected a tensor descriptor");
    return;
  }
  if (port.same_type_as >= 0) {
    const DataType expected = inputs[port.same_type_as]->type;
    require(tensor->type == expected, Status::kBadType, port.name, " has type ", tensor->type,
            "; expected ", expected, ", the type of ", prototype.inputs[port.same_type_as].name);
  }
  require(port.types.contains(tensor->type), Status::kBadType, port.name, " has type ",
          tensor->type, "; expected ", port.types);
}

}  // namespace

void check_inputs(const Prototype& prototype, const Tensors& inputs) {
  for (size_t i = 0; i < inputs.size(); ++i) {
    check_port(prototype, inputs, prototype.input(i), inputs[i]);
  }
}

void check_outputs(const Prototype& prototype, const Tensors& inputs, const Tensors& outputs) {
  for (size_t i = 0; i < outputs.size(); ++i) {
    const Port& port = prototype.outputs[i];
    check_port(prototype, inputs, port, outputs[i]);
    require(!outputs[i]->may_overlap_itself(), Status::kBadStrides, port.name, " has strides ",
            outputs[i]->strides, " for shape ", outputs[i]->shape,
            "; expected an output that does not overlap itself");
  }
}

void check_outputs(const Prototype& prototype, const Tensors& inputs, const Tensors& outputs,
                   const Shape& shape) {
  check_outputs(prototype, inputs, outputs);
  for (size_t i = 0; i < outputs.size(); ++i)
    require_shape(prototype.outputs[i].name, *outputs[i], shape);
}

int resolve_axis(int64_t axis, std::string_view owner, int rank) {
  require(axis >= -rank && axis < rank, Status::kBadParam, "axis is ", axis, "; expected it in [",
          -rank, ", ", rank, "), as ", owner, " has rank ", rank);
  return static_cast<int>(axis < 0 ? axis + rank : axis);
}

std::vector<int> resolve_axes(const Shape& axes, std::string_view owner, int rank) {
  std::vector<int> resolved;
  for (const int64_t given : axes) {
    const int axis = resolve_axis(given, owner, rank);
    require(std::ranges::count(resolved, axis) == 0, Status::kBadParam, "axes ", axes,
            " repeat axis ", axis, "; expected each axis once");
    resolved.push_back(axis);
  }
  return resolved;
}

std::vector<int> first_axes(int count) {
  std::vector<int> axes(count);
  std::iota(axes.begin(), axes.end(), 0);
  return axes;
}

void require_shape(std::string_view name, const Tensor& tensor, const Shape& expected) {
  require(tensor.shape == expected, Status::kBadShape, name, " has shape ", tensor.shape,
          "; expected ", expected);
}

}  // namespace tilework
