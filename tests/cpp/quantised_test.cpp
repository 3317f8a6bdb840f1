// The integer kernels equal plain loops in i64, bit for bit, whatever the instruction set.
#include <cmath>

#include "support/fixtures.h"
#include "support/nodes.h"

namespace tests {
namespace {

double lowest_byte(DT type) { return type == I8 ? -128 : 0; }

// Evenly spread, or at the type's two ends, or near its middle as weights are.
Array random_bytes(Random& random, DT type, const Shape& shape, const Shape& strides = {}) {
  const int64_t style = random.between(0, 3);
  return Array(type, shape, strides).fill([&] {
    if (style == 0) return lowest_byte(type) + (random.one_in(2) ? 255 : 0);
    if (style == 1) return lowest_byte(type) + std::round(127.5 + 42 * random.bell());
    return lowest_byte(type) + static_cast<double>(random.between(0, 255));
  });
}

Array random_scales(Random& random, const Shape& shape, double size) {
  return Array(F32, shape).fill([&] {
    return size * (random.one_in(2) ? 1 : 0.5 + random.uniform());
  });
}

double to_byte(float distance, const Array& zero) {
  const double low = lowest_byte(zero.type());
  return std::clamp(std::nearbyint(distance) + zero.values()[0], low, low + 255);
}

float only_value(const Array& array) { return static_cast<float>(array.values()[0]); }

struct RandomConvolution {
  explicit RandomConvolution(Random& random)
      : suits_winograd(random.one_in(4)),
        suits_dots(!suits_winograd && random.one_in(4)),
        groups(suits_winograd ? 1 : random.pick<int64_t>({1, 1, 2, 8, 19, 36})),
        inputs(groups > 2 ? random.pick<int64_t>({1, 1, 1, 4}) : random.between(0, 70)),
        outputs(groups > 2 ? (random.one_in(4) ? 2 : inputs) : random.between(1, 80)) {
    const bool is_pointwise = !suits_winograd && random.one_in(4);
    if (suits_winograd) inputs = 2 * random.between(8, 24);
    if (suits_dots) std::tie(groups, inputs, outputs) = std::tuple(random.between(2, 150), 1, 1);
    for (size_t axis = 0; axis < 2; ++axis) {
      const auto pick = [&](int64_t plain, std::initializer_list<int64_t> choices) {
        return is_pointwise ? plain : random.pick(choices);
      };
      taps.push_back(pick(1, {1, 2, 3, 3, 5}));
      strides.push_back(pick(1, {1, 1, 2, 3}));
      dilations.push_back(pick(1, {1, 1, 1, 2}));
      if (suits_winograd)
        std::tie(taps[axis], strides[axis], dilations[axis]) = std::tuple(3, 1, 1);
      if (suits_dots && axis == 1)
        std::tie(taps[1], strides[1], dilations[1]) =
            std::tuple(random.between(2, 9), random.between(1, 2), 1);
      pads.insert(pads.end(), {pick(0, {0, 1, 1, 4}), pick(0, {0, 1, 2})});
      const int64_t room = pads[2 * axis] + pads[2 * axis + 1] - (taps[axis] - 1) * dilations[axis];
      sizes.push_back(std::max<int64_t>(1 - room, 1) +
                      random.between(suits_winograd ? 4 : 0, 6 + 7 * static_cast<int64_t>(axis)));
      results.push_back((sizes[axis] + room - 1) / strides[axis] + 1);
    }
  }

