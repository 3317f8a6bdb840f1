// The kernels of normalisation, attention, ordering and resampling, against scalar code. Sizes
// leave a tail after the vectors of every instruction set.
#include <cmath>
#include <numeric>

#include "support/fixtures.h"
#include "support/nodes.h"

namespace tests {
namespace {

constexpr int64_t kChannels = 42, kRows = 9, kColumns = 37, kPixels = kRows * kColumns;

Array noise(Random& random, DT type, const Shape& shape, bool channels_last = false) {
  return Array(type, shape, channels_last ? channels_last_strides(shape) : Shape()).fill([&] {
    return 2 * random.bell() + 0.5;
  });
}

void for_each_image(const std::function<void(Random&, const Array&)>& body) {
  Random random(1);
  const Threads threads(3);
  for (const DT type : {F32, F16, BF16}) {
    for (const bool channels_last : {false, true})
      body(random, noise(random, type, {2, kChannels, kRows, kColumns}, channels_last));
  }
}

// Replaces each slice of `length` values, `step` apart, by what `change` makes of it.
Values by_slices(Values x, int64_t length, int64_t step,
                 const std::function<void(Values&)>& change) {
  for (int64_t slice = 0; slice < std::ssize(x) / length; ++slice) {
    double* const first = &x[slice / step * step * length + slice % step];
    Values values = tabulate(length, [&](size_t i) { return first[i * step]; });
    change(values);
    for (int64_t i = 0; i < length; ++i) first[i * step] = values[i];
  }
  return x;
}

void softmax(Values& x) {
  const double largest = std::ranges::max(x);
  for (double& value : x) value = std::exp(value - largest);
  const double total = std::reduce(x.begin(), x.end());
  for (double& value : x) value /= total;
}

void divide_by_rms(Values& x) {
  const double squares = std::inner_product(x.begin(), x.end(), x.begin(), 0.0);
  for (double& value : x) value /= std::sqrt(squares / static_cast<double>(x.size()) + 1e-5);
}

void standardise(Values& x) {
  const double mean = std::reduce(x.begin(), x.end()) / static_cast<double>(x.size());
  for (double& value : x) value -= mean;
  divide_by_rms(x);
}

// `size` is about that of the terms which may cancel.
testing::AssertionResult is_close(DT type, const Values& actual, const Values& golden,
                                  double size) {
  return passes_precision(type, actual, golden, Values(golden.size(), size));
}

TEST(NetworkOperators, SoftmaxAlongEachAxis) {
  TILEWORK_CPU_ONLY();
  for_each_image([](Random& /*random*/, const Array& x) {
    for (const int64_t axis : {1, 2, 3}) {
      Values golden =
          by_slices(x.values(), x.shape()[axis], contiguous_strides(x.shape())[axis], softmax);
      const std::vector<Argument> along{{"axis", Attribute(axis)}};
      EXPECT_TRUE(is_close(x.type(), run_node("Softmax", {{"x", x}}, along)[0], golden, 0));
      for (double& value : golden) value = std::log(value);
      EXPECT_TRUE(is_close(x.type(), run_node("LogSoftmax", {{"x", x}}, along)[0], golden, 0));
    }
  });
}

TEST(NetworkOperators, Normalisations) {
  TILEWORK_CPU_ONLY();
  for_each_image([](Random& random, const Array& x) {
    // The scale and the bias have `count` values, each of which serves `run` neighbours.
    const auto check = [&](const char* op, const std::vector<Argument>& arguments, Values golden,
                           int64_t count, int64_t run) {
      const Array scale = noise(random, x.type(), {count}), bias = noise(random, x.type(), {count});
      const Values factors = scale.values(), terms = bias.values();
      for (size_t i = 0; i < golden.size(); ++i)
        golden[i] = golden[i] * factors[i / run % count] + terms[i / run % count];
      const Values y = run_node(op, {{"x", x}, {"scale", scale}, {"bias", bias}}, arguments)[0];
      EXPECT_TRUE(is_close(x.type(), y, golden, 8)) << op;
    };
    const Values v = x.values();
    check("LayerNormalization", {}, by_slices(v, kColumns, 1, standardise), kColumns, 1);
    check("RMSNormalization", {}, by_slices(v, kColumns, 1, divide_by_rms), kColumns, 1);
    check("InstanceNormalization", {}, by_slices(v, kPixels, 1, standardise), kChannels, kPixels);
    check("GroupNormalization", {{"groups", Attribute(6)}},
          by_slices(v, 7 * kPixels, 1, standardise), kChannels, kPixels);
  });
}

TEST(NetworkOperators, OrderWithTies) {
  TILEWORK_CPU_ONLY();
  for_each_image([](Random& random, Array x) {
    x.fill([&] { return static_cast<double>(random.between(-20, 20)); });
    for (const int64_t axis : {1, 3}) {
      const int64_t length = x.shape()[axis], step = contiguous_strides(x.shape())[axis];
      const Values places = by_slices(x.values(), length, step, [](Values& values) {
        Values order = tabulate(values.size(), [](size_t i) { return static_cast<double>(i); });
        std::ranges::sort(order, {},
                          [&](double i) { return std::pair(-values[static_cast<size_t>(i)], i); });
        values = order;
      });
      const auto first = [&](int64_t k) {
        return tabulate(places.size() / length * k, [&](size_t i) {
          return places[i / (k * step) * length * step + i % (k * step)];
        });
      };
      const Argument along{"axis", Attribute(axis)};
      EXPECT_EQ(run_node("ArgMax", {{"x", x}}, {along})[0], first(1));
      for (const int64_t k : {int64_t{3}, length})
        EXPECT_EQ(run_node("TopK", {{"x", x}}, {along, {"k", Attribute(k)}})[1], first(k));
    }
  });
}

// Linear interpolation gives a plane back.
TEST(NetworkOperators, ResamplingAPlane) {
  TILEWORK_CPU_ONLY();
  for_each_image([](Random& random, Array x) {
    const auto plane = [](size_t image, double row, double column) {
      return static_cast<double>(image) - 3 * row + 2 * column - 40;
    };
    // Over images of `rows` by `columns`, whose pixels are `step` apart from `start` on.
    const auto lattice = [&](size_t rows, size_t columns, double start, double step) {
      return tabulate(2 * kChannels * rows * columns, [&](size_t i) {
        const size_t row = i / columns % rows, column = i % columns;
        return plane(i / (rows * columns), start + step * static_cast<double>(row),
                     start + step * static_cast<double>(column));
      });
    };
    x.assign(lattice(kRows, kColumns, 0, 1));
    const Values doubled = run_node("Interpolate", {{"x", x}},
                                    {{"sizes", Attribute(Shape{2, kChannels, 17, 73})},
                                     {"coordinates", Attribute("align_corners")}})[0];
    EXPECT_TRUE(is_close(x.type(), doubled, lattice(17, 73, 0, 0.5), 100));

    const Array boxes = Array(x.type(), {2, 4}).assign({1, 1, 8.5, 5.5, 1, 1, 8.5, 5.5});
    const Values pooled = run_node(
        "RoiAlign", {{"x", x}, {"boxes", boxes}, {"batch_indices", Array(I64, {2}).assign({0, 1})}},
        {{"output_size", Attribute(Shape{3, 5})}})[0];
    EXPECT_TRUE(is_close(x.type(), pooled, lattice(3, 5, 1.75, 1.5), 100));

    const Array grid = Array(F32, {2, 3, 7, 2}).fill([&] { return 2 * random.uniform() - 1; });
    const Values at = grid.values();
    const Values golden = tabulate(2 * kChannels * 21, [&](size_t i) {
      const double* const point = &at[2 * (i / (21 * kChannels) * 21 + i % 21)];
      return plane(i / 21, (point[1] + 1) * (kRows - 1) / 2, (point[0] + 1) * (kColumns - 1) / 2);
    });
    const Values sampled =
        run_node("GridSample", {{"x", x}, {"grid", grid}}, {{"align_corners", Attribute(1)}})[0];
    EXPECT_TRUE(is_close(x.type(), sampled, golden, 100));
  });
}

// One pair of heads shares its keys. Wide values cut the keys into several blocks.
TEST(NetworkOperators, AttentionOverSeveralBlocks) {
  TILEWORK_CPU_ONLY();
  constexpr int64_t kKeys = 301, kSize = 13, kValueSize = 131, kOffset = 230;
  Random random(2);
  const Threads threads(3);
  for (const DT type : {F32, F16, BF16}) {
    for (const int64_t queries : {3, 53}) {
      const Array q = noise(random, type, {2, queries, kSize}),
                  k = noise(random, type, {1, kKeys, kSize}),
                  v = noise(random, type, {1, kKeys, kValueSize});
      const bool is_bool = random.one_in(2);
      const Array mask = Array(is_bool ? INFINIOP_BOOL : type, {queries, kKeys}).fill([&] {
        return static_cast<double>(random.between(0, 1));
      });
      const Values qs = q.values(), ks = k.values(), vs = v.values(), terms = mask.values();
      Values golden;
      for (int64_t row = 0; row < 2 * queries; ++row) {
        Values weights = tabulate(std::min(kOffset + row % queries + 1, kKeys), [&](size_t key) {
          const double term = terms[row % queries * kKeys + key];
          const double* const query = &qs[row * kSize];
          return std::inner_product(query, query + kSize, &ks[key * kSize], 0.0) /
                     std::sqrt(kSize) +
                 (is_bool ? std::log(term) : term);
        });
        softmax(weights);
        for (int64_t column = 0; column < kValueSize; ++column) {
          double& sum = golden.emplace_back();
          for (size_t key = 0; key < weights.size(); ++key)
            sum += weights[key] * vs[key * kValueSize + column];
        }
      }
      const Values y = run_node("Attention", {{"q", q}, {"k", k}, {"v", v}, {"mask", mask}},
                                {{"causal", Attribute(1)}, {"offset", Attribute(kOffset)}})[0];
      EXPECT_TRUE(is_close(type, y, golden, 8)) << queries << " queries";
    }
  }
}

TEST(NetworkOperators, SuppressionAmongManyBoxes) {
  TILEWORK_CPU_ONLY();
  constexpr int64_t kBoxes = 333;
  Random random(3);
  Values corners, kept;
  for (int64_t box = 0; box < kBoxes; ++box) {
    const auto draw = [&] { return static_cast<double>(random.between(-20, 20)); };
    const double top = draw(), left = draw();
    corners.insert(corners.end(), {top, left, top + 25 + draw(), left + 25 + draw()});
  }
  const auto overlap = [&](size_t i, size_t j) {
    const double *const a = &corners[4 * i], *const b = &corners[4 * j];
    const auto shared = [&](int axis) {
      return std::max(std::min(a[axis + 2], b[axis + 2]) - std::max(a[axis], b[axis]), 0.0);
    };
    const double both = shared(0) * shared(1);
    return both / ((a[2] - a[0]) * (a[3] - a[1]) + (b[2] - b[0]) * (b[3] - b[1]) - both);
  };
  for (int64_t box = kBoxes; box-- > 0;) {
    bool is_kept = true;
    for (size_t i = 2; i < kept.size(); i += 3)
      is_kept = is_kept && overlap(box, static_cast<size_t>(kept[i])) <= 0.5;
    if (is_kept) kept.insert(kept.end(), {0, 0, static_cast<double>(box)});
  }
  const Values rising = tabulate(kBoxes, [](size_t i) { return static_cast<double>(i) - 100; });
  EXPECT_EQ(run_node("NonMaxSuppression",
                     {{"boxes", Array(F32, {1, kBoxes, 4}).assign(corners)},
                      {"scores", Array(F32, {1, 1, kBoxes}).assign(rising)},
                      {"iou_threshold", Array(F32, {1}).assign({0.5})}},
                     {{"max_per_class", Attribute(kBoxes)}})[0],
            kept);
}

}  // namespace
}  // namespace tests
