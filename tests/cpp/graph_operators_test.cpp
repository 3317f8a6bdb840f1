// The operators that only graphs have, against scalar code. The Python tests compare them with
// PyTorch on one instruction set; this covers each set, on tensors that end at an unreadable page.
#include <cmath>
#include <numeric>

#include "support/fixtures.h"
#include "support/nodes.h"

namespace tests {
namespace {

// 85 channels leave a tail after the vectors of every instruction set.
Array image(DT type, bool channels_last, const std::function<double()>& value) {
  const Shape shape{1, 85, 2, 2};
  return Array(type, shape, channels_last ? channels_last_strides(shape) : Shape()).fill(value);
}

TEST(GraphOperators, ArithmeticInEveryType) {
  Random random(1);
  const std::vector<std::pair<const char*, std::function<double(double, double)>>> cases{
      {"Add", std::plus()},
      {"Sub", std::minus()},
      {"Mul", std::multiplies()},
      {"Div", std::divides()}};
  for (const DT type : {F16, BF16, F32, F64, I8, I16, I32, I64, U8, U16, U32, U64}) {
    const auto whole = [&] {
      return static_cast<double>(random.between(1, 11) *
                                 (type.sign != 0 && random.one_in(2) ? -1 : 1));
    };
    const Array a = image(type, false, whole), b = image(type, random.one_in(2), whole);
    const Values x = a.values(), y = b.values();
    for (const auto& each : cases) {
      // Storing the exact result rounds, wraps or truncates it as the type does.
      const Values exact = tabulate(x.size(), [&](size_t i) { return each.second(x[i], y[i]); });
      EXPECT_EQ(run_node(each.first, {{"a", a}, {"b", b}})[0],
                Array(type, a.shape()).assign(exact).values())
          << each.first;
    }
  }
}

TEST(GraphOperators, MaxPoolsInEveryType) {
  Random random(2);
  for (const DT type : {F32, F16, BF16, I8, U8}) {
    for (const bool channels_last : {false, true}) {
      const Array x =
          image(type, channels_last, [&] { return static_cast<double>(random.between(-99, 99)); });
      const Values v = x.values();
      const auto winner = [&](size_t i) { return std::max_element(&v[4 * i], &v[4 * i] + 4); };
      const Values largest = tabulate(85, [&](size_t i) { return *winner(i); });
      const Values places =
          tabulate(85, [&](size_t i) { return static_cast<double>(winner(i) - v.data()); });
      const std::vector<Argument> window{{"kernel_shape", Attribute(2)}};
      EXPECT_EQ(run_node("MaxPool", {{"x", x}}, window)[0], largest);
      EXPECT_EQ(run_node("MaxPoolWithIndices", {{"x", x}}, window), (std::vector{largest, places}));
    }
  }
}

TEST(GraphOperators, TheRestInEveryFloatType) {
  Random random(3);
  const auto value = [&] { return 1.5 * random.bell(); };
  for (const DT type : {F32, F16, BF16}) {
    const Array x = image(type, true, value), other = image(type, false, value);
    const auto per_channel = [&](const std::function<double()>& draw) {
      return Array(type, {85}).fill(draw);
    };
    const Array scale = per_channel(value), bias = per_channel(value), centre = per_channel(value);
    const Array variance = per_channel([&] { return 0.125 + random.uniform(); });
    const Array a = Array(type, {3, 85}).fill(value), b = Array(type, {85, 7}).fill(value),
                c = Array(type, {3, 1}).fill(value);
    const Values v = x.values(), w = other.values(), left = a.values(), right = b.values(),
                 terms = c.values();
    const Values factors = scale.values(), shifts = bias.values(), centres = centre.values(),
                 variances = variance.values();
    // `size` is about that of the terms which may cancel.
    const auto expect = [&](std::string_view op, const Inputs& inputs,
                            const std::vector<Argument>& arguments, size_t count, double size,
                            const std::function<double(size_t)>& golden) {
      EXPECT_TRUE(passes_precision(type, run_node(op, inputs, arguments)[0],
                                   tabulate(count, golden), Values(count, size)))
          << op;
    };
    const auto sum = [](size_t count, const std::function<double(size_t)>& term) {
      const Values all = tabulate(count, term);
      return std::accumulate(all.begin(), all.end(), 0.0);
    };
    const auto mean = [&](size_t i) { return sum(4, [&](size_t j) { return v[4 * i + j]; }) / 4; };
    expect("HardSigmoid", {{"x", x}}, {}, 340, 1,
           [&](size_t i) { return std::clamp(v[i] / 5 + 0.5, 0.0, 1.0); });
    expect("AveragePool", {{"x", x}}, {{"kernel_shape", Attribute(2)}}, 85, 1, mean);
    expect("GlobalAveragePool", {{"x", x}}, {}, 85, 1, mean);
    expect("Softmax", {{"x", scale}}, {}, 85, 0, [&](size_t i) {
      return 1 / sum(85, [&](size_t j) { return std::exp(factors[j] - factors[i]); });
    });
    expect("BatchNormalization",
           {{"x", x}, {"scale", scale}, {"bias", bias}, {"mean", centre}, {"variance", variance}},
           {}, 340, 4, [&](size_t i) {
             return (v[i] - centres[i / 4]) / std::sqrt(variances[i / 4] + 1e-5) * factors[i / 4] +
                    shifts[i / 4];
           });
    expect("Gemm", {{"a", a}, {"b", b}, {"c", c}}, {{"alpha", Attribute(-0.5)}}, 21, 85,
           [&](size_t i) {
             return terms[i / 7] - sum(85, [&](size_t k) {
                                     return left[i / 7 * 85 + k] * right[k * 7 + i % 7];
                                   }) / 2;
           });
    EXPECT_EQ(run_node("Resize", {{"x", x}}, {{"sizes", Attribute(Shape{1, 85, 2, 4})}})[0],
              tabulate(680, [&](size_t i) { return v[i / 2]; }));
    EXPECT_EQ(run_node("Concat", {{"inputs", x}, {"inputs", other}}, {{"axis", Attribute(2)}})[0],
              tabulate(680, [&](size_t i) { return (i % 8 < 4 ? v : w)[i / 8 * 4 + i % 4]; }));
    EXPECT_EQ(run_node("Split", {{"x", x}},
                       {{"axis", Attribute(1)}, {"sizes", Attribute(Shape{30, 0, 55})}}),
              (std::vector{Values(v.begin(), v.begin() + 120), Values(),
                           Values(v.begin() + 120, v.end())}));
  }
}

TEST(GraphOperators, ActivationsAreWithinFourUlp) {
  Values points{0, HUGE_VAL, -HUGE_VAL, std::nan(""), 1e38, -1e38, 1e-42};
  for (int i = -20000; i <= 20000; ++i) points.push_back(i * 6.1e-4);
  for (int i = -1500; i <= 140; ++i)
    points.insert(points.end(), {std::exp2(i / 20.0), -std::exp2(i / 20.0)});
  const Array x = Array(F32, {std::ssize(points)}).assign(points);
  points = x.values();
  int32_t activation = INFINIOP_ACTIVATION_LEAKY_RELU;
  for (const char* op : {"LeakyRelu", "Silu", "Gelu", "GeluTanh", "HardSwish", "Sigmoid", "Tanh"}) {
    const Values y = run_node(op, {{"x", x}})[0];
    for (size_t i = 0; i < y.size(); ++i) {
      const double golden = activate(activation, points[i], 0, 0, 0.01f);
      const double allowed =
          std::max(std::ldexp(4, std::ilogb(std::fmax(std::abs(golden), 1e-30)) - 23), 1e-7);
      ASSERT_TRUE(std::isnan(golden) ? std::isnan(y[i])
                                     : y[i] == golden || std::abs(y[i] - golden) <= allowed)
          << op << "(" << points[i] << ") is off by " << y[i] - golden;
    }
    ++activation;
  }
}

const std::vector<std::pair<DT, std::string>>& named_types() {
  static const std::vector<std::pair<DT, std::string>> all{
      {F16, "float16"},       {BF16, "bfloat16"}, {F32, "float32"}, {F64, "float64"},
      {I8, "int8"},           {I16, "int16"},     {I32, "int32"},   {I64, "int64"},
      {U8, "uint8"},          {U16, "uint16"},    {U32, "uint32"},  {U64, "uint64"},
      {INFINIOP_BOOL, "bool"}};
  return all;
}

Array cast(const Array& x, const std::string& to) {
  return outputs_of("Cast", {{"x", x}}, {{"to", Attribute(to)}})[0];
}

TEST(GraphOperators, CastBetweenEveryPairOfTypes) {
  Random random(4);
  for (const auto& [from, from_name] : named_types()) {
    const bool is_float = from.exponent > 0;
    Values given{0, 1, 2049, 257};
    if (is_float)
      given.insert(given.end(), {-0.0, -0.9, 255.5, 0x1p31, -0x1p31, 0x1p63, 0x1p64, 1e300, 1e-300,
                                 HUGE_VAL, -HUGE_VAL, std::nan("")});
    while (given.size() < 700)
      given.push_back(std::ldexp(random.bell(), static_cast<int>(random.between(-4, 40))));
    // Any byte but zero is true. A double holds 64-bit integers exactly only if they are small.
    if (from == U64)
      std::ranges::transform(given, given.begin(), [](double v) { return std::abs(v); });
    const Array x = Array(from, {700}).assign(given);
    for (const auto& [to, name] : named_types()) {
      Values expected = x.values();
      for (double& value : expected) {
        if (from == INFINIOP_BOOL || to == INFINIOP_BOOL) value = value != 0 ? 1 : 0;
      }
      const Array y = cast(x, name);
      if (is_float && to.exponent == 0) {
        const double limit = std::ldexp(1, to.mantissa);
        for (double& value : expected)
          value = std::isnan(value)
                      ? 0
                      : std::clamp(std::trunc(value), to.sign != 0 ? -limit : 0, limit - 1);
      } else {
        expected = Array(to, {700}).assign(expected).values();  // which rounds or wraps
      }
      const auto same = [](double a, double b) {
        return a == b || (std::isnan(a) && std::isnan(b));
      };
      EXPECT_TRUE(std::ranges::equal(y.values(), expected, same)) << from_name << " to " << name;
    }
  }
}

TEST(GraphOperators, CastRoundsOnce) {
  // Each lies just past a tie, by less than the next narrower type could hold.
  EXPECT_EQ(cast(Array(F64, {2}).assign({1 + 0x1p-11 + 0x1p-40, -1 - 0x3p-11 + 0x1p-40}), "float16")
                .values(),
            (Values{1 + 0x1p-10, -1 - 0x1p-10}));
  const Array whole(I64, {2});
  const std::array<int64_t, 2> values{(int64_t{257} << 54) + 1, -(int64_t{259} << 54) + 1};
  std::memcpy(whole.data(), values.data(), sizeof values);
  EXPECT_EQ(cast(whole, "bfloat16").values(), (Values{258 * 0x1p54, -258 * 0x1p54}));
}

TEST(GraphOperators, NonZeroOverSeveralBlocks) {
  TILEWORK_CPU_ONLY();
  Random random(5);
  const Threads threads(3);
  const Shape shape{7, 3, 6501};
  for (const int64_t rarity : {2, 9000}) {
    const Array x = Array(F16, shape, {1, 7, 21}).fill([&] {
      return random.one_in(rarity) ? random.pick({-0x1p-24, 3.0, std::nan("")})
                                   : random.pick({0.0, -0.0});
    });
    const Values v = x.values();
    Values expected;
    for (size_t axis = 0; axis < 3; ++axis) {
      const int64_t step = contiguous_strides(shape)[axis];
      for (int64_t i = 0; i < std::ssize(v); ++i) {
        if (v[i] != 0) expected.push_back(static_cast<double>(i / step % shape[axis]));
      }
    }
    EXPECT_EQ(run_node("NonZero", {{"x", x}})[0], expected);
  }
}

}  // namespace
}  // namespace tests
