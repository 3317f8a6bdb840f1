// Products with weights of 4 and 8 bits in blocks, through the C ABI and as nodes.
#include <cmath>
#include <utility>

#include "support/fixtures.h"
#include "support/nodes.h"

namespace tests {
namespace {

using BlockWeight = std::shared_ptr<infiniopBlockWeight>;

struct Blocks {
  int64_t columns, depth, bits, block_size;
  Array codes, scales;
  std::optional<Array> zeros;

  int64_t blocks() const { return (depth + block_size - 1) / block_size; }

  // [column][k]
  Values dequantised() const {
    const Values bytes = codes.values(), scale = scales.values();
    const Values zero = zeros ? zeros->values() : Values(scale.size(), 1 << (bits - 1));
    return tabulate(columns * depth, [&](size_t i) {
      const auto column = static_cast<int64_t>(i) / depth, k = static_cast<int64_t>(i) % depth;
      const int64_t bit = (column * blocks() * block_size + k) * bits;
      const int code = static_cast<int>(bytes[bit / 8]) >> bit % 8 & ((1 << bits) - 1);
      const int64_t term = column * blocks() + k / block_size;
      return (code - zero[term]) * scale[term];
    });
  }

  infiniopStatus_t create(const Handle& handle, infiniopBlockWeight_t* made) const {
    return infiniopCreateBlockWeight(handle, made, depth, bits, block_size, codes.data(),
                                     scales.descriptor(), scales.data(), descriptor_of(zeros),
                                     data_of(zeros));
  }

  BlockWeight packed(const Handle& handle) const {
    infiniopBlockWeight_t made = nullptr;
    EXPECT_TRUE(succeeds(create(handle, &made)));
    return {made, infiniopDestroyBlockWeight};
  }
};

Blocks draw_blocks(Random& random, int64_t columns, int64_t depth, int64_t bits, int64_t size) {
  const Shape terms{columns, (depth + size - 1) / size};
  Blocks w{columns,
           depth,
           bits,
           size,
           Array(U8, {columns, terms[1] * size * bits / 8}),
           Array(random.pick({F32, F16, BF16}), terms, random_strides(random, terms, true))};
  w.codes.fill([&] { return random.between(0, 255); });
  w.scales.fill([&] { return random.bell() / (1 << bits); });
  if (random.one_in(2)) {
    const bool whole = random.one_in(2);
    w.zeros = Array(whole ? U8 : F32, terms).fill([&] {
      return static_cast<double>(random.between(0, (1 << bits) - 1)) + (whole ? 0 : 0.25);
    });
  }
  return w;
}

struct BlockCall {
  Array a;
  std::optional<Array> bias, residual;
  infiniopBlockMatMulOptions_t options = INFINIOP_BLOCK_MATMUL_OPTIONS_INIT;

  Array run(const Handle& handle, const BlockWeight& weight, const Array& y) const {
    infiniopBlockMatMulDescriptor_t desc = nullptr;
    EXPECT_TRUE(succeeds(infiniopCreateBlockMatMulDescriptor(
        handle, &desc, y.descriptor(), a.descriptor(), weight.get(), descriptor_of(bias),
        descriptor_of(residual), &options)));
    uint64_t size = 0;
    EXPECT_TRUE(succeeds(infiniopGetBlockMatMulWorkspaceSize(desc, &size)));
    const Buffer workspace(size);
    EXPECT_TRUE(succeeds(infiniopBlockMatMul(desc, workspace.data(), size, y.data(), a.data(),
                                             data_of(bias), data_of(residual), nullptr)));
    infiniopDestroyBlockMatMulDescriptor(desc);
    return y;
  }

