// Add, Relu, Expand, Rearrange and SwiGLU.
#include "tilework/base/elementwise.h"

#include <cmath>

#include "abi/lowered.h"
#include "ops/elementwise/clip_plan.h"
#include "ops/elementwise/elementwise_plan.h"

namespace tilework::abi {
namespace {

constexpr std::array kTerms{Port{.name = "a", .types = kFloats, .in_place = true},
                            like_first("b", /*in_place=*/true)};
constexpr std::array kResultC{like_first("c")};
constexpr std::array kReluInputs{Port{.name = "x", .types = kFloats, .in_place = true}};
constexpr std::array kExpandInputs{Port{.name = "x", .types = kAllTypes}};
constexpr std::array kSource{Port{.name = "src", .types = kAllTypes}};
constexpr std::array kDestination{like_first("dst")};

constexpr Prototype kAdd{"Add", kTerms, kResultC};
constexpr Prototype kRelu{"Relu", kReluInputs, kLikeFirstInput};
constexpr Prototype kExpand{"Expand", kExpandInputs, kLikeFirstInput};
constexpr Prototype kRearrange{"Rearrange", kSource, kDestination, /*interleaves=*/true};
constexpr Prototype kSwiGLU{"SwiGLU", kTerms, kResultC, /*interleaves=*/true};

void lower_add(const Inputs& in, Lowering& out) {
  const Operand &a = *in[0], &b = *in[1], &c = out.output(0);
  const std::optional<Shape> shape = broadcast_together(a.shape(), b.shape());
  require(shape.has_value(), Status::kBadShape, "a has shape ", a.shape(), " and b has ", b.shape(),
          "; expected shapes that broadcast");
  require_shape("c", c.tensor, *shape);
  elementwise::emit<functions::Add>(out, c, {&a, &b});
}

void lower_relu(const Inputs& in, Lowering& out) {
  const Operand &x = *in[0], &y = out.output(0);
  require_shape("y", y.tensor, x.shape());
  out.emit(out.target.plan(clip::check({x.tensor}, {y.tensor}, 0, INFINITY)), {&x}, {&y});
}

void lower_expand(const Inputs& in, Lowering& out) {
  require_broadcast("x", in[0]->shape(), out.output(0).shape());
  out.copy(*in[0], out.output(0));
}

void lower_rearrange(const Inputs& in, Lowering& out) {
  require_shape("dst", out.output(0).tensor, in[0]->shape());
  out.copy(*in[0], out.output(0));
}

void lower_swiglu(const Inputs& in, Lowering& out) {
  const Operand &a = *in[0], &b = *in[1], &c = out.output(0);
  require_shape("b", b.tensor, a.shape());
  require_shape("c", c.tensor, a.shape());
  elementwise::emit<functions::SwiGlu>(out, c, {&a, &b});
}

}  // namespace
}  // namespace tilework::abi

using namespace tilework;
using namespace tilework::abi;

infiniopStatus_t infiniopCreateAddDescriptor(infiniopHandle_t handle, infiniopAddDescriptor_t* desc,
                                             infiniopTensorDescriptor_t c,
                                             infiniopTensorDescriptor_t a,
                                             infiniopTensorDescriptor_t b) {
  return create_lowered(kAdd, handle, desc, {c}, {a, b}, lower_add);
}

infiniopStatus_t infiniopAdd(infiniopAddDescriptor_t desc, void* c, const void* a, const void* b,
                             void* stream) {
  return run(kAdd, desc, {.inputs = {a, b}, .outputs = {c}, .stream = stream});
}

infiniopStatus_t infiniopDestroyAddDescriptor(infiniopAddDescriptor_t desc) {
  return destroy(kAdd, desc);
}

infiniopStatus_t infiniopCreateReluDescriptor(infiniopHandle_t handle,
                                              infiniopReluDescriptor_t* desc,
                                              infiniopTensorDescriptor_t y,
                                              infiniopTensorDescriptor_t x) {
  return create_lowered(kRelu, handle, desc, {y}, {x}, lower_relu);
}

infiniopStatus_t infiniopRelu(infiniopReluDescriptor_t desc, void* y, const void* x, void* stream) {
  return run(kRelu, desc, {.inputs = {x}, .outputs = {y}, .stream = stream});
}

infiniopStatus_t infiniopDestroyReluDescriptor(infiniopReluDescriptor_t desc) {
  return destroy(kRelu, desc);
}

infiniopStatus_t infiniopCreateExpandDescriptor(infiniopHandle_t handle,
                                                infiniopExpandDescriptor_t* desc,
                                                infiniopTensorDescriptor_t y,
                                                infiniopTensorDescriptor_t x) {
  return create_lowered(kExpand, handle, desc, {y}, {x}, lower_expand);
}

infiniopStatus_t infiniopExpand(infiniopExpandDescriptor_t desc, void* y, const void* x,
                                void* stream) {
  return run(kExpand, desc, {.inputs = {x}, .outputs = {y}, .stream = stream});
}

infiniopStatus_t infiniopDestroyExpandDescriptor(infiniopExpandDescriptor_t desc) {
  return destroy(kExpand, desc);
}

infiniopStatus_t infiniopCreateRearrangeDescriptor(infiniopHandle_t handle,
                                                   infiniopRearrangeDescriptor_t* desc,
                                                   infiniopTensorDescriptor_t dst,
                                                   infiniopTensorDescriptor_t src) {
  return create_lowered(kRearrange, handle, desc, {dst}, {src}, lower_rearrange);
}

infiniopStatus_t infiniopRearrange(infiniopRearrangeDescriptor_t desc, void* dst, const void* src,
                                   void* stream) {
  return run(kRearrange, desc, {.inputs = {src}, .outputs = {dst}, .stream = stream});
}

infiniopStatus_t infiniopDestroyRearrangeDescriptor(infiniopRearrangeDescriptor_t desc) {
  return destroy(kRearrange, desc);
}

infiniopStatus_t infiniopCreateSwiGLUDescriptor(infiniopHandle_t handle,
                                                infiniopSwiGLUDescriptor_t* desc,
                                                infiniopTensorDescriptor_t c,
                                                infiniopTensorDescriptor_t a,
                                                infiniopTensorDescriptor_t b) {
  return create_lowered(kSwiGLU, handle, desc, {c}, {a, b}, lower_swiglu);
}

infiniopStatus_t infiniopSwiGLU(infiniopSwiGLUDescriptor_t desc, void* c, const void* a,
                                const void* b, void* stream) {
  return run(kSwiGLU, desc, {.inputs = {a, b}, .outputs = {c}, .stream = stream});
}

infiniopStatus_t infiniopDestroySwiGLUDescriptor(infiniopSwiGLUDescriptor_t desc) {
  return destroy(kSwiGLU, desc);
}