  // Of x and the filter less their zero points.
  Values sums(int64_t samples, const Values& x, const Values& filter) const {
    return tabulate(samples * groups * outputs * results[0] * results[1], [&](size_t index) {
      const auto at = static_cast<int64_t>(index), plane = at / (results[0] * results[1]);
      const double* weight =
          filter.data() + plane % (groups * outputs) * inputs * taps[0] * taps[1];
      int64_t sum = 0;
      for (int64_t c = plane / outputs * inputs, end = c + inputs; c < end; ++c) {
        for (int64_t tap = 0; tap < taps[0] * taps[1]; ++tap, ++weight) {
          const int64_t row = at / results[1] % results[0] * strides[0] +
                              tap / taps[1] * dilations[0] - pads[0],
                        column =
                            at % results[1] * strides[1] + tap % taps[1] * dilations[1] - pads[2];
          if (row >= 0 && row < sizes[0] && column >= 0 && column < sizes[1])
            sum += static_cast<int64_t>(*weight * x[(c * sizes[0] + row) * sizes[1] + column]);
        }
      }
      return static_cast<double>(sum);
    });
  }

  bool suits_winograd, suits_dots;
  int64_t groups, inputs, outputs;
  Shape sizes, taps, strides, dilations, pads, results;
};

// `zeros` has one value, or one for each position along the first axis.
Values distances(const Array& array, const Array& zeros) {
  const Values values = array.values(), zero = zeros.values();
  return tabulate(values.size(),
                  [&](size_t i) { return values[i] - zero[i * zero.size() / values.size()]; });
}

TEST(Quantised, RandomConvolutions) {
  TILEWORK_CPU_ONLY();
  for (int seed = 0; seed < case_count() / 2; ++seed) {
    SCOPED_TRACE(seed);
    Random random(seed);
    const RandomConvolution c(random);
    const int64_t channels = c.groups * c.outputs;
    const Shape shape{random.between(1, 2), c.groups * c.inputs, c.sizes[0], c.sizes[1]};
    const Shape each = random.one_in(2) ? Shape{channels} : Shape{};
    const Array x = random_bytes(
        random, random.pick({U8, I8}), shape,
        random.one_in(3) ? random_strides(random, shape, false) : channels_last_strides(shape));
    const Array filter =
        random_bytes(random, random.pick({U8, I8}), {channels, c.inputs, c.taps[0], c.taps[1]});
    const Array x_zero = random_bytes(random, x.type(), {}),
                y_zero = random_bytes(random, random.pick({U8, I8}), {});
    Array filter_zero = random_bytes(random, filter.type(), each);
    if (random.one_in(2) || c.suits_winograd || c.suits_dots)
      filter_zero.fill([&] { return lowest_byte(filter.type()) + 128; });
    const Values sums = c.sums(shape[0], distances(x, x_zero), distances(filter, filter_zero));

    const std::vector<Argument> window{{"strides", Attribute(c.strides)},
                                       {"pads", Attribute(c.pads)},
                                       {"dilations", Attribute(c.dilations)},
                                       {"groups", Attribute(c.groups)}};
    Inputs fed{{"x", x}}, constants;
    Inputs& others = random.one_in(4) ? fed : constants;
    others.insert(
        others.end(),
        {{"filter", filter}, {"x_zero_point", x_zero}, {"filter_zero_point", filter_zero}});
    ASSERT_EQ(outputs_of("ConvInteger", fed, window, constants)[0].values(), sums);

    const Array x_scale = random_scales(random, {}, 0.25),
                scale = random_scales(random, each, 1.0 / 64),
                y_scale = random_scales(random, {}, 2);
    const Array bias =
        Array(I32, {channels}).fill([&] { return std::round(9000 * random.bell()); });
    others.insert(others.end(), {{"x_scale", x_scale},
                                 {"filter_scale", scale},
                                 {"y_scale", y_scale},
                                 {"y_zero_point", y_zero},
                                 {"bias", bias}});
    const Values scales = scale.values(), offsets = bias.values();
    ASSERT_EQ(outputs_of("QLinearConv", fed, window, constants)[0].values(),
              tabulate(sums.size(), [&](size_t i) {
                const size_t channel = i / (c.results[0] * c.results[1]) % channels;
                const float factor = only_value(x_scale) *
                                     static_cast<float>(scales[channel % scales.size()]) /
                                     only_value(y_scale);
                return to_byte(static_cast<float>(sums[i] + offsets[channel]) * factor, y_zero);
              }));
  }
}

TEST(Quantised, NoPairOfExtremesSaturates) {
  TILEWORK_CPU_ONLY();
  constexpr int64_t kDepth = 33025;
  for (const auto& [type, left] : {std::pair{U8, 255.0}, {I8, -128.0}, {I8, 127.0}}) {
    for (const double right : {-128.0, 127.0, -65.0, 64.0}) {
      const auto filled = [](DT of, const Shape& shape, double value) {
        return Array(of, shape).fill([=] { return value; });
      };
      EXPECT_EQ(run_node("MatMulInteger", {{"a", filled(type, {7, kDepth}, left)},
                                           {"b", filled(I8, {kDepth, 3}, right)}})[0],
                Values(21, left * right * kDepth));
    }
  }
}

// Most values lie at the edge of what needs no trimming, and more and more of them anywhere.
TEST(Quantised, ValuesNearTheZeroPointAndOutliersAreExact) {
  TILEWORK_CPU_ONLY();
  for (int seed = 0; seed < case_count() / 4; ++seed) {
    SCOPED_TRACE(seed);
    Random random(seed);
    const int64_t rows = random.between(1, 20), depth = random.between(1, 300),
                  columns = random.between(1, 200),
                  zero = random.pick<int64_t>({0, 31, 128, 224, 255}),
                  centre = std::clamp<int64_t>(zero, 32, 223),
                  side = random.pick({-32, -15, 15, 31, 32});
    const int rarity = random.pick({8, 60, 400});
    const Array a = Array(U8, {rows, depth}).fill([&] {
      const auto outlier =
          random.pick<int64_t>({0, 255, centre + 128, centre - 129, centre + side + 1});
      return static_cast<double>(
          std::clamp<int64_t>(random.one_in(rarity) ? outlier : centre + side, 0, 255));
    });
    const Array b =
        Array(I8, {depth, columns}).fill([&] { return random.one_in(5) ? -128.0 : 127.0; });
    const Array a_zero = Array(U8, {}).fill([&] { return static_cast<double>(zero); });
    const Values x = a.values(), w = b.values();
    ASSERT_EQ(run_node("MatMulInteger", {{"a", a}, {"b", b}, {"a_zero_point", a_zero}})[0],
              tabulate(rows * columns, [&](size_t i) {
                double sum = 0;
                for (int64_t k = 0; k < depth; ++k)
                  sum += (x[i / columns * depth + k] - static_cast<double>(zero)) *
                         w[k * columns + i % columns];
                return sum;
              }));
  }
}

TEST(Quantised, RandomProducts) {
  TILEWORK_CPU_ONLY();
  for (int seed = 0; seed < case_count() / 6; ++seed) {
    SCOPED_TRACE(seed);
    Random random(seed);
    const int64_t rows = random.pick<int64_t>({1, 5, 13, 101}), depth = random.between(0, 90),
                  columns = random.between(1, 140);
    const Shape left{2, rows, depth}, right{random.between(1, 2), depth, columns};
    const Array a =
        random_bytes(random, random.pick({U8, I8}), left, random_strides(random, left, false));
    const Array b =
        random_bytes(random, random.pick({U8, I8}), right, random_strides(random, right, false));
    const Array a_zero = random_bytes(random, a.type(), random.one_in(4) ? Shape{rows} : Shape{});
    const Array b_zero =
        random_bytes(random, b.type(), random.one_in(2) ? Shape{columns} : Shape{});
    const Values x = a.values(), w = b.values(), x_zeros = a_zero.values(),
                 w_zeros = b_zero.values();
    ASSERT_EQ(run_node("MatMulInteger",
                       {{"a", a}, {"b", b}, {"a_zero_point", a_zero}, {"b_zero_point", b_zero}})[0],
              tabulate(2 * rows * columns, [&](size_t i) {
                const size_t row = i / columns, column = i % columns,
                             first = row / rows % right[0] * depth;
                double sum = 0;
                for (int64_t k = 0; k < depth; ++k) {
                  sum += (x[row * depth + k] - x_zeros[row % x_zeros.size()]) *
                         (w[(first + k) * columns + column] - w_zeros[column % w_zeros.size()]);
                }
                return sum;
              }));
  }
}

TEST(Quantised, ElementwiseNodesAndPools) {
  TILEWORK_CPU_ONLY();
  for (int seed = 0; seed < case_count() / 10; ++seed) {
    SCOPED_TRACE(seed);
    Random random(seed);
    const Shape shape{2, random.between(1, 150), 2, 3};
    const auto bytes = [&](const Shape& sizes) {
      return random_bytes(random, random.pick({U8, I8}), sizes,
                          sizes == shape ? channels_last_strides(shape) : Shape());
    };
    const Array a = bytes(shape), b = bytes(shape), table = bytes({256}), y_zero = bytes({});
    const Array a_zero = random_bytes(random, a.type(), {}),
                b_zero = random_bytes(random, b.type(), {});
    const Array a_scale = random_scales(random, {}, 0.125),
                b_scale = random_scales(random, {}, 0.0625),
                y_scale = random_scales(random, {}, 0.25);
    const Values x = distances(a, a_zero), z = distances(b, b_zero), raw = a.values(),
                 entries = table.values();
    const auto real = [&](size_t i) { return static_cast<float>(x[i]) * only_value(a_scale); };
    const auto encoded = [&](float value) { return to_byte(value / only_value(y_scale), y_zero); };

    const Array floats =
        outputs_of("DequantizeLinear", {{"x", a}, {"scale", a_scale}, {"zero_point", a_zero}})[0];
    ASSERT_EQ(floats.values(), tabulate(x.size(), real));
    ASSERT_EQ(
        run_node("QuantizeLinear", {{"x", floats}, {"scale", y_scale}, {"zero_point", y_zero}})[0],
        tabulate(x.size(), [&](size_t i) { return encoded(real(i)); }));
    ASSERT_EQ(
        run_node("LookUp", {{"x", a}, {"table", table}})[0],
        tabulate(x.size(), [&](size_t i) { return entries[static_cast<int>(raw[i]) & 255]; }));
    const Inputs pair{{"a", a},
                      {"a_scale", a_scale},
                      {"a_zero_point", a_zero},
                      {"b", b},
                      {"b_scale", b_scale},
                      {"b_zero_point", b_zero},
                      {"y_scale", y_scale},
                      {"y_zero_point", y_zero}};
    for (const bool adds : {true, false}) {
      ASSERT_EQ(run_node(adds ? "QLinearAdd" : "QLinearMul", pair)[0],
                tabulate(x.size(), [&](size_t i) {
                  const float other = static_cast<float>(z[i]) * only_value(b_scale);
                  return encoded(adds ? real(i) + other : real(i) * other);
                }));
    }

    const std::vector<Argument> plane{{"kernel_shape", Attribute(Shape{2, 3})}};
    const auto over_plane = [](const Values& values, size_t i) {
      return std::span(values).subspan(6 * i, 6);
    };
    ASSERT_EQ(run_node("MaxPool", {{"x", a}}, plane)[0], tabulate(x.size() / 6, [&](size_t i) {
                return std::ranges::max(over_plane(raw, i));
              }));
    ASSERT_EQ(run_node("QLinearAveragePool",
                       {{"x", a},
                        {"x_scale", a_scale},
                        {"x_zero_point", a_zero},
                        {"y_scale", y_scale},
                        {"y_zero_point", y_zero}},
                       plane)[0],
              tabulate(x.size() / 6, [&](size_t i) {
                float sum = 0;
                for (const double each : over_plane(x, i)) sum += static_cast<float>(each);
                return encoded(sum / 6 * only_value(a_scale));
              }));
  }
}

}  // namespace
}  // namespace tests
