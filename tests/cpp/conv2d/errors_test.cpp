// Each kind of bad argument: its status, its message, and that y stays as it was.
#include <cmath>

#include "conv2d/harness.h"

namespace tests {
namespace {

class BadConv2D : public testing::Test {
 protected:
  Handle handle;
  Convolution problem = plain_convolution(F32, {1, 4, 4, 4}, {4, 4, 3, 3}, 1);
  Array y = output_for(problem);

  testing::AssertionResult refused(infiniopStatus_t status, std::string_view message) {
    infiniopConv2DDescriptor_t desc = nullptr;
    const auto result = fails(problem.create(handle, &desc, y), status, message);
    EXPECT_EQ(desc, nullptr);
    return result;
  }

  void TearDown() override { EXPECT_EQ(y.buffer().bytes(), Buffer(y.buffer().size()).bytes()); }
};

TEST_F(BadConv2D, UnsupportedType) {
  problem.x = Array(I32, {1, 4, 4, 4});
  EXPECT_TRUE(
      refused(STATUS_BAD_TENSOR_DTYPE, "Conv2D: x has type i32; expected f16, bf16 or f32"));
}

TEST_F(BadConv2D, MixedTypes) {
  y = Array(F16, y.shape());
  EXPECT_TRUE(refused(STATUS_BAD_TENSOR_DTYPE, "y has type f16; expected f32, the type of x"));
  problem.residual = Array(F64, y.shape());
  EXPECT_TRUE(refused(STATUS_BAD_TENSOR_DTYPE, "residual has type f64; expected f32"));
  problem.bias = Array(BF16, {4});
  EXPECT_TRUE(refused(STATUS_BAD_TENSOR_DTYPE, "bias has type bf16; expected f32"));
  problem.filter = Array(F16, {4, 4, 3, 3});
  EXPECT_TRUE(refused(STATUS_BAD_TENSOR_DTYPE, "filter has type f16; expected f32"));
}

TEST_F(BadConv2D, Shapes) {
  y = Array(F32, {1, 4, 4, 5});
  EXPECT_TRUE(refused(STATUS_BAD_TENSOR_SHAPE, "y has shape [1, 4, 4, 5]; expected [1, 4, 4, 4]"));
  problem.residual = Array(F32, {4, 4, 4});
  EXPECT_TRUE(
      refused(STATUS_BAD_TENSOR_SHAPE, "residual has shape [4, 4, 4]; expected [1, 4, 4, 4]"));
  problem.filter = Array(F32, {4, 4, 0, 3});
  EXPECT_TRUE(refused(STATUS_BAD_TENSOR_SHAPE, "expected a height of at least 1"));
  problem.bias = Array(F32, {3});
  EXPECT_TRUE(refused(STATUS_BAD_TENSOR_SHAPE, "bias has shape [3]; expected [4]"));
  problem.filter = Array(F32, {4, 3, 3, 3});
  EXPECT_TRUE(
      refused(STATUS_BAD_TENSOR_SHAPE, "filter has shape [4, 3, 3, 3]; expected size 4 on axis 1"));
  problem.filter = Array(F32, {4, 4, 3});
  EXPECT_TRUE(refused(STATUS_BAD_TENSOR_SHAPE, "filter has shape [4, 4, 3]; expected rank 4"));
  problem.x = Array(F32, {4, 4, 4});
  EXPECT_TRUE(refused(STATUS_BAD_TENSOR_SHAPE, "x has shape [4, 4, 4]; expected rank 4"));
}

TEST_F(BadConv2D, DilatedKernelLargerThanTheInput) {
  std::ranges::fill(problem.options.pads, 0);
  std::ranges::fill(problem.options.dilations, 2);
  std::ranges::fill(problem.options.strides, 2);
  y = Array(F32, {1, 4, 1, 1});
  EXPECT_TRUE(
      refused(STATUS_BAD_TENSOR_SHAPE,
              "filter has height 3 with dilation 2; expected it to fit x's padded height of 4"));
}

TEST_F(BadConv2D, OutputTooLarge) {
  std::ranges::fill(problem.options.pads, 2000000000);
  EXPECT_TRUE(refused(STATUS_BAD_TENSOR_SHAPE,
                      "y has shape [1, 4, 4000000002, 4000000002]; expected at most 2^56"));
}

TEST_F(BadConv2D, OutputOverlapsItself) {
  y = Array(F32, y.shape(), {64, 16, 2, 1});
  EXPECT_TRUE(
      refused(STATUS_BAD_TENSOR_STRIDES, "expected an output that does not overlap itself"));
}

TEST_F(BadConv2D, Attributes) {
  const infiniopConv2DOptions_t good = problem.options;
  const auto expect = [&](std::string_view message) {
    EXPECT_TRUE(refused(STATUS_BAD_PARAM, message));
    problem.options = good;
  };
  problem.options.strides[1] = 0;
  expect("strides are [1, 0]; expected each from 1 to 2147483647");
  problem.options.pads[2] = -1;
  expect("pads are [1, 1, -1, 1]; expected each from 0");
  problem.options.pads[0] = INT64_MAX;
  expect("pads are [9223372036854775807, 1, 1, 1]");
  problem.options.dilations[0] = -2;
  expect("dilations are [-2, 1]; expected each from 1");
  problem.options.groups = 0;
  expect("groups is 0; expected at least 1");
  problem.options.groups = 3;
  expect("groups is 3; expected it to divide the 4 input and 4 output channels");
  problem.options.activation = 99;
  expect("activation is 99; expected");
  problem.options.activation = INFINIOP_ACTIVATION_CLIP;
  problem.options.clip_max = NAN;
  expect("activation clips to [0, nan]; expected bounds that are not NaN");
  problem.options.algorithm = 2;
  expect("algorithm is 2; expected");
  problem.options.packed_filter = 2;
  expect("packed_filter is 2; expected 0 or 1");
  problem.options.struct_size = 0;
  expect("options.struct_size is 0; expected 112");
}

TEST(Conv2DOptions, OfTheFirstReleasesSizeAreNotReadPastTheirEnd) {
  infiniopConv2DOptions_t options = INFINIOP_CONV2D_OPTIONS_INIT;
  options.struct_size = 104;
  options.strides[1] = 2;
  const Buffer stored(104);
  std::memcpy(stored.data(), &options, 104);
  std::array<uint64_t, 4> shape{};
  ASSERT_TRUE(succeeds(infiniopInferConv2DShape(
      shape.data(), Array(F32, {1, 1, 5, 5}).descriptor(), Array(F32, {1, 1, 1, 1}).descriptor(),
      reinterpret_cast<infiniopConv2DOptions_t*>(stored.data()))));
  EXPECT_EQ(shape, (std::array<uint64_t, 4>{1, 1, 5, 3}));
}

TEST_F(BadConv2D, NullArgumentsAtCreation) {
  infiniopConv2DDescriptor_t desc = nullptr;
  EXPECT_TRUE(fails(problem.create(nullptr, &desc, y), STATUS_BAD_PARAM, "Conv2D: handle is null"));
  EXPECT_TRUE(
      fails(problem.create(handle, nullptr, y), STATUS_MEMORY_NOT_ALLOCATED, "desc is null"));
  EXPECT_TRUE(
      fails(infiniopCreateConv2DDescriptor(handle, &desc, y.descriptor(), problem.x.descriptor(),
                                           nullptr, nullptr, nullptr, nullptr),
            STATUS_BAD_PARAM, "filter is null; expected a tensor descriptor"));
  EXPECT_TRUE(fails(infiniopInferConv2DShape(nullptr, problem.x.descriptor(),
                                             problem.filter.descriptor(), nullptr),
                    STATUS_BAD_PARAM, "shape is null"));
  uint64_t size = 0;
  EXPECT_TRUE(
      fails(infiniopGetConv2DWorkspaceSize(nullptr, &size), STATUS_BAD_PARAM, "desc is null"));
}

TEST_F(BadConv2D, Pointers) {
  handle.force("gemm 64x64");  // on a GPU, for a workspace of some size
  const Prepared prepared(handle, problem, y);
  struct Arguments {
    std::byte *workspace, *y, *x, *filter, *bias, *residual;
    uint64_t size;
  };
  const Arguments good{
      prepared.workspace.data(), y.data(), problem.x.data(),         problem.filter.data(),
      problem.bias->data(),      nullptr,  prepared.workspace.size()};
  Arguments a = good;
  const auto expect = [&](std::string_view message, infiniopStatus_t status = STATUS_BAD_PARAM) {
    EXPECT_TRUE(fails(infiniopConv2D(prepared.desc(), a.workspace, a.size, a.y, a.x, a.filter,
                                     a.bias, a.residual, nullptr),
                      status, message));
    a = good;
  };
  a.size -= 1;
  expect("expected at least " + std::to_string(good.size), STATUS_INSUFFICIENT_WORKSPACE);
  a.workspace = nullptr;
  expect("workspace is null");
  a.y = nullptr;
  expect("y is null");
  a.x = nullptr;
  expect("x is null");
  a.bias = nullptr;
  expect("bias is null");
  a.residual = good.x;
  expect("residual has data, but the descriptor was created without it");
  a.filter -= 2;
  expect("filter is misaligned; expected an address that is a multiple of 4");
  a.x = good.y;
  expect("y overlaps x");
  a.bias = good.y + 252;
  expect("y overlaps bias");
  a.workspace = good.y;
  expect("y overlaps workspace");
  a.x = good.workspace + good.size - 256;
  expect("workspace overlaps x");
}

TEST_F(BadConv2D, ResidualUnderYInAnotherLayout) {
  problem.residual = Array(F32, y.shape(), channels_last_strides(y.shape()));
  const Prepared prepared(handle, problem, y);
  problem.residual = y;
  EXPECT_TRUE(fails(prepared.run(problem, y), STATUS_BAD_PARAM, "y overlaps residual"));
}

TEST_F(BadConv2D, PackedFilters) {
  const Prepared plain(handle, problem, y);
  problem.options.packed_filter = 1;
  const Prepared packing(handle, problem, y);
  const auto packed = packing.pack(problem.filter);
  EXPECT_TRUE(fails(plain.run(problem, y, packed.get()), STATUS_BAD_PARAM,
                    "created with packed_filter = 0"));
  EXPECT_TRUE(fails(packing.run(problem, y), STATUS_BAD_PARAM, "created with packed_filter = 1"));
  infiniopConv2DPackedFilter_t none = nullptr;
  EXPECT_TRUE(fails(infiniopCreateConv2DPackedFilter(packing.desc(), &none, nullptr, nullptr),
                    STATUS_BAD_PARAM, "filter is null"));

  Convolution other = plain_convolution(F32, {1, 4, 4, 4}, {4, 4, 1, 1}, 0);
  other.options.packed_filter = 1;
  const Prepared pointwise(handle, other, y);
  int accepts = 1;
  ASSERT_TRUE(
      succeeds(infiniopConv2DAcceptsPackedFilter(pointwise.desc(), packed.get(), &accepts)));
  EXPECT_EQ(accepts, 0);
  EXPECT_TRUE(fails(pointwise.run(other, y, packed.get()), STATUS_BAD_PARAM,
                    "filter was packed as (f32 [4, 4, 3, 3]"));
}

}  // namespace
}  // namespace tests
