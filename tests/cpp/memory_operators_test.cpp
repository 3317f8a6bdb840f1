// Seeded random views through every operator but Conv2D, against scalar loops. Tensors end at an
// unreadable page, and a small cache size makes the kernels stream their outputs.
#include <algorithm>
#include <cmath>
#include <cstdlib>
#include <numeric>

#include "support/array.h"
#include "support/fixtures.h"

namespace tests {
namespace {

class RandomViews : public testing::Test {
 protected:
  Random random{0};
  Handle handle;

  template <class Body>
  void for_each_case(const Body& body) {
    for (int64_t seed = 0; seed < case_count() && !HasFailure(); ++seed) {
      SCOPED_TRACE(seed);
      random = Random(seed);
      handle.machine().l3_bytes = random.pick({0, 1 << 30});
      if (on_gpu()) handle.target().gpu->multiprocessors = seed % 2 == 0 ? 1 : 20;
      const Threads threads(random.pick({1, 3}));
      body();
    }
  }

  DT any_number() {
    return random.pick({F16, BF16, F32, F64, I8, I16, I32, I64, U8, U16, U32, U64});
  }

  Shape any_shape(int64_t least_rank = 0, int64_t room = 20000) {
    Shape shape(random.between(least_rank, 4));
    if (random.one_in(25)) room *= 10;
    for (int64_t& size : shape) {
      size = std::min(room, random.between(1, random.pick<int64_t>({3, 20, 150, room})));
      room /= size;
    }
    if (random.one_in(2)) std::ranges::reverse(shape);
    return shape;
  }

  Array output(DT type, const Shape& shape) {
    return {type, shape, random.one_in(3) ? random_strides(random, shape, true) : Shape(),
            random.one_in(2)};
  }

  // Whole numbers, which every type holds exactly.
  Array input(DT type, const Shape& shape, int64_t low = -100, int64_t high = 100) {
    Array array(type, shape, random.one_in(2) ? random_strides(random, shape, false) : Shape(),
                random.one_in(2));
    if (type.sign == 0) low = std::max<int64_t>(low, 0);
    return array.fill([&] { return static_cast<double>(random.between(low, high)); });
  }

