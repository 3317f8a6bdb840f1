// MatMul in a graph, and Gemm: alpha times a times b, plus c.
#include "ops/activation.h"
#include "ops/matmul/plan.h"
#include "ops/registry.h"

namespace tilework::matmul {
namespace {

constexpr std::array kAttributes{kActivation, kSlope};

Inferred infer(const Arguments& in) {
  read_activation(in.attributes);
  return infer_shape(in.tensors());
}

void emit(const Arguments& in, Lowering& out, const Attributes& attributes) {
  out.emit(out.target.plan(check(in.tensors(), out.output_tensors(), attributes)),
           {&in[kA], &in[kB], in.optional(kBias), in.optional(kResidual)}, {&out.output(0)});
}

void lower(const Arguments& in, Lowering& out) {
  emit(in, out,
       {.epilogue = {.activation = read_activation(in.attributes)},
        .packed_b = in[kB].constant != nullptr});
}

constexpr size_t kC = 2;
constexpr std::array kGemmInputs{
    Port{.name = "a", .types = kFloats}, Port{.name = "b", .types = kFloats, .same_type_as = kA},
    Port{.name = "c", .types = kFloats, .same_type_as = kA, .optional = true}};
constexpr std::array kGemmOutputs{Port{.name = "y", .types = kFloats, .same_type_as = kA}};
constexpr Prototype kGemm{"Gemm", kGemmInputs, kGemmOutputs};
constexpr std::array kGemmAttributes{AttributePort{"transpose_a", AttributeKind::kInteger, "0"},
                                     AttributePort{"transpose_b", AttributeKind::kInteger, "0"},
                                     AttributePort{"alpha", AttributeKind::kNumber, "1"},
                                     kActivation, kSlope};

Inferred infer_gemm(const Arguments& in) {
  read_activation(in.attributes);
  const Shape &a = in.shape(kA), &b = in.shape(kB);
  // The axes along which the product sums.
  const size_t i = in.attributes.flag("transpose_a") ? 0 : 1,
               j = in.attributes.flag("transpose_b") ? 1 : 0;
  require(a.size() == 2 && b.size() == 2 && common_size(a[i], b[j]), Status::kBadShape,
          "a has shape ", a, " and b has ", b, "; expected matrices that agree on a's axis ", i,
          " and b's axis ", j);
  Shape y{a[1 - i], b[1 - j]};
  for (int back = 1; in.inputs[kC] && back <= in.rank(kC); ++back) {
    const int64_t size = in.shape(kC)[in.rank(kC) - back];
    require(back <= 2 && (size == 1 || common_size(size, y[2 - back])), Status::kBadShape,
            "c has shape ", in.shape(kC), "; expected one that broadcasts to ", y);
  }
  return y;
}

void lower_gemm(const Arguments& in, Lowering& out) {
  const auto matrix = [&](Input port, std::string_view transposes) {
    const Tensor& t = in[port].tensor;
    return in.attributes.flag(transposes)
               ? in[port].viewed({t.shape[1], t.shape[0]}, {t.strides[1], t.strides[0]})
               : in[port];
  };
  Arguments product{
      kPrototype,
      in.attributes,
      {matrix(kA, "transpose_a"), matrix(kB, "transpose_b"), std::nullopt, std::nullopt}};
  if (in.inputs[kC]) {
    const Operand c = in[kC].broadcast_to(out.output(0).tensor.shape);
    if (c.tensor.strides[0] == 0) {
      product.inputs[kBias] = c.viewed({c.tensor.shape[1]}, {c.tensor.strides[1]});
    } else {
      product.inputs[kResidual] = c;
    }
  }
  const Epilogue epilogue{.scale = static_cast<float>(in.attributes.number("alpha")),
                          .activation = read_activation(in.attributes)};
  emit(product, out, {.epilogue = epilogue, .packed_b = in[kB].constant != nullptr});
}

constexpr std::array kOperators{
    Operator{.prototype = &kPrototype,
             .attributes = kAttributes,
             .infer_shapes = one_shape<infer>,
             .lower = lower,
             .layout = Prefers::kContiguous,
             .on_cuda = true},
    Operator{.prototype = &kGemm,
             .attributes = kGemmAttributes,
             .infer_shapes = one_shape<infer_gemm>,
             .lower = lower_gemm,
             .on_cuda = true},
};

}  // namespace

std::span<const Operator> operators() { return kOperators; }

}  // namespace tilework::matmul
