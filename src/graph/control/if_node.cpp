// The end of a conditional. The nodes of its branches carry guards, so that only one of them runs.
#include "lower/registry.h"

namespace tilework::control {
namespace {

constexpr std::array kBranches{
    Port{.name = "condition", .types = {DataType::kBool}, .by_value = true},
    Port{.name = "if_true", .types = kAllTypes},
    Port{.name = "if_false", .types = kAllTypes, .same_type_as = 1}};
constexpr std::array kChosen{Port{.name = "y", .types = kAllTypes, .same_type_as = 1}};
constexpr Prototype kIf{"If", kBranches, kChosen};

const Operand& chosen_branch(const Arguments& in) {
  return in.single(0).integers()[0] != 0 ? in[1] : in[2];
}

Inferred infer_if(const Arguments& in) { return chosen_branch(in).shape(); }

// What both branches agree on.
Inferred outline_if(const Arguments& in) {
  if (in.rank(1) != in.rank(2)) return std::nullopt;
  Shape shape = in.shape(1);
  for (size_t axis = 0; axis < shape.size(); ++axis) {
    if (shape[axis] != in.shape(2)[axis]) shape[axis] = kUnknown;
  }
  return shape;
}

std::vector<Operand> chosen(const Arguments& in, const Shapes& /*shapes*/) {
  return {chosen_branch(in)};
}

constexpr std::array kOperators{Operator{.prototype = &kIf,
                                         .infer_shapes = one_shape<infer_if>,
                                         .outline = outline_if,
                                         .views = chosen,
                                         .on_cuda = true}};

}  // namespace

std::span<const Operator> operators() { return kOperators; }

}  // namespace tilework::control