  static void expect(const Array& actual, const Values& expected) {
    EXPECT_TRUE(actual.values() == expected) << testing::PrintToString(actual.shape());
    EXPECT_TRUE(actual.gaps_untouched());
  }
};

TEST_F(RandomViews, ClipAndOnesLike) {
  for_each_case([&] {
    const Array x = input(any_number(), any_shape()), y = output(x.type(), x.shape());
    Values expected = x.values();
    for (double& value : expected) value = std::clamp(value, -20.0, 50.0);
    infiniopClipDescriptor_t clip = nullptr;
    ASSERT_TRUE(succeeds(
        infiniopCreateClipDescriptor(handle, &clip, y.descriptor(), x.descriptor(), 50, -20)));
    EXPECT_TRUE(succeeds(infiniopClip(clip, y.data(), x.data(), nullptr)));
    infiniopDestroyClipDescriptor(clip);
    expect(y, expected);

    infiniopOnesLikeDescriptor_t ones = nullptr;
    ASSERT_TRUE(
        succeeds(infiniopCreateOnesLikeDescriptor(handle, &ones, y.descriptor(), x.descriptor())));
    EXPECT_TRUE(succeeds(infiniopOnesLike(ones, y.data(), x.data(), nullptr)));
    infiniopDestroyOnesLikeDescriptor(ones);
    expect(y, Values(expected.size(), 1));
  });
}

TEST_F(RandomViews, Where) {
  for_each_case([&] {
    const Array x = input(any_number(), any_shape()), y = input(x.type(), x.shape());
    const Array condition = input(U8, x.shape(), 0, 2), dst = output(x.type(), x.shape());
    const Values chosen = condition.values(), first = x.values();
    Values expected = y.values();
    for (size_t i = 0; i < expected.size(); ++i)
      expected[i] = chosen[i] != 0 ? first[i] : expected[i];
    infiniopWhereDescriptor_t desc = nullptr;
    ASSERT_TRUE(succeeds(infiniopCreateWhereDescriptor(
        handle, &desc, dst.descriptor(), x.descriptor(), y.descriptor(), condition.descriptor())));
    EXPECT_TRUE(
        succeeds(infiniopWhere(desc, dst.data(), x.data(), y.data(), condition.data(), nullptr)));
    infiniopDestroyWhereDescriptor(desc);
    expect(dst, expected);
  });
}

class RandomGather : public RandomViews {
 protected:
  void check(const Array& data, const Array& indices, int64_t axis, bool is_contiguous = false) {
    Shape shape = data.shape();
    const int64_t size = shape[axis], inner = contiguous_strides(shape)[axis];
    shape.insert(shape.erase(shape.begin() + axis), indices.shape().begin(), indices.shape().end());
    const Values values = data.values(), positions = indices.values();
    Values expected;
    for (auto outer = values.begin(); outer < values.end(); outer += size * inner) {
      for (const double index : positions) {
        std::copy_n(outer + (static_cast<int64_t>(index) + size) % size * inner, inner,
                    std::back_inserter(expected));
      }
    }
    const Array dst = is_contiguous ? Array(data.type(), shape) : output(data.type(), shape);
    infiniopGatherDescriptor_t desc = nullptr;
    ASSERT_TRUE(
        succeeds(infiniopCreateGatherDescriptor(handle, &desc, dst.descriptor(), data.descriptor(),
                                                indices.descriptor(), static_cast<int>(axis))));
    EXPECT_TRUE(succeeds(infiniopGather(desc, dst.data(), data.data(), indices.data(), nullptr)));
    infiniopDestroyGatherDescriptor(desc);
    expect(dst, expected);
  }
};

TEST_F(RandomGather, OfAnyViews) {
  for_each_case([&] {
    const Array data = input(any_number(), any_shape(1, 3000));
    const int64_t axis = random.between(0, std::ssize(data.shape()) - 1), size = data.shape()[axis];
    const int64_t most = 1 + 20000 * size / std::ssize(data.values());
    check(data, input(random.pick({I32, I64}), any_shape(0, most), -size, size - 1), axis);
  });
}

TEST_F(RandomGather, OfManyNarrowColumns) {
  for_each_case([&] {
    const int64_t size = random.one_in(16) ? random.between(1900, 2100) : random.between(1, 200);
    Array data(random.pick({I8, I16}), {random.between(1, 35), size}, {}, random.one_in(2));
    data.fill([&] { return static_cast<double>(random.between(-128, 127)); });
    check(data, input(I32, {random.between(size / 3, 2 * size)}, -size, size - 1), 1, true);
  });
}

// The terms of each result, where `shape` has size 1 along the reduced axes.
std::vector<Values> terms_of(const Array& src, const Shape& shape) {
  const Shape from = contiguous_strides(src.shape()), to = contiguous_strides(shape);
  std::vector<Values> terms(shape.empty() ? 1 : shape[0] * to[0]);
  int64_t position = 0;
  for (const double value : src.values()) {
    int64_t result = 0;
    for (size_t axis = 0; axis < shape.size(); ++axis)
      result += position / from[axis] % shape[axis] * to[axis];
    terms[result].push_back(value);
    ++position;
  }
  return terms;
}

TEST_F(RandomViews, Reductions) {
  for_each_case([&] {
    const Array src = input(any_number(), any_shape());
    const DT type = src.type();
    Shape shape = src.shape();
    std::vector<int> axes;
    for (int axis = 0; axis < std::ssize(shape); ++axis) {
      if (random.one_in(2)) axes.push_back(axis);
    }
    for (const int axis : axes) shape[axis] = 1;
    if (axes.empty()) std::ranges::fill(shape, 1);
    const auto reduce = [&]<class Desc>(auto create, auto size_of, auto run,
                                        infiniopStatus_t (*destroy)(Desc)) {
      Array dst = output(type, shape);
      Desc desc = nullptr;
      uint64_t size = 0;
      EXPECT_TRUE(succeeds(create(handle, &desc, dst.descriptor(), src.descriptor(), axes.data(),
                                  static_cast<int>(axes.size()), 1)));
      size_of(desc, &size);
      EXPECT_TRUE(succeeds(run(desc, Buffer(size).data(), size, dst.data(), src.data(), nullptr)));
      destroy(desc);
      return dst;
    };
    Values max, min, sum, mean;
    for (const Values& terms : terms_of(src, shape)) {
      max.push_back(std::ranges::max(terms));
      min.push_back(std::ranges::min(terms));
      sum.push_back(std::accumulate(terms.begin(), terms.end(), 0.0));
      mean.push_back(sum.back() / static_cast<double>(terms.size()));
    }
#define REDUCE(Op)                                                                     \
  reduce(infiniopCreate##Op##Descriptor, infiniopGet##Op##WorkspaceSize, infiniop##Op, \
         infiniopDestroy##Op##Descriptor)
    expect(REDUCE(ReduceMax), max);
    expect(REDUCE(ReduceMin), min);
    // Storing the exact result rounds, wraps or truncates it as the type does.
    expect(REDUCE(ReduceSum), Array(type, shape).assign(sum).values());
    if (type.exponent > 0) {
      EXPECT_TRUE(passes_precision(type, REDUCE(ReduceMean).values(), mean));
    } else {
      expect(REDUCE(ReduceMean), Array(type, shape).assign(mean).values());
    }
#undef REDUCE
  });
}

TEST_F(RandomViews, BoundingBoxEncode) {
  for_each_case([&] {
    Shape shape = any_shape(0, 3000);
    shape.push_back(4);
    const Array anchor = input(random.pick({F32, F16, BF16}), shape, -9, 9),
                truth = input(anchor.type(), shape, -9, 9);
    const Array deltas = output(anchor.type(), shape);
    const std::array means{0.0f, 0.25f, -1.0f, 0.5f}, stds{1.0f, -0.5f, 0.1f, 2.0f};
    const Values p = anchor.values(), g = truth.values();
    Values golden, scale;
    for (size_t i = 0; i < p.size(); ++i) {
      const size_t low = i / 4 * 4 + i % 2, high = low + 2;
      const double size = p[high] - p[low] + 1;
      const double raw = i % 4 < 2 ? (g[low] + g[high] - p[low] - p[high]) / 2 / size
                                   : std::log((g[high] - g[low] + 1) / size);
      golden.push_back((raw - means[i % 4]) / stds[i % 4]);
      scale.push_back(1 / std::abs(stds[i % 4]));
    }
    infiniopBoundingBoxEncodeDescriptor_t desc = nullptr;
    ASSERT_TRUE(succeeds(infiniopCreateBoundingBoxEncodeDescriptor(
        handle, &desc, deltas.descriptor(), anchor.descriptor(), truth.descriptor(), means.data(),
        stds.data())));
    EXPECT_TRUE(succeeds(
        infiniopBoundingBoxEncode(desc, deltas.data(), anchor.data(), truth.data(), nullptr)));
    infiniopDestroyBoundingBoxEncodeDescriptor(desc);
    EXPECT_TRUE(passes_precision(deltas.type(), deltas.values(), golden, scale));
    EXPECT_TRUE(deltas.gaps_untouched());
  });
}

TEST_F(RandomViews, DataFormatDimMap) {
  for_each_case([&] {
    const Array x = input(random.pick({I32, I64}), any_shape(), -5, 4),
                y = output(x.type(), x.shape());
    Values expected = x.values();
    for (double& value : expected)
      value = std::array{0, 2, 3, 4, 1}[static_cast<size_t>(value + 5) % 5];
    infiniopDataFormatDimMapDescriptor_t desc = nullptr;
    ASSERT_TRUE(succeeds(infiniopCreateDataFormatDimMapDescriptor(
        handle, &desc, y.descriptor(), x.descriptor(), "NDHWC", "NCDHW")));
    EXPECT_TRUE(succeeds(infiniopDataFormatDimMap(desc, y.data(), x.data(), nullptr)));
    expect(y, expected);
    encode(x.type(), -6, x.data());
    EXPECT_TRUE(fails(handle.outcome(infiniopDataFormatDimMap(desc, y.data(), x.data(), nullptr)),
                      STATUS_BAD_PARAM, "is -6; expected it in [-5, 5)"));
    const Values now = x.values();
    for (size_t i = 0; on_gpu() && i < now.size(); ++i) expected[i] *= now[i] == -6 ? 0 : 1;
    expect(y, expected);
    infiniopDestroyDataFormatDimMapDescriptor(desc);
  });
}

TEST_F(RandomViews, Coordinates1DTo2D) {
  for_each_case([&] {
    const DT type = random.pick({I32, I64, U64});
    const int64_t reach = int64_t{1} << (type.size == 4 ? 30 : 52);
    const Array x = input(type, any_shape(), -reach, reach);
    const Array shape =
        input(type, random.pick<Shape>({{4}, {2, 2}}), 1, reach >> random.between(0, 30));
    const auto width = static_cast<int64_t>(shape.values()[3]);
    const Array row = output(type, x.shape()), col = output(type, x.shape()),
                n = output(type, x.shape());
    Values rows, cols;
    for (const double value : x.values()) {
      const auto [quotient, remainder] = std::div(static_cast<int64_t>(value), width);
      rows.push_back(static_cast<double>(quotient));
      cols.push_back(static_cast<double>(remainder));
    }
    infiniopCoordinates1DTo2DDescriptor_t desc = nullptr;
    ASSERT_TRUE(succeeds(infiniopCreateCoordinates1DTo2DDescriptor(
        handle, &desc, row.descriptor(), col.descriptor(), n.descriptor(), x.descriptor(),
        shape.descriptor())));
    EXPECT_TRUE(succeeds(infiniopCoordinates1DTo2D(desc, row.data(), col.data(), n.data(), x.data(),
                                                   shape.data(), nullptr)));
    infiniopDestroyCoordinates1DTo2DDescriptor(desc);
    expect(row, rows);
    expect(col, cols);
    expect(n, Values(rows.size(), static_cast<double>(width)));
  });
}

}  // namespace
}  // namespace tests
