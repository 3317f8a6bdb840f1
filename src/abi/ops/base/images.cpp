// Conv, MaxPool, AvgPool and GlobalAvgPool.
#include "tilework/base/images.h"

#include "abi/arguments.h"
#include "abi/lowered.h"
#include "ops/conv/convolution.h"
#include "ops/reduce/reduce_plan.h"

namespace tilework::abi {
namespace {

constexpr std::array kConvInputs{float_port("x"), like_first("w")};
constexpr std::array kPoolInputs{float_port("x")};

constexpr Prototype kConv{"Conv", kConvInputs, kLikeFirstInput};
constexpr Prototype kMaxPool{"MaxPool", kPoolInputs, kLikeFirstInput};
constexpr Prototype kAvgPool{"AvgPool", kPoolInputs, kLikeFirstInput};
constexpr Prototype kGlobalAvgPool{"GlobalAvgPool", kPoolInputs, kLikeFirstInput};

// An attribute as the caller gave it: a 64-bit integer for each spatial axis.
struct PerAxis {
  std::string_view name;
  const void* values;
};

Settings read_window(const Operand& x, uint64_t n, std::initializer_list<PerAxis> lists) {
  require(n >= 1, Status::kBadParam, "n is 0; expected at least one spatial axis");
  require(x.rank() > 2 && n == x.shape().size() - 2, Status::kBadShape, "x has shape ", x.shape(),
          "; expected [N, C] and n = ", n, " spatial axes");
  Settings settings;
  for (const auto& [name, values] : lists) {
    const std::span list = read_list<int64_t>(values, n, name);
    settings.push_back({name, Shape(list.begin(), list.end())});
  }
  return settings;
}

void lower_conv(const Inputs& in, Lowering& out, const Settings& settings) {
  const Operand &x = *in[0], &w = *in[1], &y = out.output(0);
  require(w.rank() == x.rank() && w.shape()[1] == x.shape()[1], Status::kBadShape, "w has shape ",
          w.shape(), "; expected the rank and the channels of x, of shape ", x.shape());
  const std::span taps = std::span(w.shape()).subspan(2);
  require(std::ranges::min(taps) > 0, Status::kBadParam, "w has shape ", w.shape(),
          "; expected at least one tap");
  const AttributeMap attributes = attributes_of(find_operator("Conv"), settings);
  const Sliding sliding(attributes, x.shape(), taps);
  require_shape("y", y.tensor, image_shape(x.shape()[0], w.shape()[0], sliding.output));
  if (y.tensor.elements() > 0) conv::emit(out, conv::convolution_of(sliding, y, x, w), attributes);
}

Settings pool_settings(std::string_view op, Settings window) {
  if (op == "AveragePool") window.push_back({"count_include_pad", 1});
  return window;
}

// Beyond the three axes that the node takes, each is pooled in turn as the rows of an image.
void pool_each_axis(Lowering& out, std::string_view op, Operand x, const Sliding& sliding,
                    const Shape& taps) {
  const Operand& y = out.output(0);
  Shape shape = x.shape();
  x = out.widened(x);
  for (size_t i = 0; i < taps.size(); ++i) {
    const std::span sizes(shape);
    const Shape image{product_of(sizes.first(2 + i)), 1, shape[2 + i],
                      product_of(sizes.subspan(3 + i))};
    const Settings settings = pool_settings(op, {{"kernel_shape", Shape{taps[i], 1}},
                                                 {"pads", Shape{sliding.pads[2 * i], 0}},
                                                 {"strides", Shape{sliding.strides[i], 1}}});
    x = out.apply(op, {out.reshape(x, image)}, settings);
    shape[2 + i] = sliding.output[i];
  }
  out.copy(out.reshape(x, shape), y);
}

void lower_pool(std::string_view op, const Operand& x, Lowering& out, const Settings& window) {
  const Settings settings = pool_settings(op, window);
  const AttributeMap attributes = attributes_of(find_operator(op), settings);
  const Shape taps = read_per_axis(attributes, "kernel_shape", x.rank() - 2);
  const Sliding sliding(attributes, x.shape(), taps);
  require_shape("y", out.output(0).tensor, image_shape(x.shape()[0], x.shape()[1], sliding.output));
  if (taps.size() > 3) return pool_each_axis(out, op, x, sliding, taps);
  out.apply_into(out.output(0), op, {x}, settings);
}

void lower_global_avg_pool(const Inputs& in, Lowering& out) {
  const Operand &x = *in[0], &y = out.output(0);
  require_rank("x", x, 2, kMaxRank, "[N, C, ...]");
  require_shape("y", y.tensor, image_shape(x.shape()[0], x.shape()[1], Shape(x.rank() - 2, 1)));
  const std::vector<int> axes = first_axes(x.rank());
  if (axes.size() == 2) return out.copy(x, y);
  const reduce::Attributes spatial{.axes = {axes.begin() + 2, axes.end()}, .keepdims = true};
  out.emit(out.target.plan(check(reduce::Kind::kMean, {x.tensor}, {y.tensor}, spatial)), {&x},
           {&y});
}

}  // namespace
}  // namespace tilework::abi

using namespace tilework;
using namespace tilework::abi;

