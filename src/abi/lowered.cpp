#include "abi/lowered.h"

#include "lower/composite_plan.h"

namespace tilework::abi {

Descriptor* make_lowered(const Prototype& prototype, infiniopHandle_t handle, Descriptors outputs,
                         Descriptors inputs, const Lower& lower) {
  const Target target = Handle::of(handle).now();
  const Tensors read = read_tensors(prototype.inputs, inputs);
  const Tensors written = read_tensors(prototype.outputs, outputs);
  check_inputs(prototype, read);
  check_outputs(prototype, read, written);
  return new Descriptor(prototype, read, written, plan_composite(target, read, written, lower),
                        target);
}

void lower_node(const Prototype& prototype, const Inputs& in, Lowering& out,
                const Settings& settings) {
  const Operator& op = find_operator(prototype.name);
  const AttributeMap attributes = attributes_of(op, settings);
  const Arguments arguments{prototype, attributes, in};
  const Tensor& y = out.output(0).tensor;
  require_shape(prototype.outputs[0].name, y, *op.infer_shapes(arguments)[0]);
  if (y.elements() > 0) op.lower(arguments, out);
}

void require_rank(std::string_view name, const Operand& tensor, int least, int most,
                  std::string_view axes) {
  require(tensor.rank() >= least && tensor.rank() <= most, Status::kBadShape, name, " has shape ",
          tensor.shape(), "; expected ", axes);
}

}  // namespace tilework::abi
