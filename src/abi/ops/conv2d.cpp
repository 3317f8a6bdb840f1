// Conv2D's part of the C ABI.
#include "tilework/conv2d.h"
#include "abi/descriptor.h"
#include "abi/options.h"
#include "ops/conv/conv2d_plan.h"

using namespace tilework;

struct infiniopConv2DPackedFilter : abi::Packed {};

namespace {

conv2d::Attributes read_options(const infiniopConv2DOptions_t* given) {
  const auto options = abi::read_options<infiniopConv2DOptions_t>(
      given, INFINIOP_CONV2D_OPTIONS_INIT, "INFINIOP_CONV2D_OPTIONS_INIT",
      offsetof(infiniopConv2DOptions_t, slope));
  return {.strides = std::to_array(options.strides),
          .pads = std::to_array(options.pads),
          .dilations = std::to_array(options.dilations),
          .groups = options.groups,
          .activation = abi::read_activation(options.activation, options.clip_min, options.clip_max,
                                             options.slope),
          .direct = abi::read_algorithm(options.algorithm),
          .packed_filter = abi::read_flag(options.packed_filter, "packed_filter")};
}

}  // namespace

infiniopStatus_t infiniopInferConv2DShape(uint64_t* shape, infiniopTensorDescriptor_t x,
                                          infiniopTensorDescriptor_t filter,
                                          const infiniopConv2DOptions_t* options) {
  return abi::guard(conv2d::kPrototype.name, [&] {
    const Tensors inputs =
        abi::read_tensors(conv2d::kPrototype.inputs, {x, filter, nullptr, nullptr});
    const Shape inferred = conv2d::infer_shape(inputs, read_options(options));
    std::ranges::copy(inferred, &abi::non_null(shape, "shape"));
  });
}

infiniopStatus_t infiniopCreateConv2DDescriptor(
    infiniopHandle_t handle, infiniopConv2DDescriptor_t* desc, infiniopTensorDescriptor_t y,
    infiniopTensorDescriptor_t x, infiniopTensorDescriptor_t filter,
    infiniopTensorDescriptor_t bias, infiniopTensorDescriptor_t residual,
    const infiniopConv2DOptions_t* options) {
  return abi::create(conv2d::kPrototype, handle, desc, {y}, {x, filter, bias, residual},
                     [&](const Tensors& inputs, const Tensors& outputs) {
                       return check(inputs, outputs, read_options(options));
                     });
}

infiniopStatus_t infiniopGetConv2DWorkspaceSize(infiniopConv2DDescriptor_t desc, uint64_t* size) {
  return abi::get_workspace_size(conv2d::kPrototype, desc, size);
}

infiniopStatus_t infiniopDestroyConv2DDescriptor(infiniopConv2DDescriptor_t desc) {
  return abi::destroy(conv2d::kPrototype, desc);
}

infiniopStatus_t infiniopConv2D(infiniopConv2DDescriptor_t desc, void* workspace,
                                uint64_t workspace_size, void* y, const void* x, const void* filter,
                                const void* bias, const void* residual, void* stream) {
  return abi::guard(conv2d::kPrototype.name, [&] {
    const abi::Descriptor& descriptor = abi::Descriptor::of(desc, conv2d::kPrototype);
    descriptor.require_plain(conv2d::kFilter);
    descriptor.run({{x, filter, bias, residual}, {y}, static_cast<std::byte*>(workspace), stream},
                   workspace_size);
  });
}

infiniopStatus_t infiniopCreateConv2DPackedFilter(infiniopConv2DDescriptor_t desc,
                                                  infiniopConv2DPackedFilter_t* packed,
                                                  const void* filter, void* stream) {
  return abi::guard(conv2d::kPrototype.name, [&] {
    auto& result = abi::receiver(packed, "packed");
    result = new infiniopConv2DPackedFilter{
        abi::Descriptor::of(desc, conv2d::kPrototype).pack(conv2d::kFilter, filter, stream)};
  });
}

infiniopStatus_t infiniopDestroyConv2DPackedFilter(infiniopConv2DPackedFilter_t packed) {
  delete packed;
  return INFINIOP_STATUS_SUCCESS;
}

infiniopStatus_t infiniopConv2DAcceptsPackedFilter(infiniopConv2DDescriptor_t desc,
                                                   infiniopConv2DPackedFilter_t packed,
                                                   int* accepts) {
  return abi::guard(conv2d::kPrototype.name, [&] {
    const bool same = abi::Descriptor::of(desc, conv2d::kPrototype)
                          .accepts(conv2d::kFilter, abi::non_null(packed, "packed"));
    abi::non_null(accepts, "accepts") = same ? 1 : 0;
  });
}

infiniopStatus_t infiniopConv2DPacked(infiniopConv2DDescriptor_t desc, void* workspace,
                                      uint64_t workspace_size, void* y, const void* x,
                                      infiniopConv2DPackedFilter_t filter, const void* bias,
                                      const void* residual, void* stream) {
  return abi::guard(conv2d::kPrototype.name, [&] {
    const abi::Descriptor& descriptor = abi::Descriptor::of(desc, conv2d::kPrototype);
    descriptor.run({{x, descriptor.data_of(conv2d::kFilter, filter), bias, residual},
                    {y},
                    static_cast<std::byte*>(workspace),
                    stream},
                   workspace_size);
  });
}
