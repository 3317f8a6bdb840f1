// MatMul through the C ABI, on each device.
#include <cmath>
#include <numeric>

#include "support/array.h"
#include "support/fixtures.h"

namespace tests {
namespace {

struct Multiplication {
  Array a, b;
  std::optional<Array> bias, residual;
  infiniopMatMulOptions_t options = INFINIOP_MATMUL_OPTIONS_INIT;

  infiniopStatus_t create(infiniopHandle_t handle, infiniopMatMulDescriptor_t* desc,
                          const Array& y) const {
    return infiniopCreateMatMulDescriptor(handle, desc, y.descriptor(), a.descriptor(),
                                          b.descriptor(), descriptor_of(bias),
                                          descriptor_of(residual), &options);
  }

  // Returns the plan.
  std::string run(const Handle& handle, const Array& y) const {
    infiniopMatMulDescriptor_t desc = nullptr;
    EXPECT_TRUE(succeeds(create(handle, &desc, y)));
    uint64_t size = 0;
    EXPECT_TRUE(succeeds(infiniopGetMatMulWorkspaceSize(desc, &size)));
    const Buffer workspace(size);
    infiniopMatMulPackedB_t packed = nullptr;
    if (options.packed_b != 0) {
      EXPECT_TRUE(succeeds(infiniopCreateMatMulPackedB(desc, &packed, b.data(), nullptr)));
    }
    EXPECT_TRUE(succeeds(handle.outcome(
        packed != nullptr ? infiniopMatMulPacked(desc, workspace.data(), size, y.data(), a.data(),
                                                 packed, data_of(bias), data_of(residual), nullptr)
                          : infiniopMatMul(desc, workspace.data(), size, y.data(), a.data(),
                                           b.data(), data_of(bias), data_of(residual), nullptr))));
    std::string plan = plan_of(desc);
    infiniopDestroyMatMulPackedB(packed);
    infiniopDestroyMatMulDescriptor(desc);
    return plan;
  }
};

struct Sizes {
  Shape batch, a_batch, b_batch;
  int64_t m, k, n;

