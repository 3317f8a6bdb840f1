/* GroupedAttention: y = softmax(scale * q k^T) v over a cache, on the CPU, in f32, f16 or bf16.
 *
 * q and y are [batch, heads, tokens, size], and k and v [batch, kv_heads, capacity, size], with any
 * strides. Each head of k and v serves heads / kv_heads of q's. `lengths`, i32 or i64 [batch],
 * tells on each run how many keys a sequence has, the last of which is its last query's. So one
 * descriptor serves every token. A length past the capacity is refused before y is written. */
#ifndef TILEWORK_GROUPED_ATTENTION_H
#define TILEWORK_GROUPED_ATTENTION_H

#include "core.h"

#ifdef __cplusplus
extern "C" {
#endif

typedef struct infiniopGroupedAttentionDescriptor* infiniopGroupedAttentionDescriptor_t;

/* Without `lengths`, every key counts, and query i is at position i. With `causal` 1, a query sees
 * no later key. `scale` is usually 1 / sqrt(size). */
INFINIOP_API infiniopStatus_t infiniopCreateGroupedAttentionDescriptor(
    infiniopHandle_t handle, infiniopGroupedAttentionDescriptor_t* desc,
    infiniopTensorDescriptor_t y, infiniopTensorDescriptor_t q, infiniopTensorDescriptor_t k,
    infiniopTensorDescriptor_t v, infiniopTensorDescriptor_t lengths, float scale, int causal);
INFINIOP_API infiniopStatus_t
infiniopGetGroupedAttentionWorkspaceSize(infiniopGroupedAttentionDescriptor_t desc, uint64_t* size);
INFINIOP_API infiniopStatus_t infiniopGroupedAttention(infiniopGroupedAttentionDescriptor_t desc,
                                                       void* workspace, uint64_t workspace_size,
                                                       void* y, const void* q, const void* k,
                                                       const void* v, const void* lengths,
                                                       void* stream);
INFINIOP_API infiniopStatus_t
infiniopDestroyGroupedAttentionDescriptor(infiniopGroupedAttentionDescriptor_t desc);

#ifdef __cplusplus
}
#endif

#endif
