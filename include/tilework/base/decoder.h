/* The base operators of infiniop that a transformer's decoder needs. */
#ifndef TILEWORK_BASE_DECODER_H
#define TILEWORK_BASE_DECODER_H

#include "../core.h"

#ifdef __cplusplus
extern "C" {
#endif

/* y = w * x / sqrt(mean(x * x) + epsilon) along the last axis. w has x's type or is f32. y may
 * lie exactly over x. */
INFINIOP_DECLARE_DESCRIPTOR(RMSNorm);
INFINIOP_API infiniopStatus_t infiniopCreateRMSNormDescriptor(
    infiniopHandle_t handle, infiniopRMSNormDescriptor_t* desc, infiniopTensorDescriptor_t y,
    infiniopTensorDescriptor_t x, infiniopTensorDescriptor_t w, float epsilon);
INFINIOP_API infiniopStatus_t infiniopGetRMSNormWorkspaceSize(infiniopRMSNormDescriptor_t desc,
                                                              uint64_t* size);
INFINIOP_API infiniopStatus_t infiniopRMSNorm(infiniopRMSNormDescriptor_t desc, void* workspace,
                                              uint64_t workspace_size, void* y, const void* x,
                                              const void* w, void* stream);
INFINIOP_API infiniopStatus_t infiniopDestroyRMSNormDescriptor(infiniopRMSNormDescriptor_t desc);

/* Rotates each pair of neighbours in t, [T, heads, D]. pos_ids is u64 [T], and picks rows of the
 * tables, which are f32 [P, D]. */
INFINIOP_DECLARE_DESCRIPTOR(RoPE);
INFINIOP_API infiniopStatus_t infiniopCreateRoPEDescriptor(infiniopHandle_t handle,
                                                           infiniopRoPEDescriptor_t* desc,
                                                           infiniopTensorDescriptor_t t,
                                                           infiniopTensorDescriptor_t pos_ids,
                                                           infiniopTensorDescriptor_t sin_table,
                                                           infiniopTensorDescriptor_t cos_table);
INFINIOP_API infiniopStatus_t infiniopGetRoPEWorkspaceSize(infiniopRoPEDescriptor_t desc,
                                                           uint64_t* size);
INFINIOP_API infiniopStatus_t infiniopRoPE(infiniopRoPEDescriptor_t desc, void* workspace,
                                           uint64_t workspace_size, void* t, const void* pos_ids,
                                           const void* sin_table, const void* cos_table,
                                           void* stream);
INFINIOP_API infiniopStatus_t infiniopDestroyRoPEDescriptor(infiniopRoPEDescriptor_t desc);

/* In place on [..., S, L]. Row i becomes the softmax of its columns 0 to L - S + i, and then
 * zeros. */
INFINIOP_DECLARE_DESCRIPTOR(CausalSoftmax);
INFINIOP_API infiniopStatus_t infiniopCreateCausalSoftmaxDescriptor(
    infiniopHandle_t handle, infiniopCausalSoftmaxDescriptor_t* desc,
    infiniopTensorDescriptor_t data);
INFINIOP_API infiniopStatus_t
infiniopGetCausalSoftmaxWorkspaceSize(infiniopCausalSoftmaxDescriptor_t desc, uint64_t* size);
INFINIOP_API infiniopStatus_t infiniopCausalSoftmax(infiniopCausalSoftmaxDescriptor_t desc,
                                                    void* workspace, uint64_t workspace_size,
                                                    void* data, void* stream);
INFINIOP_API infiniopStatus_t
infiniopDestroyCausalSoftmaxDescriptor(infiniopCausalSoftmaxDescriptor_t desc);

/* Stores k and v, [Hkv, S, D], in the caches, [Hkv, capacity, D], from row `pos` on. Query i of
 * q, [Hq, S, D], then attends to rows 0 to pos + i. out is [S, Hq, D]. The tensors may
 * interleave. */
INFINIOP_DECLARE_DESCRIPTOR(Attention);
INFINIOP_API infiniopStatus_t infiniopCreateAttentionDescriptor(
    infiniopHandle_t handle, infiniopAttentionDescriptor_t* desc, infiniopTensorDescriptor_t out,
    infiniopTensorDescriptor_t q, infiniopTensorDescriptor_t k, infiniopTensorDescriptor_t v,
    infiniopTensorDescriptor_t k_cache, infiniopTensorDescriptor_t v_cache, uint64_t pos);
INFINIOP_API infiniopStatus_t infiniopGetAttentionWorkspaceSize(infiniopAttentionDescriptor_t desc,
                                                                uint64_t* size);
INFINIOP_API infiniopStatus_t infiniopAttention(infiniopAttentionDescriptor_t desc, void* workspace,
                                                uint64_t workspace_size, void* out, const void* q,
                                                const void* k, const void* v, void* k_cache,
                                                void* v_cache, void* stream);
INFINIOP_API infiniopStatus_t
infiniopDestroyAttentionDescriptor(infiniopAttentionDescriptor_t desc);

/* Draws an index into probs, [V], which holds logits. result is u64 [1]. Unless topp > 0, topk >
 * 1 and temperature > 0, it is the first index of the maximum. */
INFINIOP_DECLARE_DESCRIPTOR(RandomSample);
INFINIOP_API infiniopStatus_t infiniopCreateRandomSampleDescriptor(
    infiniopHandle_t handle, infiniopRandomSampleDescriptor_t* desc,
    infiniopTensorDescriptor_t result, infiniopTensorDescriptor_t probs);
INFINIOP_API infiniopStatus_t
infiniopGetRandomSampleWorkspaceSize(infiniopRandomSampleDescriptor_t desc, uint64_t* size);
INFINIOP_API infiniopStatus_t infiniopRandomSample(infiniopRandomSampleDescriptor_t desc,
                                                   void* workspace, uint64_t workspace_size,
                                                   void* result, const void* probs,
                                                   float random_val, float topp, int topk,
                                                   float temperature, void* stream);
INFINIOP_API infiniopStatus_t
infiniopDestroyRandomSampleDescriptor(infiniopRandomSampleDescriptor_t desc);

#ifdef __cplusplus
}
#endif

#endif
