// DataFormatDimMap's part of the C ABI.
#include "tilework/data_format_dim_map.h"
#include "abi/descriptor.h"
#include "ops/elementwise/data_format_dim_map_plan.h"

using namespace tilework;

infiniopStatus_t infiniopCreateDataFormatDimMapDescriptor(
    infiniopHandle_t handle, infiniopDataFormatDimMapDescriptor_t* desc,
    infiniopTensorDescriptor_t y, infiniopTensorDescriptor_t x, const char* src_format,
    const char* dst_format) {
  return abi::create(data_format_dim_map::kPrototype, handle, desc, {y}, {x},
                     [&](const Tensors& inputs, const Tensors& outputs) {
                       data_format_dim_map::Attributes attributes;
                       if (src_format != nullptr) attributes.src_format = src_format;
                       if (dst_format != nullptr) attributes.dst_format = dst_format;
                       return check(inputs, outputs, attributes);
                     });
}

infiniopStatus_t infiniopDataFormatDimMap(infiniopDataFormatDimMapDescriptor_t desc, void* y,
                                          const void* x, void* stream) {
  return abi::run(data_format_dim_map::kPrototype, desc,
                  {.inputs = {x}, .outputs = {y}, .stream = stream});
}

infiniopStatus_t infiniopDestroyDataFormatDimMapDescriptor(
    infiniopDataFormatDimMapDescriptor_t desc) {
  return abi::destroy(data_format_dim_map::kPrototype, desc);
}
