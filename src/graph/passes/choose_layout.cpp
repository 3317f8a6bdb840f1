#include "graph/passes/passes.h"

namespace tilework::graph {

Tensor choose_layout(const Operator& op, const Arguments& arguments, const Value& output) {
  Tensor tensor = output.tensor();
  if (tensor.rank() != 4 || op.layout == Prefers::kContiguous) return tensor;
  const auto is_channels_last = [](const std::optional<Operand>& input) {
    if (!input || input->tensor.rank() != 4) return false;
    const Tensor& image = input->tensor;
    return image.strides[1] == 1 && image.shape[2] * image.shape[3] > 1;
  };
  if (op.layout == Prefers::kInputsLayout &&
      std::ranges::none_of(arguments.inputs, is_channels_last))
    return tensor;
  const Shape& shape = tensor.shape;
  return Tensor::make("the result", tensor.type, shape,
                      {tensor.strides[0], 1, shape[3] * shape[1], shape[1]});
}

}  // namespace tilework::graph
