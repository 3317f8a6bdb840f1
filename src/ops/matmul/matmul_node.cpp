// MatMul in a graph, and Gemm: alpha times a times b, plus c.
#include "lower/registry.h"
#include "ops/activation.h"
#include "ops/matmul/matmul_plan.h"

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
       {.epilogue = {.activation = read_activation(in.attributes)}, .packed_b = in[kB].packable});
}

constexpr size_t kC = 2;
constexpr std::array kGemmInputs{
    Port{.name = "a", .types = kFloats},
    Port{.name = "b", .types = kFloats, .same_type_as = kA, .packs = true},
    Port{.name = "c", .types = kFloats, .same_type_as = kA, .optional = true}};
constexpr std::array kGemmOutputs{Port{.name = "y", .types = kFloats, .same_type_as = kA}};
constexpr Prototype kGemm{"Gemm", kGemmInputs, kGemmOutputs};
constexpr std::array kGemmAttributes{AttributePort{"transpose_a", AttributeKind::kInteger, "0"},
                                     AttributePort{"transpose_b", AttributeKind::kInteger, "0"},
                                     AttributePort{"alpha", AttributeKind::kNumber, "1"},
                                     kActivation, kSlope};

bool transposes(const Arguments& in, Input port) {
  return in.attributes.flag(port == kA ? "transpose_a" : "transpose_b") && in.rank(port) > 1;
}

Inferred infer_gemm(const Arguments& in) {
  read_activation(in.attributes);
  const Shape &a = in.shape(kA), &b = in.shape(kB);
  // The axes along which the product sums.
  const int i = in.rank(kA) - (transposes(in, kA) ? 2 : 1), j = transposes(in, kB) ? 1 : 0;
  require(i >= 0 && b.size() == 2 && common_size(a[i], b[j]), Status::kBadShape, "a has shape ", a,
          " and b has ", b, "; expected matrices that agree on a's axis ", i, " and b's axis ", j);
  Shape y = a;
  y.erase(y.begin() + i);
  y.push_back(b[1 - j]);
  if (in.inputs[kC]) require_broadcast("c", in.shape(kC), y);
  return y;
}

void lower_gemm(const Arguments& in, Lowering& out) {
  const auto matrix = [&](Input port) {
    std::vector<int> axes = first_axes(in.rank(port));
    if (transposes(in, port)) std::swap(axes.rbegin()[0], axes.rbegin()[1]);
    return in[port].permuted(axes);
  };
  Arguments product{
      kPrototype, in.attributes, {matrix(kA), matrix(kB), std::nullopt, std::nullopt}};
  if (in.inputs[kC]) {
    const Operand c = in[kC].broadcast_to(out.output(0).tensor.shape);
    const Shape& strides = c.tensor.strides;
    if (std::count(strides.begin(), strides.end() - 1, 0) == c.rank() - 1) {
      product.inputs[kBias] = c.viewed({c.shape().back()}, {strides.back()});
    } else {
      product.inputs[kResidual] = c;
    }
  }
  const Epilogue epilogue{.scale = static_cast<float>(in.attributes.number("alpha")),
                          .activation = read_activation(in.attributes)};
  emit(product, out, {.epilogue = epilogue, .packed_b = in[kB].packable});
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
             .layout = Prefers::kContiguous,
             .on_cuda = true},
};

}  // namespace

std::span<const Operator> operators() { return kOperators; }

}  // namespace tilework::matmul
