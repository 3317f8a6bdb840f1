// RMSNorm, RoPE, CausalSoftmax, Attention and RandomSample.
#include "tilework/base/decoder.h"

#include <cmath>
#include <utility>

#include "abi/lowered.h"
#include "ops/attention/rope_plan.h"
#include "ops/norm/normalization_plan.h"
#include "ops/reduce/order_plan.h"

namespace tilework::abi {
namespace {

constexpr std::array kNormInputs{Port{.name = "x", .types = kFloats, .in_place = true},
                                 float_port("w")};
constexpr std::array kRopeInputs{Port{.name = "pos_ids", .types = {DataType::kU64}},
                                 Port{.name = "sin_table", .types = {DataType::kF32}},
                                 Port{.name = "cos_table", .types = {DataType::kF32}}};
constexpr std::array kRotated{float_port("t")};
constexpr std::array kScores{float_port("data")};
constexpr std::array kAttentionInputs{float_port("q"), like_first("k"), like_first("v")};
constexpr std::array kAttentionOutputs{like_first("out"), like_first("k_cache"),
                                       like_first("v_cache")};
constexpr std::array kLogits{float_port("probs")};
constexpr std::array kSample{Port{.name = "result", .types = {DataType::kU64}}};

constexpr Prototype kRMSNorm{"RMSNorm", kNormInputs, kLikeFirstInput};
constexpr Prototype kRoPE{"RoPE", kRopeInputs, kRotated};
constexpr Prototype kCausalSoftmax{"CausalSoftmax", {}, kScores};
constexpr Prototype kAttention{"Attention", kAttentionInputs, kAttentionOutputs,
                               /*interleaves=*/true};
constexpr Prototype kRandomSample{"RandomSample", kLogits, kSample};

void lower_rms_norm(const Inputs& in, Lowering& out, float epsilon) {
  const Operand &x = *in[0], &w = *in[1], &y = out.output(0);
  require(w.type() == x.type() || w.type() == DataType::kF32, Status::kBadType, "w has type ",
          w.type(), "; expected f32 or ", x.type(), ", the type of x");
  require_rank("x", x, 1, kMaxRank, "[..., D]");
  require_shape("w", w.tensor, {x.shape().back()});
  require_shape("y", y.tensor, x.shape());
  require(epsilon >= 0, Status::kBadParam, "epsilon is ", epsilon, "; expected at least 0");
  if (!out.target.gpu) return out.apply_into(y, "RMSNormalization", {x, w}, {{"epsilon", epsilon}});
  const Operand wide = out.widened(x);
  const Operand mean =
      out.apply("ReduceMean", {out.apply("Mul", {wide, wide}), out.list({-1})}, {{"keepdims", 1}});
  const Operand root =
      out.apply("Sqrt", {out.apply("Add", {mean, out.scalar(DataType::kF32, epsilon)})});
  out.apply_into(y, "Mul", {out.apply("Div", {wide, root}), out.widened(w)});
}

void lower_rope(const Inputs& in, Lowering& out) {
  const Operand &t = out.output(0), &positions = *in[0], &sin = *in[1], &cos = *in[2];
  require(t.rank() == 3 && t.shape()[2] % 2 == 0, Status::kBadShape, "t has shape ", t.shape(),
          "; expected [T, heads, D], with D even");
  require_shape("pos_ids", positions.tensor, {t.shape()[0]});
  require_rank("sin_table", sin, 2, 2, "[P, D]");
  require_shape("sin_table", sin.tensor, {sin.shape()[0], t.shape()[2]});
  require_shape("cos_table", cos.tensor, sin.shape());
  if (t.tensor.elements() == 0) return;
  const Tensor batch = t.unsqueezed(0).tensor;
  const rope::Problem problem{batch,
                              batch,
                              cos.unsqueezed(0).tensor,
                              sin.unsqueezed(0).tensor,
                              positions.tensor,
                              /*interleaved=*/true};
  out.emit(out.target.plan(problem), {&t, &cos, &sin, &positions}, {&t});
}

void lower_causal_softmax(const Inputs& /*in*/, Lowering& out) {
  const Operand& data = out.output(0);
  require(data.rank() >= 2 && data.shape().back() >= data.shape().rbegin()[1], Status::kBadShape,
          "data has shape ", data.shape(), "; expected [..., S, L], with L at least S");
  if (data.tensor.elements() == 0) return;
  const int64_t queries = data.shape().rbegin()[1], keys = data.shape().back();
  if (out.target.gpu) {
    // Each row of the mask is the one below it, shifted by one.
    const Operand sees =
        out.table(DataType::kBool, {keys + queries - 1},
                  [&](std::byte* flags) {
                    std::fill_n(std::fill_n(flags, keys, std::byte{1}), queries - 1, std::byte{0});
                  })
            .viewed({queries, keys}, {-1, 1}, queries - 1);
    const Operand seen = out.apply("Where", {data, out.scalar(data.type(), -HUGE_VAL), sees});
    return out.apply_into(data, "Where",
                          {out.apply("Softmax", {seen}), out.scalar(data.type(), 0), sees});
  }
  const Operand rows = data.tensor.strides.back() == 1 ? data : out.contiguous(data, data.type());
  out.emit(out.target.plan(normalization::CausalSoftmax{rows.tensor}), {}, {&rows});
  out.copy(rows, data);
}

// Copies new keys or values to the cache's rows from `first` on, and gives all the rows so far.
Operand extend_cache(Lowering& out, std::string_view name, const Operand& cache,
                     const Operand& rows, uint64_t first) {
  const Shape &shape = cache.shape(), &added = rows.shape();
  require(shape.size() == 3 && shape[0] == added[0] && shape[2] == added[2] &&
              std::cmp_less_equal(first, shape[1] - added[1]),
          Status::kBadShape, name, " has shape ", shape, "; expected [", added[0], ", capacity, ",
          added[2], "], with room for ", added[1], " rows from pos = ", first);
  out.copy(rows, cache.sliced(1, static_cast<int64_t>(first), added[1]));
  return cache.sliced(1, 0, static_cast<int64_t>(first) + added[1]);
}

void lower_attention(const Inputs& in, Lowering& out, uint64_t position) {
  const Operand &q = *in[0], &k = *in[1], &v = *in[2], &y = out.output(0);
  require_rank("q", q, 3, 3, "[Hq, S, D]");
  const int64_t heads = q.shape()[0], queries = q.shape()[1], size = q.shape()[2];
  require(k.rank() == 3 && k.shape()[0] > 0 && heads % k.shape()[0] == 0, Status::kBadShape,
          "k has shape ", k.shape(), "; expected [Hkv, S, D], where Hkv divides q's ", heads,
          " heads");
  const int64_t groups = k.shape()[0];
  require_shape("k", k.tensor, {groups, queries, size});
  require_shape("v", v.tensor, k.shape());
  require_shape("out", y.tensor, {queries, heads, size});
  const Operand keys = extend_cache(out, "k_cache", out.output(1), k, position);
  const Operand values = extend_cache(out, "v_cache", out.output(2), v, position);
  if (y.tensor.elements() == 0) return;
  out.apply_into(
      y.permuted({1, 0, 2}), "Attention",
      {q, keys, values, std::nullopt, std::nullopt, out.list({static_cast<int64_t>(position)})},
      {{"causal", 1}, {"zero_rows", "never"}});
}

order::Sampling check_sampling(const Tensors& inputs, const Tensors& outputs) {
  check_inputs(kRandomSample, inputs);
  const Tensor& logits = *inputs[0];
  require(logits.rank() == 1 && logits.shape[0] >= 1 && logits.shape[0] <= 1 << 30,
          Status::kBadShape, "probs has shape ", logits.shape,
          "; expected [V], with V from 1 to 2^30");
  check_outputs(kRandomSample, inputs, outputs, {1});
  return {logits};
}

}  // namespace
}  // namespace tilework::abi