infiniopStatus_t infiniopCreateConvDescriptor(infiniopHandle_t handle,
                                              infiniopConvDescriptor_t* desc,
                                              infiniopTensorDescriptor_t y,
                                              infiniopTensorDescriptor_t x,
                                              infiniopTensorDescriptor_t w, void* pads,
                                              void* strides, void* dilations, uint64_t n) {
  return create_lowered(kConv, handle, desc, {y}, {x, w}, [&](const Inputs& in, Lowering& out) {
    lower_conv(
        in, out,
        read_window(*in[0], n, {{"pads", pads}, {"strides", strides}, {"dilations", dilations}}));
  });
}

infiniopStatus_t infiniopGetConvWorkspaceSize(infiniopConvDescriptor_t desc, uint64_t* size) {
  return get_workspace_size(kConv, desc, size);
}

infiniopStatus_t infiniopConv(infiniopConvDescriptor_t desc, void* workspace,
                              uint64_t workspace_size, void* y, const void* x, const void* w,
                              void* stream) {
  return run(kConv, desc, {{x, w}, {y}, static_cast<std::byte*>(workspace), stream},
             workspace_size);
}

infiniopStatus_t infiniopDestroyConvDescriptor(infiniopConvDescriptor_t desc) {
  return destroy(kConv, desc);
}

infiniopStatus_t infiniopCreateMaxPoolDescriptor(infiniopHandle_t handle,
                                                 infiniopMaxPoolDescriptor_t* desc,
                                                 infiniopTensorDescriptor_t y,
                                                 infiniopTensorDescriptor_t x,
                                                 const uint64_t* kernel_shape, const uint64_t* pads,
                                                 const int64_t* strides, uint64_t n) {
  return create_lowered(kMaxPool, handle, desc, {y}, {x}, [&](const Inputs& in, Lowering& out) {
    lower_pool("MaxPool", *in[0], out,
               read_window(*in[0], n,
                           {{"kernel_shape", kernel_shape}, {"pads", pads}, {"strides", strides}}));
  });
}

infiniopStatus_t infiniopGetMaxPoolWorkspaceSize(infiniopMaxPoolDescriptor_t desc, uint64_t* size) {
  return get_workspace_size(kMaxPool, desc, size);
}

infiniopStatus_t infiniopMaxPool(infiniopMaxPoolDescriptor_t desc, void* workspace,
                                 uint64_t workspace_size, void* y, const void* x, void* stream) {
  return run(kMaxPool, desc, {{x}, {y}, static_cast<std::byte*>(workspace), stream},
             workspace_size);
}

infiniopStatus_t infiniopDestroyMaxPoolDescriptor(infiniopMaxPoolDescriptor_t desc) {
  return destroy(kMaxPool, desc);
}

infiniopStatus_t infiniopCreateAvgPoolDescriptor(infiniopHandle_t handle,
                                                 infiniopAvgPoolDescriptor_t* desc,
                                                 infiniopTensorDescriptor_t y,
                                                 infiniopTensorDescriptor_t x,
                                                 const uint64_t* kernel_shape, const uint64_t* pads,
                                                 const int64_t* strides, uint64_t n) {
  return create_lowered(kAvgPool, handle, desc, {y}, {x}, [&](const Inputs& in, Lowering& out) {
    lower_pool("AveragePool", *in[0], out,
               read_window(*in[0], n,
                           {{"kernel_shape", kernel_shape}, {"pads", pads}, {"strides", strides}}));
  });
}

infiniopStatus_t infiniopGetAvgPoolWorkspaceSize(infiniopAvgPoolDescriptor_t desc, uint64_t* size) {
  return get_workspace_size(kAvgPool, desc, size);
}

infiniopStatus_t infiniopAvgPool(infiniopAvgPoolDescriptor_t desc, void* workspace,
                                 uint64_t workspace_size, void* y, const void* x, void* stream) {
  return run(kAvgPool, desc, {{x}, {y}, static_cast<std::byte*>(workspace), stream},
             workspace_size);
}

infiniopStatus_t infiniopDestroyAvgPoolDescriptor(infiniopAvgPoolDescriptor_t desc) {
  return destroy(kAvgPool, desc);
}

infiniopStatus_t infiniopCreateGlobalAvgPoolDescriptor(infiniopHandle_t handle,
                                                       infiniopGlobalAvgPoolDescriptor_t* desc,
                                                       infiniopTensorDescriptor_t y,
                                                       infiniopTensorDescriptor_t x) {
  return create_lowered(kGlobalAvgPool, handle, desc, {y}, {x}, lower_global_avg_pool);
}

infiniopStatus_t infiniopGetGlobalAvgPoolWorkspaceSize(infiniopGlobalAvgPoolDescriptor_t desc,
                                                       uint64_t* size) {
  return get_workspace_size(kGlobalAvgPool, desc, size);
}

infiniopStatus_t infiniopGlobalAvgPool(infiniopGlobalAvgPoolDescriptor_t desc, void* workspace,
                                       uint64_t workspace_size, void* y, const void* x,
                                       void* stream) {
  return run(kGlobalAvgPool, desc, {{x}, {y}, static_cast<std::byte*>(workspace), stream},
             workspace_size);
}

infiniopStatus_t infiniopDestroyGlobalAvgPoolDescriptor(infiniopGlobalAvgPoolDescriptor_t desc) {
  return destroy(kGlobalAvgPool, desc);
}
