// The GPU back end's index arithmetic and its choices of tiles, which need no GPU.
#include "core/error.h"
#include "cuda/walk.h"
#include "ops/conv/cuda/gemm_tiling.h"
#include "ops/reduce/cuda/split.h"
#include "support/array.h"

namespace tests {
namespace {

using namespace tilework::conv2d::on_gpu;
using tilework::DataType, tilework::Tensor, tilework::cuda::Divisor;

template <class T>
void check_divisions() {
  constexpr int kBits = 8 * sizeof(T) - 1;
  constexpr T kLargest = std::numeric_limits<T>::max();
  Random random(1);
  for (int trial = 0; trial < 20000; ++trial) {
    const T power = T{1} << random.between(0, kBits - 1);
    const T d =
        random.pick<T>({power, power + 1, power + (power - 1), T(random.between(1, power))});
    const T multiple = T(random.between(1, kLargest / d)) * d;
    for (const T n : {T{0}, multiple - 1, multiple, kLargest}) {
      const auto [quotient, remainder] = Divisor<T>(d).divide(n);
      ASSERT_EQ(std::pair(quotient, remainder), std::pair(n / d, n % d)) << n << " / " << d;
    }
  }
}

TEST(GpuIndexing, DivisorIsExactUpToTheLimits) {
  check_divisions<int32_t>();
  check_divisions<int64_t>();
}

TEST(GpuIndexing, WalkReachesPastThirtyTwoBits) {
  const Tensor tensor = Tensor::make("x", DataType::kF16, {70001, 3, 100003}, {-400000, 100010, 1});
  const tilework::Loop loop = fold(tilework::Loop::over(std::array{&tensor}));
  const tilework::cuda::Walk<1> walk(loop, 8);
  ASSERT_EQ(walk.packs(), int64_t{70001} * 3 * 12501);
  Random random(2);
  for (int trial = 0; trial < 1000; ++trial) {
    const int64_t pack = trial == 0 ? walk.packs() - 1 : random.between(0, walk.packs() - 1);
    const int64_t column = pack % 12501 * 8;
    EXPECT_EQ(walk.locate(pack).offsets[0],
              tilework::Odometer(loop, pack / 12501 * 100003 + column).offsets()[0]);
    EXPECT_EQ(walk.locate(pack).count, column == 100000 ? 3 : 8);
  }
}

TEST(GpuIndexing, StagedRowsShareNoBank) {
  for (int first = 0; first < 128; first += 8) {
    for (int chunk = 0; chunk < kStepChunks; ++chunk) {
      unsigned banks = 0;
      for (int row = first; row < first + 8; ++row)
        banks |= 15U << gemm::staged_offset(row, chunk) / 4 % 32;
      EXPECT_EQ(banks, ~0U);
    }
  }
}

Geometry layer(const Shape& x, const Shape& filter, int64_t pad, int64_t dilation = 1,
               bool channels_last = false) {
  const tilework::Tensors inputs{
      Tensor::make("x", DataType::kF16, x, channels_last ? channels_last_strides(x) : Shape()),
      Tensor::make("filter", DataType::kF16, filter), std::nullopt, std::nullopt};
  const tilework::conv2d::Attributes attributes{
      .pads = {pad, pad, pad, pad}, .dilations = {dilation, dilation}, .groups = x[1] / filter[1]};
  const Tensor y = Tensor::make("y", DataType::kF16, infer_shape(inputs, attributes));
  return Geometry(check(inputs, {y}, attributes));
}

TEST(GpuTiling, LoadersFollowTheLayout) {
  EXPECT_EQ(loader_for(layer({2, 64, 9, 9}, {64, 64, 3, 3}, 1, 1, true)), Loader::kChannels);
  EXPECT_EQ(loader_for(layer({2, 3, 9, 9}, {64, 3, 3, 3}, 1, 1, true)), Loader::kGather);
  EXPECT_EQ(loader_for(layer({2, 64, 4, 6}, {64, 64, 1, 1}, 0)), Loader::kPlanes);
  EXPECT_EQ(loader_for(layer({2, 64, 5, 6}, {64, 64, 1, 1}, 0)), Loader::kGather);
  EXPECT_EQ(loader_for(layer({2, 64, 4, 6}, {64, 64, 3, 3}, 1)), Loader::kGather);
}

TEST(GpuTiling, TapsWhollyInPaddingAreSkipped) {
  EXPECT_EQ(Terms(layer({1, 64, 20, 20}, {8, 64, 3, 3}, 19, 19)).steps(), 18);
  EXPECT_EQ(Terms(layer({1, 64, 20, 20}, {8, 64, 3, 3}, 20, 20)).steps(), 2);
}

TEST(GpuTiling, SmallProblemsAreSplitAndLargeOnesTakeLargeTiles) {
  const auto tiling = [](const Geometry& g) { return choose_tiling(g, 108, ""); };
  const gemm::Tiling large = tiling(layer({100000, 256, 200, 200}, {256, 256, 3, 3}, 1));
  EXPECT_EQ(large.name(), "gemm 128x128");
  EXPECT_EQ(large.splits, 1);
  EXPECT_EQ(large.blocks, int64_t{100000} * 200 * 200 / 128 * 2);
  EXPECT_GT(tiling(layer({1, 640, 5, 5}, {640, 640, 3, 3}, 1)).blocks, 54);
  EXPECT_EQ(tiling(layer({90, 384, 30, 30}, {384, 12, 3, 3}, 1)).name(), "gemm 128x16");
}

TEST(GpuTiling, LongAxesAreRefused) {
  EXPECT_THROW(layer({1, 1, 1, int64_t{1} << 31}, {1, 1, 1, 1}, 0), tilework::Error);
}

TEST(GpuTiling, ReductionsFillTheGpuWithBoundedWorkspace) {
  using namespace tilework::reduce;
  const auto split = [](const Shape& shape, const Shape& axes) {
    const tilework::Tensors src{Tensor::make("src", DataType::kF32, shape)};
    const Tensor dst = Tensor::make("dst", DataType::kF32, infer_shape(Kind::kSum, src, {axes}));
    return Split(check(Kind::kSum, src, {dst}, {axes}), 100);
  };
  EXPECT_EQ(split({1000000, 48}, {1}).team_bits, 2);
  for (const Shape& axes : {Shape{0}, Shape{1}, Shape{2}, Shape{0, 2}, Shape{0, 1}, Shape{}}) {
    const Split each = split({3000, 2000, 1000}, axes);
    EXPECT_GE((each.items << each.team_bits) * each.chunks, 200000);
    EXPECT_GE(each.chunks * each.chunk_terms, each.terms);
    EXPECT_TRUE(each.chunks == 1 || each.items * each.chunks <= 409600);
  }
}

}  // namespace
}  // namespace tests
