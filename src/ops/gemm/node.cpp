// Gemm, alpha times a times b plus c, as a pointwise Conv2D whose pixels are the rows of a.
#include "ops/arithmetic/plan.h"
#include "ops/conv2d/plan.h"
#include "ops/registry.h"

namespace tilework::gemm {
namespace {

constexpr std::array kInputs{
    Port{.name = "a", .types = kFloats}, Port{.name = "b", .types = kFloats, .same_type_as = 0},
    Port{.name = "c", .types = kFloats, .same_type_as = 0, .optional = true},
    // In 16 bits, the product would be rounded before it is scaled.
    Port{.name = "alpha", .types = {DataType::kF32}, .same_type_as = 0, .optional = true}};
constexpr std::array kOutputs{Port{.name = "y", .types = kFloats, .same_type_as = 0}};
constexpr Prototype kPrototype{"Gemm", kInputs, kOutputs};
constexpr std::array kAttributes{AttributePort{"transpose_a", AttributeKind::kInteger, "0"},
                                 AttributePort{"transpose_b", AttributeKind::kInteger, "0"}};

// The axes of a and b along which the product sums.
std::array<size_t, 2> inner_axes(const Arguments& in) {
  return {in.attributes.flag("transpose_a") ? 0U : 1U, in.attributes.flag("transpose_b") ? 1U : 0U};
}

Inferred infer(const Arguments& in) {
  const Shape &a = in.shape(0), &b = in.shape(1);
  const auto [i, j] = inner_axes(in);
  require(a.size() == 2 && b.size() == 2 && common_size(a[i], b[j]), Status::kBadShape,
          "a has shape ", a, " and b has ", b, "; expected matrices that agree on a's axis ", i,
          " and b's axis ", j);
  Shape y{a[1 - i], b[1 - j]};
  for (int back = 1; in.inputs[2] && back <= in.rank(2); ++back) {
    const int64_t size = in.shape(2)[in.rank(2) - back];
    require(back <= 2 && (size == 1 || common_size(size, y[2 - back])), Status::kBadShape,
            "c has shape ", in.shape(2), "; expected one that broadcasts to ", y);
  }
  if (in.inputs[3]) require_shape("alpha", in[3].tensor, {});
  return y;
}

// A matrix as an image of one row, with its channels along `axis`.
Operand as_image(const Operand& matrix, size_t axis) {
  const Tensor& t = matrix.tensor;
  return matrix.viewed({1, t.shape[axis], 1, t.shape[1 - axis]},
                       {0, t.strides[axis], 0, t.strides[1 - axis]});
}

void lower(const Arguments& in, Lowering& out) {
  const auto [i, j] = inner_axes(in);
  const Tensor& b = in[1].tensor;
  const Operand x = as_image(in[0], i), y = as_image(out.output(0), 1);
  const Operand filter =
      in[1].viewed({b.shape[1 - j], b.shape[j], 1, 1}, {b.strides[1 - j], b.strides[j], 0, 0});
  Tensors inputs{x.tensor, filter.tensor, std::nullopt, std::nullopt};
  const Operand *bias = nullptr, *residual = nullptr;
  if (in.inputs[2] && !in.inputs[3]) {
    const Operand c = in[2].broadcast_to(out.output(0).tensor.shape);
    if (c.tensor.strides[0] == 0) {
      inputs[conv2d::kBias] = c.viewed({c.tensor.shape[1]}, {c.tensor.strides[1]}).tensor;
      bias = &in[2];
    } else {
      inputs[conv2d::kResidual] = as_image(c, 1).tensor;
      residual = &in[2];
    }
  }
  const conv2d::Attributes attributes{.direct = true, .packed_filter = in[1].constant != nullptr};
  out.emit(out.target.plan(check(inputs, {y.tensor}, attributes)), {&x, &filter, bias, residual},
           {&y});
  if (!in.inputs[3]) return;
  const Operand& sums = out.output(0);
  if (!in.inputs[2]) return emit(out, arithmetic::Function::kMultiply, sums, {&sums, &in[3]});
  emit(out, arithmetic::Function::kScaleAndShift, sums, {&sums, &in[3], &in[2]});
}

constexpr std::array kOperators{Operator{&kPrototype, kAttributes, infer, lower}};

}  // namespace

std::span<const Operator> operators() { return kOperators; }

}  // namespace tilework::gemm