  // Which of an operand's matrices a product of the batch reads.
  int64_t matrix_of(const Shape& own, int64_t product) const {
    int64_t matrix = 0, step = 1;
    for (size_t back = 1; back <= own.size(); ++back) {
      const int64_t size = batch[batch.size() - back], own_size = own[own.size() - back];
      matrix += product % size % own_size * step;
      product /= size;
      step *= own_size;
    }
    return matrix;
  }
};

Sizes draw_sizes(Random& random) {
  const auto size = [&] {
    return random.one_in(40)  ? 0
           : random.one_in(4) ? 16 * random.between(1, 9)
                              : random.between(1, random.pick({2, 17, 70, 300}));
  };
  for (;;) {
    Sizes s{.m = size(), .k = random.one_in(8) ? random.between(500, 2500) : size(), .n = size()};
    for (int64_t left = random.pick({0, 0, 1, 2}); left > 0; --left) {
      const int64_t count = random.between(1, 3), lone = random.between(0, 2);
      s.batch.push_back(count);
      if (lone != 1 || !s.a_batch.empty() || random.one_in(2))
        s.a_batch.push_back(lone == 1 ? 1 : count);
      if (lone != 2 || !s.b_batch.empty() || random.one_in(2))
        s.b_batch.push_back(lone == 2 ? 1 : count);
    }
    if (count_of(s.batch) * s.m * s.k * s.n <= 400000) return s;
  }
}

Array draw_array(Random& random, DT type, const Shape& shape, bool writable = false) {
  Shape strides = contiguous_strides(shape);
  if (random.one_in(4)) {
    strides = random_strides(random, shape, writable);
  } else if (shape.size() >= 2 && random.one_in(3)) {
    strides.back() = std::max<int64_t>(shape.rbegin()[1], 1);
    strides.rbegin()[1] = 1;
  }
  return {type, shape, strides, random.one_in(2)};
}

Shape joined(Shape batch, const Shape& rest) {
  batch.insert(batch.end(), rest.begin(), rest.end());
  return batch;
}

testing::AssertionResult matches_reference(const Multiplication& problem, const Sizes& s,
                                           const Values& residual, const Array& y) {
  const Values a = problem.a.values(), b = problem.b.values(),
               bias = problem.bias ? problem.bias->values() : Values(s.n);
  Values golden, scale;
  for (int64_t i = 0; i < count_of(s.batch) * s.m * s.n; ++i) {
    const int64_t product = i / s.n / s.m;
    const int64_t row = s.matrix_of(s.a_batch, product) * s.m + i / s.n % s.m;
    const int64_t column = s.matrix_of(s.b_batch, product) * s.k * s.n + i % s.n;
    double sum = bias[i % s.n] + residual[i],
           size = std::abs(bias[i % s.n]) + std::abs(residual[i]);
    for (int64_t k = 0; k < s.k; ++k) {
      const double term = problem.options.scale * a[row * s.k + k] * b[column + k * s.n];
      sum += term;
      size += std::abs(term);
    }
    golden.push_back(activate_as(problem.options, sum));
    scale.push_back(size);
  }
  return passes_precision(y.type(), y.values(), golden, scale);
}

class RandomMatMul : public testing::TestWithParam<const char*> {};

TEST_P(RandomMatMul, MatchesTheReferenceAndRepeatsItsBits) {
  for (int64_t seed = 0; seed < case_count() && !HasFailure(); ++seed) {
    Random random(seed * 17 + std::strlen(GetParam()));
    const DT type = random.pick({F32, F32, F16, BF16});
    const Sizes s = draw_sizes(random);
    const bool a_is_vector = s.m == 1 && s.a_batch.empty() && random.one_in(2);
    const bool b_is_vector = s.n == 1 && s.b_batch.empty() && random.one_in(2);
    const Shape rows = a_is_vector ? Shape() : Shape{s.m},
                columns = b_is_vector ? Shape() : Shape{s.n};
    const Shape shape = joined(joined(s.batch, rows), columns);
    const auto filled = [&](const Shape& of) {
      return draw_array(random, type, of).fill([&] { return random.bell(); });
    };
    Multiplication problem{filled(joined(joined(s.a_batch, rows), {s.k})),
                           filled(joined(joined(s.b_batch, {s.k}), columns))};
    if (random.one_in(2)) problem.bias = filled({s.n});
    if (random.one_in(3)) problem.residual = filled(shape);
    problem.options.scale = random.pick({1.0f, 1.0f, -0.375f});
    problem.options.activation = draw_activation(random);
    problem.options.clip_min = -1.5f;
    problem.options.clip_max = 6;
    problem.options.packed_b = random.one_in(3) ? 1 : 0;

    const Handle handle;
    handle.force(GetParam());
    handle.resize(random.pick<int64_t>({8, 64, 512, 2048}), seed % 2 == 0 ? 1 : 20);
    const Array y = draw_array(random, type, shape, true);
    const Threads one(1);
    const std::string plan = problem.run(handle, y);
    SCOPED_TRACE(testing::Message()
                 << "seed " << seed << ", a " << testing::PrintToString(problem.a.shape()) << ", b "
                 << testing::PrintToString(problem.b.shape()) << ": " << plan);
    const Values residual = problem.residual ? problem.residual->values() : Values(count_of(shape));
    EXPECT_TRUE(matches_reference(problem, s, residual, y));
    EXPECT_TRUE(y.gaps_untouched());

    const Threads several(random.pick({2, 3, 7}));
    const Array again(type, shape, y.strides());
    problem.run(handle, again);
    EXPECT_EQ(again.element_bytes(), y.element_bytes()) << "with more threads";
    if (!problem.residual) continue;
    problem.residual = Array(type, shape, y.strides()).assign(residual);
    problem.run(handle, *problem.residual);
    EXPECT_TRUE(matches_reference(problem, s, residual, *problem.residual)) << "over the residual";
  }
}

INSTANTIATE_TEST_SUITE_P(Each, RandomMatMul,
                         testing::ValuesIn(on_gpu() ? std::array{"gemm 64x64", "gemm 128x128"}
                                                    : std::array{"tiled", "streamed"}));

TEST(MatMul, WithPackedBARowsBitsDoNotDependOnTheOtherRows) {
  TILEWORK_CPU_ONLY();
  Random random(1);
  const auto value = [&] { return random.bell(); };
  for (const auto& [type, n] : {std::pair{F32, 85}, {F16, 85}, {BF16, 85}, {F32, 3}, {BF16, 3}}) {
    Multiplication all{Array(type, {29, 1100}).fill(value), Array(type, {1100, n}).fill(value),
                       Array(type, {n}).fill(value)};
    // A tiny value in another row changes the kernel that bf16 runs on.
    encode(type, 0x1p-100, all.a.data());
    all.options.packed_b = 1;
    all.options.activation = INFINIOP_ACTIVATION_GELU;
    const Array y(type, {29, n}), alone(type, {1, n});
    all.run(Handle(), y);
    for (const int64_t row : {0, 13, 28}) {
      Multiplication one = all;
      one.a = all.a.sample(row);
      one.run(Handle(), alone);
      EXPECT_EQ(alone.element_bytes(), y.sample(row).element_bytes());
    }
  }
}

TEST(MatMul, KeepsSubnormalOperandsAndResults) {
  TILEWORK_CPU_ONLY();
  struct Case {
    double a, b;
  };
  for (const auto [a, b] :
       {Case{0x1p-130, 0x1p100}, Case{-0x1p100, 0x1p-130}, Case{0x1p-67, 0x1p-67}}) {
    for (const int packed : {0, 1}) {
      Multiplication problem{Array(BF16, {20, 4}).assign(Values(80, a)),
                             Array(BF16, {4, 84}).assign(Values(336, b))};
      problem.options.packed_b = packed;
      const Array y(BF16, {20, 84});  // rows that are rounded in two vectors at once, and in one
      problem.run(Handle(), y);
      EXPECT_EQ(y.values(), Values(1680, 4 * a * b));
    }
  }
}

TEST(MatMul, RefusesBadArgumentsByName) {
  const Handle handle;
  const Array y(F32, {2, 3, 5});
  const auto refuses = [&](const Multiplication& problem, infiniopStatus_t status,
                           std::string_view message) {
    infiniopMatMulDescriptor_t desc = nullptr;
    return fails(problem.create(handle, &desc, y), status, message);
  };
  const Array a(F32, {2, 3, 4}), b(F32, {4, 5});
  EXPECT_TRUE(refuses({a, Array(F32, {3, 5})}, STATUS_BAD_TENSOR_SHAPE,
                      "MatMul: a has shape [2, 3, 4] and b has [3, 5]; expected as many columns"));
  EXPECT_TRUE(refuses({a, Array(F32, {3, 4, 5})}, STATUS_BAD_TENSOR_SHAPE, "to broadcast"));
  EXPECT_TRUE(refuses({a, Array(F32, {})}, STATUS_BAD_TENSOR_SHAPE, "at least one axis"));
  EXPECT_TRUE(refuses({a, Array(F32, {4})}, STATUS_BAD_TENSOR_SHAPE,
                      "y has shape [2, 3, 5]; expected [2, 3]"));
  EXPECT_TRUE(refuses({a, Array(F16, {4, 5})}, STATUS_BAD_TENSOR_DTYPE, "b has type f16"));
  EXPECT_TRUE(refuses({a, b, Array(F32, {3})}, STATUS_BAD_TENSOR_SHAPE,
                      "bias has shape [3]; expected [5]"));
  EXPECT_TRUE(refuses({a, b, std::nullopt, Array(F32, {3, 5})}, STATUS_BAD_TENSOR_SHAPE,
                      "residual has shape [3, 5]"));
  Multiplication problem{a, b};
  problem.options.activation = INFINIOP_ACTIVATION_LEAKY_RELU;
  problem.options.slope = NAN;
  EXPECT_TRUE(refuses(problem, STATUS_BAD_PARAM, "slope is NaN"));

  problem = {a, b};
  problem.options.packed_b = 1;
  infiniopMatMulDescriptor_t desc = nullptr, other = nullptr;
  ASSERT_TRUE(succeeds(problem.create(handle, &desc, y)));
  problem.b = Array(F32, {2, 4, 5});
  ASSERT_TRUE(succeeds(problem.create(handle, &other, y)));
  infiniopMatMulPackedB_t packed = nullptr;
  ASSERT_TRUE(succeeds(infiniopCreateMatMulPackedB(desc, &packed, b.data(), nullptr)));
  EXPECT_TRUE(fails(
      infiniopMatMul(desc, nullptr, 0, y.data(), a.data(), b.data(), nullptr, nullptr, nullptr),
      STATUS_BAD_PARAM, "created with packed_b = 1"));
  EXPECT_TRUE(fails(infiniopMatMulPacked(other, nullptr, 0, y.data(), a.data(), packed, nullptr,
                                         nullptr, nullptr),
                    STATUS_BAD_PARAM, "b was packed as (f32 [1, 4, 5]"));
  infiniopDestroyMatMulPackedB(packed);
  infiniopDestroyMatMulDescriptor(desc);
  infiniopDestroyMatMulDescriptor(other);
}

TEST(MatMulOfNoMatrices, PacksNothingWhateverTheirStride) {
  for (const int64_t stride : {0, 20}) {
    Multiplication problem{Array(F32, {3, 4}), Array(F32, {0, 4, 5}, {stride, 5, 1})};
    problem.options.packed_b = 1;
    EXPECT_FALSE(problem.run(Handle(), Array(F32, {0, 3, 5})).empty());
  }
}

}  // namespace
}  // namespace tests
