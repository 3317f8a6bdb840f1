#include "ops/matmul/matmul_spec.h"

#include "core/error.h"
#include "core/shapes.h"

namespace tilework::matmul {
namespace {

constexpr std::array kInputs{
    Port{.name = "a", .types = kFloats},
    Port{.name = "b", .types = kFloats, .same_type_as = kA, .packs = true},
    Port{.name = "bias", .types = kFloats, .same_type_as = kA, .optional = true},
    Port{.name = "residual",
         .types = kFloats,
         .same_type_as = kA,
         .optional = true,
         .in_place = true},
};
constexpr std::array kOutputs{Port{.name = "y", .types = kFloats, .same_type_as = kA}};

// A tensor as a batch of matrices. A vector is one row or one column.
struct Matrices {
  Matrices(const Tensor& tensor, bool has_rows, bool has_columns) : batch(tensor.shape) {
    // Before every size is known, a tensor has no strides.
    for (size_t axis = 0; axis < batch.size(); ++axis)
      batch_strides.push_back(tensor.strides.empty() ? 0
                                                     : tensor.strides[axis] * size_of(tensor.type));
    const auto take_last = [this](int64_t& size, int64_t& stride) {
      size = batch.back();
      stride = batch_strides.back();
      batch.pop_back();
      batch_strides.pop_back();
    };
    if (has_columns) take_last(columns, strides.column);
    if (has_rows) take_last(rows, strides.row);
  }

  // Along the axis that lies `back` from the end of a batch that this one is broadcast to.
  int64_t batch_stride(size_t back) const {
    return back <= batch.size() ? batch_strides[batch.size() - back] : 0;
  }

  Shape batch, batch_strides;
  int64_t rows = 1, columns = 1;
  MatrixStrides strides;
};

Matrices left_side(const Tensor& a) { return {a, a.rank() > 1, true}; }
Matrices right_side(const Tensor& b) { return {b, true, b.rank() > 1}; }

// Also turns b's batch strides into counts of those matrices.
Loop number_matrices(Matrices& b) {
  Loop distinct{std::vector<LoopAxis>(b.batch.size())};
  int64_t count = 1;
  for (size_t axis = b.batch.size(); axis-- > 0;) {
    int64_t& stride = b.batch_strides[axis];
    if (stride == 0 && b.batch[axis] > 0) continue;
    distinct.axes[axis] = {b.batch[axis], {stride}};
    stride = count;
    count *= b.batch[axis];
  }
  return distinct;
}

}  // namespace

constinit const Prototype kPrototype{"MatMul", kInputs, kOutputs};

Shape infer_shape(const Tensors& inputs) {
  check_inputs(kPrototype, inputs);
  const Tensor &a = *inputs[kA], &b = *inputs[kB];
  const auto refuse_unless = [&](bool holds, const char* expected) {
    require(holds, Status::kBadShape, "a has shape ", a.shape, " and b has ", b.shape,
            "; expected ", expected);
  };
  refuse_unless(a.rank() > 0 && b.rank() > 0, "both to have at least one axis");
  const Matrices left = left_side(a), right = right_side(b);
  refuse_unless(common_size(left.columns, right.rows).has_value(),
                "as many columns in a as rows in b");
  std::optional<Shape> shape = broadcast_together(left.batch, right.batch);
  refuse_unless(shape.has_value(), "the axes before the last two to broadcast");
  if (a.rank() > 1) shape->push_back(left.rows);
  if (b.rank() > 1) shape->push_back(right.columns);

  const auto require_like = [&](Input port, const Shape& expected) {
    if (!inputs[port]) return;
    require(may_be_equal(inputs[port]->shape, expected), Status::kBadShape, kInputs[port].name,
            " has shape ", inputs[port]->shape, "; expected ", expected);
  };
  require_like(kBias, {right.columns});
  require_like(kResidual, *shape);
  return Tensor::make("y", a.type, *shape).shape;
}

Problem check(const Tensors& inputs, const Tensors& outputs, const Attributes& attributes) {
  check_outputs(kPrototype, inputs, outputs, infer_shape(inputs));
  check_activation(attributes.epilogue.activation);
  return problem_of(inputs, outputs, attributes);
}

Problem problem_of(const Tensors& inputs, const Tensors& outputs, const Attributes& attributes) {
  const bool has_rows = inputs[kA]->rank() > 1, has_columns = inputs[kB]->rank() > 1;
  const Matrices a = left_side(*inputs[kA]), y(*outputs[0], has_rows, has_columns);
  const Matrices residual(inputs[kResidual].value_or(*outputs[0]), has_rows, has_columns);
  Matrices b = right_side(*inputs[kB]);

  Problem problem;
  if (attributes.packed_b) problem.b_matrices = number_matrices(b);
  Loop& batch = problem.batch;
  for (size_t back = y.batch.size(); back > 0; --back) {
    batch.axes.push_back({y.batch[y.batch.size() - back],
                          {y.batch_stride(back), a.batch_stride(back), b.batch_stride(back),
                           residual.batch_stride(back)}});
  }
  batch.axes.push_back({y.rows, {y.strides.row, a.strides.row, 0, residual.strides.row}});
  batch = fold(std::move(batch), /*pin_last=*/true);
  const bool shares_b = !batch.axes.empty() && batch.axes.back().strides[Problem::kOfB] == 0;
  const LoopAxis rows = shares_b ? batch.take_innermost() : LoopAxis{};

  problem.product = {.type = inputs[kB]->type,
                     .rows = rows.size,
                     .columns = b.columns,
                     .depth = b.rows,
                     .a = {rows.strides[Problem::kOfA], a.strides.column},
                     .b = b.strides,
                     .y = {rows.strides[Problem::kOfY], y.strides.column},
                     .residual = {rows.strides[Problem::kOfResidual], residual.strides.column},
                     .bias_stride = inputs[kBias] ? inputs[kBias]->byte_stride(0) : 0,
                     .has_residual = inputs[kResidual].has_value(),
                     .epilogue = attributes.epilogue,
                     .packed_b = attributes.packed_b,
                     .wide_a = inputs[kA]->type != inputs[kB]->type,
                     .wide_y = outputs[0]->type != inputs[kB]->type};
  return problem;
}

std::string Problem::describe_b() const {
  return text(product.type, " ", Shape{b_matrices.elements(), product.depth, product.columns});
}

}  // namespace tilework::matmul
