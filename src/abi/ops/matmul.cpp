// MatMul's part of the C ABI.
#include "tilework/matmul.h"
#include "abi/descriptor.h"
#include "abi/options.h"
#include "ops/matmul/matmul_plan.h"

using namespace tilework;

struct infiniopMatMulPackedB : abi::Packed {};

namespace {

matmul::Attributes read_options(const infiniopMatMulOptions_t* given) {
  const auto options = abi::read_options<infiniopMatMulOptions_t>(
      given, INFINIOP_MATMUL_OPTIONS_INIT, "INFINIOP_MATMUL_OPTIONS_INIT");
  return {.epilogue = {.scale = options.scale,
                       .activation = abi::read_activation(options.activation, options.clip_min,
                                                          options.clip_max, options.slope)},
          .packed_b = abi::read_flag(options.packed_b, "packed_b")};
}

}  // namespace

infiniopStatus_t infiniopInferMatMulShape(uint64_t* ndim, uint64_t* shape,
                                          infiniopTensorDescriptor_t a,
                                          infiniopTensorDescriptor_t b) {
  return abi::guard(matmul::kPrototype.name, [&] {
    abi::write_shape(
        matmul::infer_shape(abi::read_tensors(matmul::kPrototype.inputs, {a, b, nullptr, nullptr})),
        ndim, shape);
  });
}

infiniopStatus_t infiniopCreateMatMulDescriptor(
    infiniopHandle_t handle, infiniopMatMulDescriptor_t* desc, infiniopTensorDescriptor_t y,
    infiniopTensorDescriptor_t a, infiniopTensorDescriptor_t b, infiniopTensorDescriptor_t bias,
    infiniopTensorDescriptor_t residual, const infiniopMatMulOptions_t* options) {
  return abi::create(matmul::kPrototype, handle, desc, {y}, {a, b, bias, residual},
                     [&](const Tensors& inputs, const Tensors& outputs) {
                       return check(inputs, outputs, read_options(options));
                     });
}

infiniopStatus_t infiniopGetMatMulWorkspaceSize(infiniopMatMulDescriptor_t desc, uint64_t* size) {
  return abi::get_workspace_size(matmul::kPrototype, desc, size);
}

infiniopStatus_t infiniopDestroyMatMulDescriptor(infiniopMatMulDescriptor_t desc) {
  return abi::destroy(matmul::kPrototype, desc);
}

infiniopStatus_t infiniopMatMul(infiniopMatMulDescriptor_t desc, void* workspace,
                                uint64_t workspace_size, void* y, const void* a, const void* b,
                                const void* bias, const void* residual, void* stream) {
  return abi::guard(matmul::kPrototype.name, [&] {
    const abi::Descriptor& descriptor = abi::Descriptor::of(desc, matmul::kPrototype);
    descriptor.require_plain(matmul::kB);
    descriptor.run({{a, b, bias, residual}, {y}, static_cast<std::byte*>(workspace), stream},
                   workspace_size);
  });
}

infiniopStatus_t infiniopCreateMatMulPackedB(infiniopMatMulDescriptor_t desc,
                                             infiniopMatMulPackedB_t* packed, const void* b,
                                             void* stream) {
  return abi::guard(matmul::kPrototype.name, [&] {
    auto& result = abi::receiver(packed, "packed");
    result = new infiniopMatMulPackedB{
        abi::Descriptor::of(desc, matmul::kPrototype).pack(matmul::kB, b, stream)};
  });
}

infiniopStatus_t infiniopDestroyMatMulPackedB(infiniopMatMulPackedB_t packed) {
  delete packed;
  return INFINIOP_STATUS_SUCCESS;
}

infiniopStatus_t infiniopMatMulPacked(infiniopMatMulDescriptor_t desc, void* workspace,
                                      uint64_t workspace_size, void* y, const void* a,
                                      infiniopMatMulPackedB_t b, const void* bias,
                                      const void* residual, void* stream) {
  return abi::guard(matmul::kPrototype.name, [&] {
    const abi::Descriptor& descriptor = abi::Descriptor::of(desc, matmul::kPrototype);
    descriptor.run({{a, descriptor.data_of(matmul::kB, b), bias, residual},
                    {y},
                    static_cast<std::byte*>(workspace),
                    stream},
                   workspace_size);
  });
}
