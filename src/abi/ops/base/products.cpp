// Matmul, GEMM and MLP.
#include "tilework/base/products.h"

#include "abi/lowered.h"
#include "ops/elementwise/elementwise_plan.h"
#include "ops/matmul/matmul_plan.h"

namespace tilework::abi {
namespace {

constexpr size_t kAddend = 2;
constexpr std::array kFactors{
    float_port("a"), like_first("b"),
    Port{.name = "c", .types = kFloats, .same_type_as = 0, .optional = true, .in_place = true}};
constexpr std::array kMatmulOutputs{like_first("c")};
constexpr std::array kMlpInputs{float_port("x"), like_first("w12"), like_first("w3")};

constexpr Prototype kMatmul{"Matmul", std::span(kFactors).first(kAddend), kMatmulOutputs};
constexpr Prototype kGEMM{"GEMM", kFactors, kLikeFirstInput};
constexpr Prototype kMLP{"MLP", kMlpInputs, kLikeFirstInput};

// y = alpha * a b + residual, which may be null. On a CPU, a and y may be wider than b.
void multiply(Lowering& out, const Operand& y, float alpha, const Operand& a, const Operand& b,
              const Operand* residual = nullptr) {
  Tensors inputs{a.tensor, b.tensor, std::nullopt, std::nullopt};
  if (residual != nullptr) inputs[matmul::kResidual] = residual->tensor;
  out.emit(out.target.plan(matmul::problem_of(inputs, {y.tensor}, {.epilogue = {.scale = alpha}})),
           {&a, &b, nullptr, residual}, {&y});
}

// As [batch, rows, columns].
Operand matrices_of(std::string_view name, const Operand& x, bool is_transposed = false) {
  require_rank(name, x, 2, 3, "a matrix, or a batch of them");
  const Operand batch = x.rank() == 2 ? x.unsqueezed(0) : x;
  return is_transposed ? batch.permuted({0, 2, 1}) : batch;
}

struct Gemm {
  float alpha, beta;
  bool transposes_a = false, transposes_b = false;
};

void lower_gemm(const Inputs& in, Lowering& out, std::string_view result, const Gemm& gemm) {
  const Operand y = matrices_of(result, out.output(0));
  const Operand a = matrices_of("a", *in[0], gemm.transposes_a);
  const Operand b = matrices_of("b", *in[1], gemm.transposes_b);
  const auto fits = [&](const Operand& x, int axis) {
    return x.shape()[axis] == y.shape()[axis] &&
           (x.shape()[0] == 1 || x.shape()[0] == y.shape()[0]);
  };
  require(fits(a, 1) && fits(b, 2) && a.shape()[2] == b.shape()[1], Status::kBadShape,
          "a has shape ", in[0]->shape(), ", b has ", in[1]->shape(), " and ", result, " has ",
          out.output(0).shape(), "; expected ", gemm.transposes_a ? "[K, M], " : "[M, K], ",
          gemm.transposes_b ? "[N, K]" : "[K, N]", " and [M, N], with batches that are ", result,
          "'s or 1");
  if (in[kAddend]) require_broadcast("c", in[kAddend]->shape(), out.output(0).shape());
  if (!in[kAddend] || gemm.beta == 0) return multiply(out, y, gemm.alpha, a, b);
  const Operand c = in[kAddend]->broadcast_to(y.shape());
  if (gemm.beta == 1) return multiply(out, y, gemm.alpha, a, b, &c);

  // The product stays in f32, so that y is rounded once.
  const Operand product = out.temporary(dense_like(y.tensor, DataType::kF32));
  const Operand beta = out.scalar(DataType::kF32, gemm.beta);
  const auto factor = [&](const Operand& x) { return out.target.gpu ? out.widened(x) : x; };
  multiply(out, product, gemm.alpha, factor(a), factor(b));
  elementwise::emit<functions::ScaleAndShift>(out, y, {&c, &beta, &product});
}

bool is_absent(infiniopTensorDescriptor_t c) {
  return c == nullptr || c->ndim == 0 || (c->shape != nullptr && c->shape[0] == 0);
}

void lower_mlp(const Inputs& in, Lowering& out, float alpha, bool adds_y) {
  const Operand &x = *in[0], &w12 = *in[1], &w3 = *in[2], &y = out.output(0);
  require_rank("x", x, 2, 2, "[T, H]");
  require_rank("w3", w3, 2, 2, "[I, H]");
  const int64_t tokens = x.shape()[0], hidden = x.shape()[1], inner = w3.shape()[0];
  require_shape("w3", w3.tensor, {inner, hidden});
  require_shape("w12", w12.tensor, {hidden, 2 * inner});
  require_shape("y", y.tensor, x.shape());
  // A GPU's tensor cores need the second product's factors in one type.
  const DataType type = out.target.gpu ? x.type() : DataType::kF32;
  const Operand both = out.temporary(Tensor::make("x w12", type, {tokens, 2 * inner}));
  const Operand gate = both.sliced(1, 0, inner), up = both.sliced(1, inner, inner);
  multiply(out, both, 1, x, w12);
  elementwise::emit<functions::SwiGlu>(out, up, {&up, &gate});
  multiply(out, y, alpha, up, w3, adds_y ? &y : nullptr);
}

}  // namespace
}  // namespace tilework::abi