using namespace tilework;
using namespace tilework::abi;

infiniopStatus_t infiniopCreateRMSNormDescriptor(infiniopHandle_t handle,
                                                 infiniopRMSNormDescriptor_t* desc,
                                                 infiniopTensorDescriptor_t y,
                                                 infiniopTensorDescriptor_t x,
                                                 infiniopTensorDescriptor_t w, float epsilon) {
  return create_lowered(kRMSNorm, handle, desc, {y}, {x, w},
                        [&](const Inputs& in, Lowering& out) { lower_rms_norm(in, out, epsilon); });
}

infiniopStatus_t infiniopGetRMSNormWorkspaceSize(infiniopRMSNormDescriptor_t desc, uint64_t* size) {
  return get_workspace_size(kRMSNorm, desc, size);
}

infiniopStatus_t infiniopRMSNorm(infiniopRMSNormDescriptor_t desc, void* workspace,
                                 uint64_t workspace_size, void* y, const void* x, const void* w,
                                 void* stream) {
  return run(kRMSNorm, desc, {{x, w}, {y}, static_cast<std::byte*>(workspace), stream},
             workspace_size);
}

infiniopStatus_t infiniopDestroyRMSNormDescriptor(infiniopRMSNormDescriptor_t desc) {
  return destroy(kRMSNorm, desc);
}

infiniopStatus_t infiniopCreateRoPEDescriptor(infiniopHandle_t handle,
                                              infiniopRoPEDescriptor_t* desc,
                                              infiniopTensorDescriptor_t t,
                                              infiniopTensorDescriptor_t pos_ids,
                                              infiniopTensorDescriptor_t sin_table,
                                              infiniopTensorDescriptor_t cos_table) {
  return create_lowered(kRoPE, handle, desc, {t}, {pos_ids, sin_table, cos_table}, lower_rope);
}