  testing::AssertionResult gave(const Array& y, const Values& weight, const Values& added) const {
    const int64_t columns = y.shape().back(), depth = a.shape().back();
    const Values x = a.values(), offset = bias ? bias->values() : Values(columns);
    Values golden, scale;
    for (int64_t i = 0; i < count_of(y.shape()); ++i) {
      double sum = offset[i % columns] + added[i];
      double size = std::abs(offset[i % columns]) + std::abs(added[i]);
      for (int64_t k = 0; k < depth; ++k) {
        const double term = x[i / columns * depth + k] * weight[i % columns * depth + k];
        sum += term;
        size += std::abs(term);
      }
      golden.push_back(activate_as(options, sum));
      scale.push_back(size);
    }
    return passes_precision(y.type(), y.values(), golden, scale);
  }
};

// Every 16 values have the magnitude 127 units, so rounding them to 8 bits changes nothing.
void fill_with_bytes(Random& random, Array& a) {
  const int64_t depth = a.shape().back();
  double unit = 1;
  a.assign(tabulate(count_of(a.shape()), [&](size_t i) {
    const auto k = static_cast<int64_t>(i) % depth;
    if (k % 32 == 0) unit = std::ldexp(1, static_cast<int>(random.between(-9, -5)));
    return unit *
           static_cast<double>(k % 16 == 0 ? random.pick({-127, 127}) : random.between(-127, 127));
  }));
}

TEST(QuantisedBlocks, MatchTheReferenceAndRepeatTheirBits) {
  TILEWORK_CPU_ONLY();
  for (int64_t seed = 0; seed < case_count() && !HasFailure(); ++seed) {
    Random random(seed);
    const DT type = random.pick({F32, F32, F16, BF16});
    const int64_t rows = random.between(1, random.pick({1, 7, 30}));
    const int64_t columns = random.between(1, random.pick({9, 70, 300}));
    const int64_t depth =
        random.one_in(40) ? 0 : random.between(1, 100000 / rows / columns % 700 + 20);
    const int64_t bits = random.pick({4, 8}), size = random.pick({16, 32, 32, 48, 128});
    SCOPED_TRACE(testing::Message() << "seed " << seed << ": " << rows << "x" << depth << "x"
                                    << columns << ", " << bits << " bits in blocks of " << size);
    const Blocks w = draw_blocks(random, columns, depth, bits, size);
    const auto array = [&](const Shape& shape, bool writable = false) {
      return Array(type, shape,
                   random.one_in(3) ? random_strides(random, shape, writable) : Shape());
    };
    const auto bell = [&] { return random.bell(); };
    BlockCall call{array({rows, depth}, true).fill(bell)};
    call.options.int8_activations = random.one_in(2) ? 1 : 0;
    if (call.options.int8_activations != 0) fill_with_bytes(random, call.a);
    if (random.one_in(2)) call.bias = array({columns}).fill(bell);
    if (random.one_in(3)) call.residual = array({rows, columns}).fill(bell);
    call.options.activation = draw_activation(random);
    call.options.clip_min = -1.5f;
    call.options.clip_max = 6;

    const Handle handle;
    handle.resize(random.pick<int64_t>({8, 512}), 1);
    const BlockWeight weight = w.packed(handle);
    const Threads one(1);
    const Array y = call.run(handle, weight, array({rows, columns}, true));
    const Values added = call.residual ? call.residual->values() : Values(rows * columns);
    EXPECT_TRUE(call.gave(y, w.dequantised(), added));
    EXPECT_TRUE(y.gaps_untouched());

    const Threads several(random.pick({2, 3, 7}));
    BlockCall last = call;
    last.a = call.a.sample(rows - 1);
    if (call.residual) last.residual = call.residual->sample(rows - 1);
    EXPECT_EQ(last.run(handle, weight, Array(type, {1, columns})).element_bytes(),
              y.sample(rows - 1).element_bytes());
    if (call.residual) call.residual = Array(type, y.shape()).assign(added);
    EXPECT_EQ(
        call.run(handle, weight, call.residual.value_or(Array(type, y.shape()))).element_bytes(),
        y.element_bytes());
  }
}

TEST(QuantisedBlocks, TheLargestSumsAreExact) {
  TILEWORK_CPU_ONLY();
  const Handle handle;
  for (const int64_t bits : {4, 8}) {
    Blocks w{2, 32, bits, 32, Array(U8, {2, 4 * bits}), Array(F32, {2, 1}).assign({1, 1})};
    w.codes.assign(
        tabulate(8 * bits, [&](size_t i) { return std::cmp_less(i, 4 * bits) ? 255 : 0; }));
    // Each sign of each value's place among four, which decides the half of a lane that sums it.
    BlockCall call{Array(F32, {256, 32}).assign(tabulate(size_t{256} * 32, [](size_t i) {
      return (i / 32 >> i % 8 & 1) != 0 ? 127 : -127;
    }))};
    call.options.int8_activations = 1;
    const Values a = call.a.values(), weight = w.dequantised();
    EXPECT_EQ(call.run(handle, w.packed(handle), Array(F32, {256, 2})).values(),
              tabulate(512, [&](size_t i) {
                double sum = 0;
                for (size_t k = 0; k < 32; ++k) sum += a[i / 2 * 32 + k] * weight[i % 2 * 32 + k];
                return sum;
              }));
  }
}

TEST(QuantisedBlocks, RowsOfAnySizeKeepTheirPrecisionAndTheirNaNs) {
  TILEWORK_CPU_ONLY();
  const Handle handle;
  Blocks w{1, 32, 4, 32, Array(U8, {1, 16}), Array(F32, {1, 1}).assign({1})};
  w.codes.fill([] { return 0x99; });
  const Values sizes{0, 1e-35, 3, 1e36, NAN, INFINITY};
  BlockCall call{Array(F32, {6, 32}).assign(tabulate(192, [&](size_t i) {
    return i % 32 == 5 ? sizes[i / 32] : 0;
  }))};
  call.options.int8_activations = 1;
  const Values y = call.run(handle, w.packed(handle), Array(F32, {6, 1})).values();
  for (size_t i = 0; i < 4; ++i) EXPECT_NEAR(y[i], sizes[i], 1e-6 * sizes[i]);
  EXPECT_TRUE(std::isnan(y[4]) && !std::isfinite(y[5]));
}

TEST(QuantisedBlocks, ReadGgufBlocks) {
  TILEWORK_CPU_ONLY();
  const Handle handle;
  for (const int32_t type : {INFINIOP_GGUF_Q4_0, INFINIOP_GGUF_Q8_0}) {
    constexpr int64_t kColumns = 21, kDepth = 96;
    Random random(type);
    const int64_t bytes = type == INFINIOP_GGUF_Q4_0 ? 18 : 34;
    std::vector<std::byte> file(kColumns * kDepth / 32 * bytes);
    Values weight;
    for (auto block = file.begin(); block != file.end(); block += bytes) {
      std::generate_n(block, bytes, [&] { return static_cast<std::byte>(random.between(0, 255)); });
      encode(F16, random.bell() / 16, &*block);
      for (int i = 0; i < 32; ++i) {
        const int code = type == INFINIOP_GGUF_Q8_0
                             ? static_cast<int8_t>(block[2 + i])
                             : (static_cast<int>(block[2 + i % 16]) >> i / 16 * 4 & 15) - 8;
        weight.push_back(code * decode(F16, &*block));
      }
    }
    infiniopBlockWeight_t made = nullptr;
    ASSERT_TRUE(succeeds(
        infiniopCreateBlockWeightFromGguf(handle, &made, type, kColumns, kDepth, file.data())));
    const BlockCall call{Array(F32, {3, kDepth}).fill([&] { return random.bell(); })};
    const Array y = call.run(handle, {made, infiniopDestroyBlockWeight}, Array(F32, {3, kColumns}));
    EXPECT_TRUE(call.gave(y, weight, Values(3 * kColumns)));
    EXPECT_TRUE(fails(infiniopCreateBlockWeightFromGguf(handle, &made, type, 1, 48, file.data()),
                      STATUS_BAD_TENSOR_SHAPE, "depth is 48; expected a multiple of 32"));
    EXPECT_TRUE(fails(infiniopCreateBlockWeightFromGguf(handle, &made, 12, 1, 32, file.data()),
                      STATUS_BAD_TENSOR_DTYPE, "type is 12"));
  }
}

TEST(QuantisedBlocks, RefuseBadWeights) {
  TILEWORK_CPU_ONLY();
  const Handle handle;
  Random random(1);
  const Blocks good = draw_blocks(random, 3, 64, 4, 32);
  infiniopBlockWeight_t made = nullptr;
  const auto changed = [&](const auto& change) {
    Blocks w = good;
    change(w);
    return w.create(handle, &made);
  };
  EXPECT_TRUE(fails(changed([](Blocks& w) { w.bits = 3; }), STATUS_BAD_PARAM, "bits is 3"));
  EXPECT_TRUE(
      fails(changed([](Blocks& w) { w.block_size = 24; }), STATUS_BAD_PARAM, "block_size is 24"));
  EXPECT_TRUE(fails(changed([](Blocks& w) { w.depth = 65; }), STATUS_BAD_TENSOR_SHAPE,
                    "scales has shape [3, 2]"));
  for (const DT type : {F32, F16, BF16}) {
    const auto spoil = [&](Blocks& w) {
      w.scales = Array(type, {3, 2}).assign({1, 2, 3, 4, 5, -HUGE_VAL});
    };
    EXPECT_TRUE(fails(changed(spoil), STATUS_BAD_PARAM, "scales has an infinity or a NaN"));
  }
  EXPECT_EQ(made, nullptr);
}

TEST(QuantisedBlocks, LookUpRowsOfFedAndConstantTables) {
  TILEWORK_CPU_ONLY();
  for (int64_t seed = 0; seed < 12; ++seed) {
    Random random(seed);
    const int64_t depth = random.between(1, 200);
    const Blocks w = draw_blocks(random, 37, depth, random.pick({4, 8}), random.pick({16, 64}));
    Inputs fed{{"indices", Array(I32, {3}).assign({36, -37, 17})}}, constants;
    (seed % 2 == 0 ? fed : constants).emplace_back("b", w.codes);
    (seed % 3 == 0 ? fed : constants).emplace_back("scales", w.scales);
    if (w.zeros) constants.emplace_back("zero_points", *w.zeros);
    const Values table = w.dequantised();
    const std::vector<Argument> sizes{{"depth", Attribute(depth)},
                                      {"bits", Attribute(w.bits)},
                                      {"block_size", Attribute(w.block_size)}};
    EXPECT_EQ(outputs_of("GatherBlockQuantized", fed, sizes, constants)[0].values(),
              tabulate(3 * depth, [&](size_t i) {
                return round_to(F32, table[std::array{36, 0, 17}[i / depth] * depth + i % depth]);
              }));
  }
}

}  // namespace
}  // namespace tests