using namespace tilework;
using namespace tilework::abi;

infiniopStatus_t infiniopCreateMatmulDescriptor(infiniopHandle_t handle,
                                                infiniopMatmulDescriptor_t* desc,
                                                infiniopTensorDescriptor_t c, float alpha,
                                                infiniopTensorDescriptor_t a,
                                                infiniopTensorDescriptor_t b, float beta) {
  return create_lowered(kMatmul, handle, desc, {c}, {a, b}, [&](const Inputs& in, Lowering& out) {
    lower_gemm({in[0], in[1], out.output(0)}, out, "c", {alpha, beta});
  });
}

infiniopStatus_t infiniopGetMatmulWorkspaceSize(infiniopMatmulDescriptor_t desc, uint64_t* size) {
  return get_workspace_size(kMatmul, desc, size);
}

infiniopStatus_t infiniopMatmul(infiniopMatmulDescriptor_t desc, void* workspace,
                                uint64_t workspace_size, void* c, const void* a, const void* b,
                                void* stream) {
  return run(kMatmul, desc, {{a, b}, {c}, static_cast<std::byte*>(workspace), stream},
             workspace_size);
}

infiniopStatus_t infiniopDestroyMatmulDescriptor(infiniopMatmulDescriptor_t desc) {
  return destroy(kMatmul, desc);
}

infiniopStatus_t infiniopCreateGEMMDescriptor(
    infiniopHandle_t handle, infiniopGEMMDescriptor_t* desc, infiniopTensorDescriptor_t y,
    infiniopTensorDescriptor_t a, infiniopTensorDescriptor_t b, infiniopTensorDescriptor_t c,
    float alpha, float beta, char transA, char transB) {
  return create_lowered(kGEMM, handle, desc, {y}, {a, b, is_absent(c) ? nullptr : c},
                        [&](const Inputs& in, Lowering& out) {
                          lower_gemm(in, out, "y", {alpha, beta, transA != 0, transB != 0});
                        });
}

infiniopStatus_t infiniopGetGEMMWorkspaceSize(infiniopGEMMDescriptor_t desc, uint64_t* size) {
  return get_workspace_size(kGEMM, desc, size);
}

infiniopStatus_t infiniopGEMM(infiniopGEMMDescriptor_t desc, void* workspace,
                              uint64_t workspace_size, void* y, const void* a, const void* b,
                              const void* c, void* stream) {
  return guard(kGEMM.name, [&] {
    const Descriptor& descriptor = Descriptor::of(desc, kGEMM);
    descriptor.run({{a, b, descriptor.has_input(kAddend) ? c : nullptr},
                    {y},
                    static_cast<std::byte*>(workspace),
                    stream},
                   workspace_size);
  });
}

infiniopStatus_t infiniopDestroyGEMMDescriptor(infiniopGEMMDescriptor_t desc) {
  return destroy(kGEMM, desc);
}

infiniopStatus_t infiniopCreateMLPDescriptor(infiniopHandle_t handle, infiniopMLPDescriptor_t* desc,
                                             infiniopTensorDescriptor_t y,
                                             infiniopTensorDescriptor_t x,
                                             infiniopTensorDescriptor_t w12,
                                             infiniopTensorDescriptor_t w3, float alpha,
                                             char residual) {
  return create_lowered(
      kMLP, handle, desc, {y}, {x, w12, w3},
      [&](const Inputs& in, Lowering& out) { lower_mlp(in, out, alpha, residual != 0); });
}

infiniopStatus_t infiniopGetMLPWorkspaceSize(infiniopMLPDescriptor_t desc, uint64_t* size) {
  return get_workspace_size(kMLP, desc, size);
}

infiniopStatus_t infiniopMLP(infiniopMLPDescriptor_t desc, void* workspace, uint64_t workspace_size,
                             void* y, const void* x, const void* w12, const void* w3,
                             void* stream) {
  return run(kMLP, desc, {{x, w12, w3}, {y}, static_cast<std::byte*>(workspace), stream},
             workspace_size);
}

infiniopStatus_t infiniopDestroyMLPDescriptor(infiniopMLPDescriptor_t desc) {
  return destroy(kMLP, desc);
}
