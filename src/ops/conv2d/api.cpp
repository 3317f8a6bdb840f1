// Conv2D's part of the C ABI.
#include "abi/descriptor.h"
#include "ops/conv2d/plan.h"
#include "tilework/conv2d.h"

using namespace tilework;
using conv2d::kPrototype;

struct infiniopConv2DPackedFilter : conv2d::PackedFilter {};

namespace {

conv2d::Clamp read_activation(const infiniopConv2DOptions_t& options) {
  switch (options.activation) {
    case INFINIOP_ACTIVATION_NONE:
      return {};
    case INFINIOP_ACTIVATION_RELU:
      return {.low = 0};
    case INFINIOP_ACTIVATION_CLIP:
      return {options.clip_min, options.clip_max};
    default:
      fail(Status::kBadParam, "activation is ", options.activation,
           "; expected INFINIOP_ACTIVATION_NONE, _RELU or _CLIP");
  }
}

conv2d::Attributes read_options(const infiniopConv2DOptions_t* options) {
  if (options == nullptr) return {};
  // When the struct grows, this size stays valid and the fields after it take their defaults.
  static_assert(sizeof *options == 104);
  require(options->struct_size == sizeof *options, Status::kBadParam, "options.struct_size is ",
          options->struct_size, "; expected ", sizeof *options,
          ", as INFINIOP_CONV2D_OPTIONS_INIT sets it");
  require(
      options->algorithm == INFINIOP_CONV2D_AUTO || options->algorithm == INFINIOP_CONV2D_DIRECT,
      Status::kBadParam, "algorithm is ", options->algorithm,
      "; expected INFINIOP_CONV2D_AUTO or _DIRECT");
  require(options->packed_filter == 0 || options->packed_filter == 1, Status::kBadParam,
          "packed_filter is ", options->packed_filter, "; expected 0 or 1");
  return {.strides = std::to_array(options->strides),
          .pads = std::to_array(options->pads),
          .dilations = std::to_array(options->dilations),
          .groups = options->groups,
          .activation = read_activation(*options),
          .direct = options->algorithm == INFINIOP_CONV2D_DIRECT,
          .packed_filter = options->packed_filter == 1};
}

const conv2d::Conv2DPlan& plan_of(infiniopConv2DDescriptor_t desc, bool packed) {
  const auto& plan =
      static_cast<const conv2d::Conv2DPlan&>(abi::Descriptor::of(desc, kPrototype).plan());
  require(plan.takes_packed_filter() == packed, Status::kBadParam,
          "desc was created with packed_filter = ", packed ? 0 : 1, "; this call expects ",
          packed ? 1 : 0);
  return plan;
}

}  // namespace

infiniopStatus_t infiniopInferConv2DShape(uint64_t* shape, infiniopTensorDescriptor_t x,
                                          infiniopTensorDescriptor_t filter,
                                          const infiniopConv2DOptions_t* options) {
  return abi::guard(kPrototype.name, [&] {
    const Tensors inputs = abi::read_tensors(kPrototype.inputs, {x, filter, nullptr, nullptr});
    const Shape inferred = conv2d::infer_shape(inputs, read_options(options));
    std::ranges::copy(inferred, &abi::non_null(shape, "shape"));
  });
}

infiniopStatus_t infiniopCreateConv2DDescriptor(
    infiniopHandle_t handle, infiniopConv2DDescriptor_t* desc, infiniopTensorDescriptor_t y,
    infiniopTensorDescriptor_t x, infiniopTensorDescriptor_t filter,
    infiniopTensorDescriptor_t bias, infiniopTensorDescriptor_t residual,
    const infiniopConv2DOptions_t* options) {
  return abi::create(kPrototype, handle, desc, {y}, {x, filter, bias, residual},
                     [&](const Tensors& inputs, const Tensors& outputs) {
                       return check(inputs, outputs, read_options(options));
                     });
}

infiniopStatus_t infiniopGetConv2DWorkspaceSize(infiniopConv2DDescriptor_t desc, uint64_t* size) {
  return abi::get_workspace_size(kPrototype, desc, size);
}

infiniopStatus_t infiniopDestroyConv2DDescriptor(infiniopConv2DDescriptor_t desc) {
  return abi::destroy(kPrototype, desc);
}

infiniopStatus_t infiniopConv2D(infiniopConv2DDescriptor_t desc, void* workspace,
                                uint64_t workspace_size, void* y, const void* x, const void* filter,
                                const void* bias, const void* residual, void* stream) {
  return abi::guard(kPrototype.name, [&] {
    plan_of(desc, false);
    const Call call{{x, filter, bias, residual}, {y}, static_cast<std::byte*>(workspace), stream};
    abi::Descriptor::of(desc, kPrototype).run(call, workspace_size);
  });
}

infiniopStatus_t infiniopCreateConv2DPackedFilter(infiniopConv2DDescriptor_t desc,
                                                  infiniopConv2DPackedFilter_t* packed,
                                                  const void* filter, void* stream) {
  return abi::guard(kPrototype.name, [&] {
    auto& result = abi::receiver(packed, "packed");
    abi::Descriptor::of(desc, kPrototype).check_input(conv2d::kFilter, filter);
    result = new infiniopConv2DPackedFilter{plan_of(desc, true).pack_filter(filter, stream)};
  });
}

infiniopStatus_t infiniopDestroyConv2DPackedFilter(infiniopConv2DPackedFilter_t packed) {
  delete packed;
  return INFINIOP_STATUS_SUCCESS;
}

infiniopStatus_t infiniopConv2DAcceptsPackedFilter(infiniopConv2DDescriptor_t desc,
                                                   infiniopConv2DPackedFilter_t packed,
                                                   int* accepts) {
  return abi::guard(kPrototype.name, [&] {
    const bool same = plan_of(desc, true).filter_form() == abi::non_null(packed, "packed").form;
    abi::non_null(accepts, "accepts") = same ? 1 : 0;
  });
}

infiniopStatus_t infiniopConv2DPacked(infiniopConv2DDescriptor_t desc, void* workspace,
                                      uint64_t workspace_size, void* y, const void* x,
                                      infiniopConv2DPackedFilter_t filter, const void* bias,
                                      const void* residual, void* stream) {
  return abi::guard(kPrototype.name, [&] {
    const std::string& form = plan_of(desc, true).filter_form();
    const conv2d::PackedFilter& packed = abi::non_null(filter, "filter");
    require(packed.form == form, Status::kBadParam, "filter was packed as (", packed.form,
            "); expected (", form, ")");
    const Call call{
        {x, packed.data.get(), bias, residual}, {y}, static_cast<std::byte*>(workspace), stream};
    abi::Descriptor::of(desc, kPrototype).run(call, workspace_size, conv2d::kFilter);
  });
}
