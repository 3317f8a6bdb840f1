// BlockMatMul's part of the C ABI.
#include "tilework/block_matmul.h"
#include "abi/lowered.h"
#include "abi/options.h"
#include "ops/blocks/blocks_plan.h"

using namespace tilework;

struct infiniopBlockWeight : blocks::Weight {};

namespace {

constexpr std::array kBlockInputs{
    abi::float_port("a"),
    Port{.name = "bias", .types = kFloats, .same_type_as = 0, .optional = true},
    Port{.name = "residual",
         .types = kFloats,
         .same_type_as = 0,
         .optional = true,
         .in_place = true}};
constexpr Prototype kBlockMatMul{"BlockMatMul", kBlockInputs, kLikeFirstInput};

constexpr std::array kBlockTerms{
    abi::float_port("scales"),
    Port{.name = "zero_points", .types = {DataType::kU8, DataType::kF32}, .optional = true}};
constexpr Prototype kBlockWeight{"BlockWeight", kBlockTerms, {}};

int64_t read_block_count(uint64_t count, std::string_view name) {
  require(count <= INT32_MAX, Status::kBadShape, name, " is ", count, "; expected less than 2^31");
  return static_cast<int64_t>(count);
}

infiniopBlockWeight* make_block_weight(infiniopHandle_t handle, const BlockFormat& format,
                                       const std::array<const void*, 3>& plain) {
  const Target target = abi::Handle::of(handle).now();
  if (target.gpu) refuse_on_cuda();
  Tensor::make("the weight", DataType::kU8, {format.columns, format.pitch});  // checks the limits
  const bool is_empty = format.columns == 0 || format.depth == 0;
  require(is_empty || (plain[0] != nullptr && plain[1] != nullptr &&
                       (plain[2] != nullptr) == format.zero_points.has_value()),
          Status::kBadParam, "the weight's data is null, or there is data without a tensor");
  return new infiniopBlockWeight{
      {.format = format, .owned = blocks::pack(format, plain, target.machine)}};
}

}  // namespace

infiniopStatus_t infiniopCreateBlockWeight(infiniopHandle_t handle, infiniopBlockWeight_t* weight,
                                           uint64_t depth, uint64_t bits, uint64_t block_size,
                                           const void* codes, infiniopTensorDescriptor_t scales,
                                           const void* scale_data,
                                           infiniopTensorDescriptor_t zero_points,
                                           const void* zero_point_data) {
  return abi::guard(kBlockWeight.name, [&] {
    auto& result = abi::receiver(weight, "weight");
    const Tensors given = abi::read_tensors(kBlockTerms, {scales, zero_points});
    check_inputs(kBlockWeight, given);
    BlockFormat format{.columns = given[0]->rank() > 0 ? given[0]->shape[0] : 0,
                       .depth = read_block_count(depth, "depth"),
                       .bits = read_block_count(bits, "bits"),
                       .block_size = read_block_count(block_size, "block_size")};
    check_block_sizes(format.bits, format.block_size);
    format.stored_depth = format.blocks() * format.block_size;
    format.pitch = format.stored_depth * format.bits / 8;
    const auto terms = [&](size_t port) {
      const Tensor& tensor = *given[port];
      require_shape(kBlockTerms[port].name, tensor, {format.columns, format.blocks()});
      return BlockFormat::Terms{tensor.type, {tensor.byte_stride(0), tensor.byte_stride(1)}};
    };
    format.scales = terms(0);
    if (given[1]) format.zero_points = terms(1);
    result = make_block_weight(handle, format, {codes, scale_data, zero_point_data});
  });
}