infiniopStatus_t infiniopGetRoPEWorkspaceSize(infiniopRoPEDescriptor_t desc, uint64_t* size) {
  return get_workspace_size(kRoPE, desc, size);
}

infiniopStatus_t infiniopRoPE(infiniopRoPEDescriptor_t desc, void* workspace,
                              uint64_t workspace_size, void* t, const void* pos_ids,
                              const void* sin_table, const void* cos_table, void* stream) {
  return run(kRoPE, desc,
             {{pos_ids, sin_table, cos_table}, {t}, static_cast<std::byte*>(workspace), stream},
             workspace_size);
}

infiniopStatus_t infiniopDestroyRoPEDescriptor(infiniopRoPEDescriptor_t desc) {
  return destroy(kRoPE, desc);
}

infiniopStatus_t infiniopCreateCausalSoftmaxDescriptor(infiniopHandle_t handle,
                                                       infiniopCausalSoftmaxDescriptor_t* desc,
                                                       infiniopTensorDescriptor_t data) {
  return create_lowered(kCausalSoftmax, handle, desc, {data}, {}, lower_causal_softmax);
}

infiniopStatus_t infiniopGetCausalSoftmaxWorkspaceSize(infiniopCausalSoftmaxDescriptor_t desc,
                                                       uint64_t* size) {
  return get_workspace_size(kCausalSoftmax, desc, size);
}

infiniopStatus_t infiniopCausalSoftmax(infiniopCausalSoftmaxDescriptor_t desc, void* workspace,
                                       uint64_t workspace_size, void* data, void* stream) {
  return run(kCausalSoftmax, desc, {{}, {data}, static_cast<std::byte*>(workspace), stream},
             workspace_size);
}

infiniopStatus_t infiniopDestroyCausalSoftmaxDescriptor(infiniopCausalSoftmaxDescriptor_t desc) {
  return destroy(kCausalSoftmax, desc);
}

infiniopStatus_t infiniopCreateAttentionDescriptor(
    infiniopHandle_t handle, infiniopAttentionDescriptor_t* desc, infiniopTensorDescriptor_t out,
    infiniopTensorDescriptor_t q, infiniopTensorDescriptor_t k, infiniopTensorDescriptor_t v,
    infiniopTensorDescriptor_t k_cache, infiniopTensorDescriptor_t v_cache, uint64_t pos) {
  return create_lowered(kAttention, handle, desc, {out, k_cache, v_cache}, {q, k, v},
                        [&](const Inputs& in, Lowering& out) { lower_attention(in, out, pos); });
}

infiniopStatus_t infiniopGetAttentionWorkspaceSize(infiniopAttentionDescriptor_t desc,
                                                   uint64_t* size) {
  return get_workspace_size(kAttention, desc, size);
}

infiniopStatus_t infiniopAttention(infiniopAttentionDescriptor_t desc, void* workspace,
                                   uint64_t workspace_size, void* out, const void* q, const void* k,
                                   const void* v, void* k_cache, void* v_cache, void* stream) {
  return run(kAttention, desc,
             {{q, k, v}, {out, k_cache, v_cache}, static_cast<std::byte*>(workspace), stream},
             workspace_size);
}

infiniopStatus_t infiniopDestroyAttentionDescriptor(infiniopAttentionDescriptor_t desc) {
  return destroy(kAttention, desc);
}

infiniopStatus_t infiniopCreateRandomSampleDescriptor(infiniopHandle_t handle,
                                                      infiniopRandomSampleDescriptor_t* desc,
                                                      infiniopTensorDescriptor_t result,
                                                      infiniopTensorDescriptor_t probs) {
  return create(kRandomSample, handle, desc, {result}, {probs}, check_sampling);
}

infiniopStatus_t infiniopGetRandomSampleWorkspaceSize(infiniopRandomSampleDescriptor_t desc,
                                                      uint64_t* size) {
  return get_workspace_size(kRandomSample, desc, size);
}

infiniopStatus_t infiniopRandomSample(infiniopRandomSampleDescriptor_t desc, void* workspace,
                                      uint64_t workspace_size, void* result, const void* probs,
                                      float random_val, float topp, int topk, float temperature,
                                      void* stream) {
  const order::Draw draw{random_val, topp, topk, temperature};
  return run(kRandomSample, desc,
             {{probs, &draw}, {result}, static_cast<std::byte*>(workspace), stream},
             workspace_size);
}

infiniopStatus_t infiniopDestroyRandomSampleDescriptor(infiniopRandomSampleDescriptor_t desc) {
  return destroy(kRandomSample, desc);
}
