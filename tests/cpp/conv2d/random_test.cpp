// Seeded random problems, with each algorithm forced in turn and then chosen freely.
// TILEWORK_TEST_CASES sets how many of each.
#include <cmath>

#include "conv2d/harness.h"

namespace tests {
namespace {

enum class Layout : uint8_t { kContiguous, kChannelsLast, kView };

struct Geometry {
  int64_t groups = 1, inputs = 1, outputs = 1;
  std::array<int64_t, 2> size{}, taps{};
  infiniopConv2DOptions_t options = INFINIOP_CONV2D_OPTIONS_INIT;

  double products() const {
    auto count = static_cast<double>(groups * inputs * outputs);
    for (size_t i = 0; i < 2; ++i) {
      const int64_t padded = size[i] + options.pads[2 * i] + options.pads[2 * i + 1];
      const int64_t spare = padded - (taps[i] - 1) * options.dilations[i] - 1;
      if (spare < 0) return INFINITY;
      const int64_t positions = spare / options.strides[i] + 1;
      count *= static_cast<double>(taps[i] * positions);
    }
    return count;
  }
};

void draw_channels(Random& random, std::string_view algorithm, Geometry& g) {
  const auto count = [&] {
    return random.one_in(3) ? 16 * random.between(1, 5)
                            : random.between(1, random.pick({4, 20, 70, 300}));
  };
  if (algorithm.starts_with("wgmma") && random.one_in(4)) {
    g.groups = random.between(2, 40);
    g.inputs = random.pick({1, 3, 4, 8, 16, 24});
    g.outputs = random.one_in(3) ? random.between(1, 33) : g.inputs;
  } else if (algorithm.starts_with("wgmma")) {
    // A tile of several bands takes only layers that fill more than half of them.
    const int64_t least = algorithm.ends_with("x256") ? 128 : algorithm.ends_with("x128") ? 64 : 0;
    g.groups = random.pick({1, 1, 1, 2});
    g.inputs = count();
    g.outputs = least + count();
  } else if (algorithm == "winograd") {
    g.groups = random.pick({1, 1, 1, 2});
    g.inputs =
        random.one_in(2) ? 16 * random.between(1, 3) : random.between(16, random.pick({40, 130}));
    g.outputs = count();
  } else if (algorithm == "1d winograd") {
    g.groups = random.pick({1, 1, 1, 2});
    g.inputs = random.one_in(3) ? random.between(3, 8) : random.between(16, random.pick({40, 130}));
    g.outputs = count();
  } else if (algorithm == "patch gemm") {
    g.inputs = random.pick({1, 2, 3, 3, 3, 4, 5, 7});
    g.outputs = count();
  } else if (algorithm == "planar depthwise") {
    g.groups = random.between(1, random.pick({9, 9, 90}));
    g.inputs = 1;
    g.outputs = random.pick({1, 1, 1, 3});
  } else if (algorithm == "flat depthwise") {
    g.groups = random.between(1, random.pick({4, 4, 15}));
    g.inputs = g.outputs = 1;
  } else if (algorithm == "depthwise" || algorithm == "direct" || random.one_in(5)) {
    g.groups = random.one_in(8) ? random.between(250, 300) : count();
    g.inputs = random.pick({1, 1, 1, 1, 2, 4});
    g.outputs = random.one_in(4) ? random.between(1, 5) : g.inputs;
  } else {
    g.groups = random.pick({1, 1, 1, 2, 3});
    g.inputs = count();
    g.outputs = count();
  }
}

// A square at any strides, a line, or a dilated square.
void draw_plane_filter(Random& random, Geometry& g) {
  const int64_t kind = random.between(0, 4), taps = kind == 4 ? 3 : random.pick({3, 3, 5, 7});
  for (const size_t i : {0, 1}) {
    g.taps[i] = taps;
    g.options.strides[i] = kind < 3 ? random.between(1, 2) : 1;
    g.options.dilations[i] = kind == 4 ? random.between(1, 7) : 1;
    g.size[i] += (taps - 1) * g.options.dilations[i];
  }
  if (random.one_in(12)) g.size[1] = random.between(2000, 5000);  // several strips
  if (taps == 7) g.options.strides[1] = g.options.strides[0];
  if (kind == 3) g.taps[random.between(0, 1)] = 1;
}

// Gives one axis 2 to 7 taps in each phase of its stride.
void draw_transformed_axis(Random& random, Geometry& g) {
  const auto i = static_cast<size_t>(random.between(0, 1));
  const int64_t stride = random.pick({1, 1, 2, 2, 3, 4});
  g.taps[i] = random.between(stride + 1, 7 * stride);
  if (g.taps[i] > 5 * stride) g.inputs += 64 / stride;
  g.size[i] += g.taps[i];
  g.options.strides[i] = stride;
  g.options.dilations[i] = 1;
  for (const size_t side : {2 * i, 2 * i + 1})
    g.options.pads[side] = random.between(0, g.taps[i] / 2);
}

Geometry draw_geometry(Random& random, std::string_view algorithm) {
  for (;;) {
    Geometry g;
    draw_channels(random, algorithm, g);
    const int64_t taps = random.pick({1, 1, 3, 3, 5, 7});
    const int64_t stride = random.pick({1, 1, 1, 2});
    const bool odd = random.one_in(2);
    for (size_t i = 0; i < 2; ++i) {
      g.size[i] = random.between(1, random.pick({1, 6, 20, 20, 45, 45, 700}));
      g.taps[i] = odd ? random.between(1, 5) : taps;
      g.options.strides[i] = odd ? random.pick({1, 1, 2, 3, 4}) : stride;
      g.options.dilations[i] = odd ? random.pick({1, 1, 2, 3, 11}) : 1;
      for (const size_t side : {2 * i, 2 * i + 1}) {
        g.options.pads[side] = odd ? random.between(0, random.pick({0, 2, 14})) : taps / 2;
      }
      if (algorithm != "winograd") continue;
      g.taps[i] = 3;
      g.options.strides[i] = 1;
      g.options.dilations[i] = random.pick({1, 1, 1, 2});
      for (const size_t side : {2 * i, 2 * i + 1})
        g.options.pads[side] = random.between(0, g.options.dilations[i]);
    }
    if (algorithm == "1d winograd") draw_transformed_axis(random, g);
    if (algorithm == "planar depthwise") draw_plane_filter(random, g);
    if (algorithm == "flat depthwise") g.options.strides[1] = 1;
    if (algorithm == "patch gemm") {
      g.options.dilations[1] = 1;
      if (random.one_in(4)) g.taps[1] = random.between(8, 30);  // runs of several vectors
    }
    // Planes of whole packs, which a GPU copies as they lie.
    if (algorithm.starts_with("gemm") && random.one_in(3)) g.size[1] = 8 * random.between(1, 3);
    if (algorithm.starts_with("wgmma") && random.one_in(2)) g.size[1] = 2 * random.between(1, 12);
    g.options.groups = g.groups;
    if (g.products() <
        (algorithm.ends_with("winograd") || algorithm.starts_with("wgmma") ? 3e6 : 1e6))
      return g;
  }
}

Array draw_array(Random& random, DT type, const Shape& shape, Layout layout,
                 bool writable = false) {
  const Shape strides = layout == Layout::kView           ? random_strides(random, shape, writable)
                        : layout == Layout::kChannelsLast ? channels_last_strides(shape)
                                                          : Shape();
  return {type, shape, strides, random.one_in(2)};
}

struct Case {
  Convolution problem;
  Array y;
  bool positive;
};

Case draw_case(Random& random, std::string_view algorithm) {
  const Geometry g = draw_geometry(random, algorithm);
  // The largest of Hopper's tiles have no registers left for f32.
  const bool narrow =
      algorithm == "wgmma 512x64" || algorithm == "wgmma 256x128" || algorithm == "wgmma 128x256";
  const bool patches = algorithm == "patch gemm";
  const DT type = patches  ? BF16
                  : narrow ? random.pick({F16, BF16})
                           : random.pick({F32, F32, F16, BF16, BF16});
  const Layout usual = patches ? Layout::kChannelsLast
                       : algorithm == "planar depthwise"
                           ? Layout::kContiguous
                           : random.pick({Layout::kContiguous, Layout::kChannelsLast});
  const auto layout = [&](Layout likely) {
    return random.one_in(4) ? random.pick({Layout::kContiguous, Layout::kChannelsLast,
                                           Layout::kView, Layout::kView})
                            : likely;
  };
  const int64_t channels = g.groups * g.outputs;
  Convolution problem{
      .x = draw_array(random, type,
                      {random.pick({1, 1, 2, 3}), g.groups * g.inputs, g.size[0], g.size[1]},
                      layout(usual)),
      .filter = draw_array(random, type, {channels, g.inputs, g.taps[0], g.taps[1]},
                           layout(Layout::kContiguous)),
      .options = g.options};
  const Shape shape = problem.output_shape();
  if (!random.one_in(4))
    problem.bias =
        draw_array(random, type, {channels}, random.pick({Layout::kContiguous, Layout::kView}));
  if (random.one_in(3)) problem.residual = draw_array(random, type, shape, layout(usual), true);
  problem.options.packed_filter = random.between(0, 1);
  problem.options.activation = draw_activation(random);
  problem.options.slope = -0.25;
  problem.options.clip_min = -1.5f;
  problem.options.clip_max = 6;

  const bool positive = random.one_in(3);
  const auto value = [&] { return positive ? 0.125 + random.uniform() : random.bell(); };
  const int64_t rarity = random.one_in(4) ? random.pick({100, 3000}) : 0;
  problem.x.fill([&] {
    return rarity > 0 && random.one_in(rarity)
               ? random.pick<double>({std::nan(""), HUGE_VAL, -HUGE_VAL})
               : value();
  });
  problem.filter.fill(value);
  if (problem.bias) problem.bias->fill(value);
  if (problem.residual) problem.residual->fill(value);
  return {problem, draw_array(random, type, shape, layout(usual), true), positive};
}

Array blank_like(const Array& array) { return {array.type(), array.shape(), array.strides()}; }

// A NaN's sign and payload are not promised.
testing::AssertionResult same_bits(const Array& a, const Array& b) {
  if (a.element_bytes() == b.element_bytes()) return testing::AssertionSuccess();
  const Values left = a.values(), right = b.values();
  for (size_t i = 0; i < left.size(); ++i) {
    if (std::isnan(left[i]) && std::isnan(right[i])) continue;
    if (left[i] != right[i] || std::signbit(left[i]) != std::signbit(right[i])) {
      return testing::AssertionFailure()
             << "element " << i << ": " << left[i] << " and " << right[i];
    }
  }
  return testing::AssertionSuccess();
}

void check_repeatability(Random& random, const Handle& handle, const Case& drawn) {
  const Threads threads(random.pick({2, 3, 7}));
  const Array threaded = blank_like(drawn.y);
  drawn.problem.run(handle, threaded);
  EXPECT_TRUE(same_bits(drawn.y, threaded)) << "with more threads";
  if (on_gpu()) return;  // where the batch decides the tiles

  const int64_t index = random.between(0, drawn.y.shape()[0] - 1);
  Convolution single = drawn.problem;
  single.x = single.x.sample(index);
  if (single.residual) single.residual = single.residual->sample(index);
  const Array alone = blank_like(drawn.y.sample(index));
  single.run(handle, alone);
  EXPECT_TRUE(same_bits(drawn.y.sample(index), alone)) << "without the rest of the batch";
}

void check_in_place(const Handle& handle, const Case& drawn,
                    const Convolution::Reference& expected) {
  Convolution problem = drawn.problem;
  problem.residual = blank_like(drawn.y).assign(drawn.problem.residual->values());
  problem.run(handle, *problem.residual);
  EXPECT_TRUE(
      passes_precision(drawn.y.type(), problem.residual->values(), expected.golden, expected.scale))
      << "over the residual";
}

class RandomConv2D : public testing::TestWithParam<const char*> {};

TEST_P(RandomConv2D, MatchesTheReferenceAndRepeatsItsBits) {
  const std::string_view algorithm = GetParam();
  const int64_t cases = case_count();
  int64_t forced = 0;
  for (int64_t seed = 0; seed < cases && !HasFailure(); ++seed) {
    Random random(seed * 31 + algorithm.size());
    const Case drawn = draw_case(random, algorithm);
    const Handle handle;
    handle.force(algorithm);
    handle.resize(random.pick<int64_t>({8, 64, 512, 2048}), seed % 2 == 0 ? 1 : 20);

    const Threads one(1);
    const std::string plan = drawn.problem.run(handle, drawn.y);
    SCOPED_TRACE(testing::Message()
                 << "seed " << seed << ", x " << testing::PrintToString(drawn.problem.x.shape())
                 << ", filter " << testing::PrintToString(drawn.problem.filter.shape()) << ": "
                 << plan);
    forced += plan.starts_with(algorithm) ? 1 : 0;
    const Convolution::Reference expected = drawn.problem.reference();
    EXPECT_TRUE(passes_precision(drawn.y.type(), drawn.y.values(), expected.golden,
                                 drawn.positive ? Values() : expected.scale));
    EXPECT_TRUE(drawn.y.gaps_untouched());
    check_repeatability(random, handle, drawn);
    if (drawn.problem.residual) check_in_place(handle, drawn, expected);
  }
  if (!HasFailure()) {
    EXPECT_GT(forced, cases / 3);
  }
}

INSTANTIATE_TEST_SUITE_P(Forced, RandomConv2D, testing::ValuesIn(algorithms()));
INSTANTIATE_TEST_SUITE_P(Chosen, RandomConv2D, testing::Values(""));

}  // namespace
}  // namespace tests