// A block is an f16 scale, and then 32 codes.
infiniopStatus_t infiniopCreateBlockWeightFromGguf(infiniopHandle_t handle,
                                                   infiniopBlockWeight_t* weight, int32_t type,
                                                   uint64_t columns, uint64_t depth,
                                                   const void* blocks) {
  return abi::guard(kBlockWeight.name, [&] {
    constexpr int64_t kSize = 32, kScaleBytes = 2;
    auto& result = abi::receiver(weight, "weight");
    require(type == INFINIOP_GGUF_Q4_0 || type == INFINIOP_GGUF_Q8_0, Status::kBadType, "type is ",
            type, "; expected INFINIOP_GGUF_Q4_0 or INFINIOP_GGUF_Q8_0");
    const int64_t values = read_block_count(depth, "depth"),
                  bits = type == INFINIOP_GGUF_Q4_0 ? 4 : 8;
    require(values % kSize == 0, Status::kBadShape, "depth is ", depth, "; expected a multiple of ",
            kSize);
    const int64_t block_bytes = kScaleBytes + kSize * bits / 8,
                  pitch = values / kSize * block_bytes;
    const auto* const data = static_cast<const std::byte*>(blocks);
    result = make_block_weight(handle,
                               {.columns = read_block_count(columns, "columns"),
                                .depth = values,
                                .bits = bits,
                                .block_size = kSize,
                                .is_signed = bits == 8,
                                .order = bits == 4 ? CodeOrder::kHalves : CodeOrder::kAlongDepth,
                                .stored_depth = values,
                                .pitch = pitch,
                                .gap = kScaleBytes,
                                .scales = {DataType::kF16, {pitch, block_bytes}}},
                               {data != nullptr ? data + kScaleBytes : nullptr, data, nullptr});
  });
}

infiniopStatus_t infiniopDestroyBlockWeight(infiniopBlockWeight_t weight) {
  delete weight;
  return INFINIOP_STATUS_SUCCESS;
}

infiniopStatus_t infiniopCreateBlockMatMulDescriptor(
    infiniopHandle_t handle, infiniopBlockMatMulDescriptor_t* desc, infiniopTensorDescriptor_t y,
    infiniopTensorDescriptor_t a, infiniopBlockWeight_t weight, infiniopTensorDescriptor_t bias,
    infiniopTensorDescriptor_t residual, const infiniopBlockMatMulOptions_t* options) {
  return abi::create_lowered(
      kBlockMatMul, handle, desc, {y}, {a, bias, residual}, [&](const Inputs& in, Lowering& out) {
        const auto given = abi::read_options<infiniopBlockMatMulOptions_t>(
            options, INFINIOP_BLOCK_MATMUL_OPTIONS_INIT, "INFINIOP_BLOCK_MATMUL_OPTIONS_INIT");
        const Activation activation =
            abi::read_activation(given.activation, given.clip_min, given.clip_max, given.slope);
        check_activation(activation);
        const bool int8_activations = abi::read_flag(given.int8_activations, "int8_activations");
        const blocks::Weight& w = abi::non_null(weight, "weight");
        Inputs inputs(blocks::kFactor + 1);
        inputs[blocks::kA] = in[0];
        inputs[blocks::kBias] = in[1];
        inputs[blocks::kResidual] = in[2];
        const Tensor& result = out.output(0).tensor;
        require_shape("y", result, blocks::product_shape(inputs, w.format.depth, w.format.columns));
        if (result.elements() > 0)
          blocks::emit_product(std::move(inputs), w, activation, int8_activations, out);
      });
}

infiniopStatus_t infiniopGetBlockMatMulWorkspaceSize(infiniopBlockMatMulDescriptor_t desc,
                                                     uint64_t* size) {
  return abi::get_workspace_size(kBlockMatMul, desc, size);
}

infiniopStatus_t infiniopDestroyBlockMatMulDescriptor(infiniopBlockMatMulDescriptor_t desc) {
  return abi::destroy(kBlockMatMul, desc);
}

infiniopStatus_t infiniopBlockMatMul(infiniopBlockMatMulDescriptor_t desc, void* workspace,
                                     uint64_t workspace_size, void* y, const void* a,
                                     const void* bias, const void* residual, void* stream) {
  return abi::run(kBlockMatMul, desc,
                  {{a, bias, residual}, {y}, static_cast<std::byte*>(workspace), stream},
                  workspace_size);
}
