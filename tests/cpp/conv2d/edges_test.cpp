// The promises that random problems are unlikely to put to the test.
#include <cmath>
#include <cstring>

#include "conv2d/harness.h"

namespace tests {
namespace {

void expect_reference(const Convolution& problem, const Array& y) {
  const auto [golden, scale] = problem.reference();
  EXPECT_TRUE(passes_precision(y.type(), y.values(), golden, scale));
}

TEST(Conv2D, PadsAreTopBottomLeftRight) {
  Convolution problem{Array(F32, {1, 1, 1, 2}).assign({1, 2}),
                      Array(F32, {1, 1, 1, 1}).assign({10})};
  std::ranges::copy(Shape{1, 0, 0, 2}, problem.options.pads);
  std::array<uint64_t, 4> shape{};
  ASSERT_TRUE(succeeds(infiniopInferConv2DShape(shape.data(), problem.x.descriptor(),
                                                problem.filter.descriptor(), &problem.options)));
  EXPECT_EQ(shape, (std::array<uint64_t, 4>{1, 1, 2, 4}));
  const Array y = output_for(problem);
  problem.run(Handle(), y);
  EXPECT_EQ(y.values(), (Values{0, 0, 0, 0, 10, 20, 0, 0}));
}

TEST(Conv2D, DirectIsExactOnSmallIntegersAndOnZeros) {
  for (const bool channels_last : {false, true}) {
    Convolution problem = plain_convolution(F32, {2, 32, 16, 16}, {32, 32, 3, 3}, 1, channels_last);
    problem.options.algorithm = INFINIOP_CONV2D_DIRECT;
    Random random(2);
    const auto integer = [&] { return static_cast<double>(random.between(-9, 9)); };
    problem.x.sample(0).fill(integer);
    problem.x.sample(1).fill([] { return 0; });
    problem.filter.fill(integer);
    problem.bias->fill([&] { return integer() / 8; });
    const Array y = output_for(problem, channels_last);
    const Handle handle;
    handle.force("winograd");
    EXPECT_FALSE(problem.run(handle, y).starts_with("winograd"));
    EXPECT_EQ(y.values(), problem.reference().golden);
  }
}

TEST(Conv2D, MaskedInputsMeetTheRuleOfTheirAlgorithm) {
  TILEWORK_CPU_ONLY();
  constexpr int64_t kSide = 20;
  for (const int64_t dilation : {1, 2}) {
    Convolution problem = plain_convolution(F32, {1, 32, kSide, kSide}, {16, 32, 3, 3}, dilation);
    std::ranges::fill(problem.options.dilations, dilation);
    problem.bias.reset();
    Random random(3);
    int64_t i = 0;
    problem.x.fill([&] { return i++ % kSide < 7 ? 100 * random.bell() : 0; });
    const auto [golden, scale] = problem.reference();
    const Array y = output_for(problem);
    const Handle handle;
    handle.force("winograd");
    ASSERT_TRUE(problem.run(handle, y).starts_with("winograd"));
    Values nearby(scale.size());
    for (int64_t at = 0; at < std::ssize(scale); ++at) {
      const int64_t row = at / kSide % kSide, column = at % kSide;
      for (int64_t down = std::max(-row, -int64_t{5});
           down <= std::min(kSide - 1 - row, int64_t{5}); ++down) {
        for (int64_t across = std::max(-column, -int64_t{5});
             across <= std::min(kSide - 1 - column, int64_t{5}); ++across) {
          nearby[at] = std::max(nearby[at], scale[at + down * kSide + across]);
        }
      }
      nearby[at] = std::min(nearby[at], 16 * scale[at]);
    }
    EXPECT_TRUE(passes_precision(F32, y.values(), golden, nearby));

    problem.options.algorithm = INFINIOP_CONV2D_DIRECT;
    problem.run(handle, y);
    EXPECT_TRUE(passes_precision(F32, y.values(), golden, scale));
  }
}

TEST(Conv2D, EverySixteenBitValueIsWidenedAndRoundedOnce) {
  for (const DT type : {F16, BF16}) {
    // 1.5 x lands on a tie for every odd x, and overflows at the top of the range.
    const Convolution problem{Array(type, {1, 1, 1, 65536}),
                              Array(type, {1, 1, 1, 1}).assign({1.5})};
    for (size_t bits = 0; bits < 65536; ++bits) std::memcpy(problem.x.data() + 2 * bits, &bits, 2);
    const Array y = output_for(problem);
    problem.run(Handle(), y);
    const Values x = problem.x.values(), actual = y.values();
    for (size_t i = 0; i < x.size(); ++i) {
      ASSERT_TRUE(std::isnan(x[i]) ? std::isnan(actual[i])
                                   : actual[i] == round_to(type, 1.5 * x[i]))
          << x[i] << " gave " << actual[i];
    }
  }
}

TEST(Conv2D, Bf16UsesTheDotProductWhereThereIsOne) {
  TILEWORK_CPU_ONLY();
  const Convolution problem = plain_convolution(BF16, {1, 32, 5, 5}, {32, 32, 1, 1}, 0);
  const Handle handle;
  const Array y = output_for(problem);
  EXPECT_EQ(problem.run(handle, y).find("dot-product") != std::string::npos,
            handle.machine().isa == tilework::cpu::Isa::kAvx512Bf16);
  expect_reference(problem, y);
}

TEST(Conv2D, LongSumsDoNotDrift) {
  for (const char* algorithm :
       on_gpu() ? std::vector{"gemm 128x16"} : std::vector{"pixel gemm", "channel gemm"}) {
    const Convolution problem{Array(F32, {1, 200000, 1, 1}).fill([] { return 0.1; }),
                              Array(F32, {1, 200000, 1, 1}).fill([] { return 1; })};
    const Handle handle;
    handle.force(algorithm);
    handle.resize(512, 1);
    const Array y = output_for(problem);
    problem.run(handle, y);
    EXPECT_TRUE(passes_precision(F32, y.values(), problem.reference().golden)) << algorithm;
  }
}

TEST(Conv2D, EmptyTensorsLeaveOnlyTheBias) {
  const std::vector<std::pair<Shape, Shape>> shapes{{{0, 32, 9, 9}, {32, 32, 3, 3}},
                                                    {{0, 8, 9, 9}, {8, 1, 3, 3}},
                                                    {{2, 3, 5, 5}, {0, 3, 3, 3}},
                                                    {{2, 0, 5, 5}, {70, 0, 3, 3}},
                                                    {{2, 3, 0, 5}, {4, 3, 3, 3}}};
  for (const auto& [x, filter] : shapes) {
    for (const int64_t packed : {0, 1}) {
      Convolution problem = plain_convolution(F16, x, filter, 2);
      problem.options.packed_filter = packed;
      const Array y = output_for(problem);
      problem.run(Handle(), y);
      EXPECT_EQ(y.values(), problem.reference().golden);
    }
  }
}

TEST(Conv2D, HugePadsStridesAndDilationsCostNothing) {
  for (const char* algorithm : algorithms()) {
    Convolution problem = plain_convolution(F32, {1, 4, 5, 5}, {4, 1, 3, 3}, 2000000000);
    std::ranges::fill(problem.options.strides, 1000000001);
    std::ranges::fill(problem.options.dilations, 1000000000);
    const Handle handle;
    handle.force(algorithm);
    const Array y = output_for(problem);
    EXPECT_LT(Prepared(handle, problem, y).workspace.size(), 65536U * infiniopGetNumThreads());
    problem.run(handle, y);
    expect_reference(problem, y);
  }
}

TEST(Conv2D, CrossedClipBoundsGiveTheUpperOne) {
  Convolution problem = plain_convolution(F32, {1, 1, 1, 3}, {1, 1, 1, 1}, 0);
  problem.options.activation = INFINIOP_ACTIVATION_CLIP;
  problem.options.clip_min = 2;
  problem.options.clip_max = 1;
  const Array y = output_for(problem);
  problem.run(Handle(), y);
  EXPECT_EQ(y.values(), (Values{1, 1, 1}));
}

TEST(Conv2D, WorkspaceAndPackedFormDoNotFollowTheBatch) {
  for (const Shape& filter : {Shape{32, 32, 3, 3}, Shape{32, 32, 1, 1}, Shape{32, 1, 3, 3}}) {
    Convolution one = plain_convolution(F32, {1, 32, 7, 7}, filter, 1);
    Convolution many = plain_convolution(F32, {40, 32, 7, 7}, filter, 1);
    one.options.packed_filter = many.options.packed_filter = 1;
    const Array y = output_for(many);
    const Prepared small(Handle(), one, output_for(one)), large(Handle(), many, y);
    EXPECT_TRUE(on_gpu() || small.workspace.size() == large.workspace.size());

    const auto packed = small.pack(many.filter);
    int accepts = 0;
    ASSERT_TRUE(succeeds(infiniopConv2DAcceptsPackedFilter(large.desc(), packed.get(), &accepts)));
    EXPECT_EQ(accepts, 1);
    ASSERT_TRUE(succeeds(large.run(many, y, packed.get())));
    expect_reference(many, y);
  }
}

// Alone, it has so few tiles that the filter's transform may be fused with the products.
TEST(Conv2D, ASmallWinogradImageHasTheSameBitsInABatch) {
  if (on_gpu()) GTEST_SKIP() << "the batch decides the tiles";
  for (const bool channels_last : {false, true}) {
    Convolution many = plain_convolution(F32, {3, 128, 7, 5}, {80, 128, 3, 3}, 1, channels_last);
    Random random(5);
    const auto uneven = [&] { return static_cast<double>(random.between(-900, 1100)) / 777; };
    many.x.fill(uneven);
    many.filter.fill(uneven);
    Convolution one = many;
    one.x = many.x.sample(1);
    const Array y = output_for(many, channels_last), alone = output_for(one, channels_last);
    const Handle handle;
    handle.force("winograd");
    many.run(handle, y);
    EXPECT_TRUE(one.run(handle, alone).starts_with("winograd"));
    expect_reference(one, alone);
    EXPECT_EQ(alone.values(), y.sample(1).values());
  }
}

TEST(Conv2D, KeepsItsOwnCopyOfTensorDescriptors) {
  const Convolution problem = plain_convolution(F32, {1, 3, 6, 6}, {5, 3, 3, 3}, 1);
  const Array y = output_for(problem);
  const Prepared prepared(Handle(), problem, y);
  for (const Array* array : {&problem.x, &problem.filter, &y}) {
    std::fill_n(array->descriptor()->shape, 4, 0);
    std::fill_n(array->descriptor()->strides, 4, 0);
  }
  ASSERT_TRUE(succeeds(prepared.run(problem, y)));
  expect_reference(problem, y);
}

TEST(Conv2D, RunAllocatesNothing) {
  TILEWORK_CPU_ONLY();
  const Threads threads(3);
  const Convolution problem = plain_convolution(F32, {1, 32, 24, 24}, {32, 32, 3, 3}, 1);
  const Array y = output_for(problem);
  const Prepared prepared(Handle(), problem, y);
  ASSERT_TRUE(succeeds(prepared.run(problem, y)));
  const int64_t before = allocations();
  const infiniopStatus_t status = prepared.run(problem, y);
  EXPECT_EQ(allocations(), before);
  EXPECT_EQ(status, STATUS_SUCCESS);
}

}  // namespace
}  // namespace tests
