#include "lower/operator.h"

namespace tilework {

bool Arguments::known() const {
  return std::ranges::all_of(
      inputs, [](const auto& input) { return !input || is_known(input->tensor.shape); });
}

const Operand& Arguments::single(size_t port) const {
  require(common_size(product_of(shape(port)), 1).has_value(), Status::kBadShape,
          prototype.input(port).name, " has shape ", shape(port), "; expected one element");
  return *inputs[port];
}

int Arguments::axis(std::string_view owner) const {
  return resolve_axis(attributes.integer("axis"), owner, rank(0));
}

Tensors Arguments::tensors() const {
  Tensors tensors;
  tensors.reserve(inputs.size());
  for (const auto& input : inputs) {
    std::optional<Tensor>& tensor = tensors.emplace_back();
    if (input) tensor = input->tensor;
  }
  return tensors;
}

Inferred first_shape(const Arguments& arguments) { return arguments.shape(0); }

Inferred first_rank(const Arguments& arguments) { return of_rank(arguments.rank(0)); }

Inferred of_rank(int64_t rank) {
  return rank >= 0 && rank <= kMaxRank ? Inferred(Shape(rank, kUnknown)) : std::nullopt;
}

Inferred broadcast_shape(const Arguments& arguments) {
  Shape result;
  for (size_t port = 0; port < arguments.inputs.size(); ++port) {
    Inferred both = broadcast_together(result, arguments.shape(port));
    require(both.has_value(), Status::kBadShape, arguments.prototype.input(port).name,
            " has shape ", arguments.shape(port), "; expected one that broadcasts with ", result);
    result = std::move(*both);
  }
  return result;
}

Types prototype_types(const Arguments& arguments) {
  Types types;
  for (const Port& port : arguments.prototype.outputs)
    types.push_back(port.same_type_as >= 0 ? arguments[port.same_type_as].tensor.type
                                           : port.types.first());
  return types;
}

void require_broadcast(std::string_view name, const Shape& shape, const Shape& to) {
  bool fits = shape.size() <= to.size();
  for (size_t back = 1; fits && back <= shape.size(); ++back) {
    const int64_t size = shape[shape.size() - back];
    fits = size == 1 || common_size(size, to[to.size() - back]);
  }
  require(fits, Status::kBadShape, name, " has shape ", shape, "; expected one that broadcasts to ",
          to);
}

void require_input_shape(const Arguments& arguments, size_t port, const Shape& expected) {
  if (!arguments.inputs[port]) return;
  require(may_be_equal(arguments.shape(port), expected), Status::kBadShape,
          arguments.prototype.input(port).name, " has shape ", arguments.shape(port), "; expected ",
          expected);
}

}  // namespace tilework
