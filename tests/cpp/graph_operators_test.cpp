// The operators that only graphs have, against scalar code. The Python tests compare them with
// PyTorch on one instruction set; this covers each set, on tensors that end at an unreadable page.
#include <cmath>
#include <numeric>

#include "abi/boundary.h"
#include "graph/builder.h"
#include "graph/session.h"
#include "support/array.h"
#include "support/fixtures.h"

namespace tests {
namespace {

using namespace tilework::graph;
using tilework::Attribute;

// Runs a graph of one node, and gives the values of each output.
std::vector<Values> run_node(std::string_view op,
                             const std::vector<std::pair<std::string, Array>>& inputs,
                             std::vector<Argument> arguments = {}) {
  Builder builder;
  std::vector<Feed> feeds;
  for (const auto& [port, array] : inputs) {
    const tilework::DataType type = tilework::abi::read_type(port, array.type());
    const std::vector<ValueId> ids(op == "Concat" ? 2 : 1,
                                   builder.add_input(port, type, array.shape()));
    arguments.push_back({port, ids});
    feeds.push_back({port, type, array.shape(), array.strides(), array.data()});
  }
  for (const ValueId id :
       std::vector<ValueId>(builder.add_node(tilework::find_operator(op), "", arguments).outputs))
    builder.add_output(std::to_string(id), id);
  std::vector<Array> outputs;
  const auto allocate = [&](const std::string&, const tilework::Tensor& tensor) {
    return outputs.emplace_back(tilework::abi::layout_of(tensor.type), tensor.shape).data();
  };
  Session(builder.graph(), Handle().target(), 1 << 24).run(feeds, allocate, nullptr, nullptr);
  std::vector<Values> values(outputs.size());
  std::ranges::transform(outputs, values.begin(), &Array::values);
  return values;
}

Values tabulate(size_t count, const std::function<double(size_t)>& value_at) {
  Values values(count);
  for (size_t i = 0; i < count; ++i) values[i] = value_at(i);
  return values;
}

// 85 channels leave a tail after the vectors of every instruction set.
Array image(DT type, bool channels_last, const std::function<double()>& value) {
  const Shape shape{1, 85, 2, 2};
  return Array(type, shape, channels_last ? channels_last_strides(shape) : Shape()).fill(value);
}

TEST(GraphOperators, ArithmeticInEveryType) {
  Random random(1);
  const auto whole = [&] { return static_cast<double>(random.between(1, 11)); };
  const std::vector<std::pair<const char*, std::function<double(double, double)>>> cases{
      {"Add", std::plus()},
      {"Sub", std::minus()},
      {"Mul", std::multiplies()},
      {"Div", std::divides()}};
  for (const DT type : {F16, BF16, F32, F64, I8, I16, I32, I64, U8, U16, U32, U64}) {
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
  const auto positive = [&] { return 0.125 + 2.75 * random.uniform(); };
  for (const DT type : {F32, F16, BF16}) {
    const Array x = image(type, true, positive), each = Array(type, {85}).fill(positive);
    const Array a = Array(type, {3, 85}).fill(positive), b = Array(type, {85, 7}).fill(positive);
    const Values v = x.values(), c = each.values(), left = a.values(), right = b.values();
    const auto expect = [&](std::string_view op,
                            const std::vector<std::pair<std::string, Array>>& inputs,
                            const std::vector<Argument>& arguments, size_t count,
                            const std::function<double(size_t)>& golden) {
      const Values actual = run_node(op, inputs, arguments)[0];
      ASSERT_EQ(actual.size(), count) << op;
      EXPECT_TRUE(meets_precision(type, actual, tabulate(count, golden))) << op;
    };
    const auto sum = [](size_t count, const std::function<double(size_t)>& term) {
      const Values terms = tabulate(count, term);
      return std::accumulate(terms.begin(), terms.end(), 0.0);
    };
    const auto mean = [&](size_t i) { return sum(4, [&](size_t j) { return v[4 * i + j]; }) / 4; };
    expect("Sigmoid", {{"x", x}}, {}, 340, [&](size_t i) { return 1 / (1 + std::exp(-v[i])); });
    expect("HardSigmoid", {{"x", x}}, {}, 340,
           [&](size_t i) { return std::min(v[i] / 5 + 0.5, 1.0); });
    expect("HardSwish", {{"x", x}}, {}, 340, [&](size_t i) { return v[i] * (v[i] / 6 + 0.5); });
    expect("AveragePool", {{"x", x}}, {{"kernel_shape", Attribute(2)}}, 85, mean);
    expect("GlobalAveragePool", {{"x", x}}, {}, 85, mean);
    expect("Softmax", {{"x", each}}, {}, 85,
           [&](size_t i) { return 1 / sum(85, [&](size_t j) { return std::exp(c[j] - c[i]); }); });
    expect("BatchNormalization",
           {{"x", x},
            {"scale", each},
            {"bias", each},
            {"mean", Array(F32, {85}).fill([] { return -1; })},
            {"variance", each}},
           {}, 340,
           [&](size_t i) { return (v[i] + 1) / std::sqrt(c[i / 4] + 1e-5) * c[i / 4] + c[i / 4]; });
    expect("Gemm", {{"a", a}, {"b", b}}, {}, 21, [&](size_t i) {
      return sum(85, [&](size_t k) { return left[i / 7 * 85 + k] * right[k * 7 + i % 7]; });
    });
    expect("Resize", {{"x", x}}, {{"sizes", Attribute(Shape{1, 85, 2, 4})}}, 680,
           [&](size_t i) { return v[i / 2]; });
    expect("Concat", {{"inputs", x}}, {{"axis", Attribute(1)}}, 680,
           [&](size_t i) { return v[i % 340]; });
  }
}

}  // namespace
}  // namespace tests
