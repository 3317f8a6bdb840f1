// GroupedAttention's part of the C ABI.
#include "tilework/grouped_attention.h"
#include "abi/lowered.h"
#include "abi/options.h"

using namespace tilework;

namespace {

constexpr std::array kGroupedInputs{
    abi::float_port("q"), abi::like_first("k"), abi::like_first("v"),
    Port{.name = "lengths", .types = kIndexTypes, .optional = true}};
constexpr Prototype kGroupedAttention{"GroupedAttention", kGroupedInputs, kLikeFirstInput};

}  // namespace

infiniopStatus_t infiniopCreateGroupedAttentionDescriptor(
    infiniopHandle_t handle, infiniopGroupedAttentionDescriptor_t* desc,
    infiniopTensorDescriptor_t y, infiniopTensorDescriptor_t q, infiniopTensorDescriptor_t k,
    infiniopTensorDescriptor_t v, infiniopTensorDescriptor_t lengths, float scale, int causal) {
  return abi::create_lowered(
      kGroupedAttention, handle, desc, {y}, {q, k, v, lengths},
      [&](const Inputs& in, Lowering& out) {
        abi::require_rank("q", *in[0], 4, 4, "[batch, heads, tokens, size]");
        abi::lower_node(
            *find_operator("Attention").prototype,
            {in[0], in[1], in[2], std::nullopt, in[3], std::nullopt, std::nullopt}, out,
            {{"scale", double{scale}}, {"causal", abi::read_flag(causal, "causal") ? 1 : 0}});
      });
}

infiniopStatus_t infiniopGetGroupedAttentionWorkspaceSize(infiniopGroupedAttentionDescriptor_t desc,
                                                          uint64_t* size) {
  return abi::get_workspace_size(kGroupedAttention, desc, size);
}

infiniopStatus_t infiniopGroupedAttention(infiniopGroupedAttentionDescriptor_t desc,
                                          void* workspace, uint64_t workspace_size, void* y,
                                          const void* q, const void* k, const void* v,
                                          const void* lengths, void* stream) {
  return abi::run(kGroupedAttention, desc,
                  {{q, k, v, lengths}, {y}, static_cast<std::byte*>(workspace), stream},
                  workspace_size);
}

infiniopStatus_t infiniopDestroyGroupedAttentionDescriptor(
    infiniopGroupedAttentionDescriptor_t desc) {
  return abi::destroy(kGroupedAttention, desc);
}
