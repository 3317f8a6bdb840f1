// The vector functions of the elementwise operators, against the C library's in f64.
#include <cmath>

#include "support/fixtures.h"
#include "support/nodes.h"

namespace tests {
namespace {

// Special values, a dense stretch around zero, and every binade.
Array sweep() {
  Values points{0, -0.0, HUGE_VAL, -HUGE_VAL, std::nan(""), 0.5, 1.5, -2.5, 8388607.5};
  for (int i = -3000; i <= 3000; ++i) points.push_back(i * 7.3e-3);
  for (int i = -149 * 7; i < 128 * 7; ++i)
    points.insert(points.end(), {std::exp2(i / 7.0), -std::exp2(i / 7.0)});
  return Array(F32, {std::ssize(points)}).assign(points);
}

testing::AssertionResult is_within(double ulps, double actual, double golden) {
  const double ulp = std::ldexp(1, std::ilogb(std::fmax(std::abs(golden), 0x1p-126)) - 23);
  const bool agrees = std::isnan(golden) ? std::isnan(actual)
                                         : actual == round_to(F32, golden) ||
                                               std::abs(actual - golden) <= ulps * ulp;
  return agrees ? testing::AssertionSuccess()
                : testing::AssertionFailure() << actual << " for " << golden;
}

double softplus(double x) { return std::max(x, 0.0) + std::log1p(std::exp(-std::abs(x))); }

struct Curve {
  const char* op;
  double ulps;
  double (*golden)(double);
};

TEST(Elementwise, CurvesOverTheWholeRange) {
  const auto curves = std::to_array<Curve>({
      {"Neg", 0, [](double x) { return -x; }},
      {"Abs", 0, std::fabs},
      {"Sign", 0, [](double x) { return x > 0   ? 1
                                        : x < 0 ? -1
                                                : x; }},
      {"Round", 0, std::nearbyint},
      {"Floor", 0, std::floor},
      {"Ceil", 0, std::ceil},
      {"Sqrt", 0, std::sqrt},
      {"Reciprocal", 0, [](double x) { return 1 / x; }},
      {"Cube", 2, [](double x) { return x * x * x; }},
      {"Exp", 4, std::exp},
      {"Expm1", 4, std::expm1},
      {"Log", 4, std::log},
      {"Log1p", 4, std::log1p},
      {"Erf", 4, std::erf},
      {"Sin", 4, std::sin},
      {"Cos", 4, std::cos},
      {"Elu", 4, [](double x) { return x < 0 ? std::expm1(x) : x; }},
      {"Celu", 4, [](double x) { return x < 0 ? std::expm1(x) : x; }},
      {"Selu", 4,
       [](double x) { return 1.0507010221 * (x < 0 ? 1.6732631922 * std::expm1(x) : x); }},
      {"Softplus", 4, softplus},
      {"Softsign", 4, [](double x) { return x / (1 + std::abs(x)); }},
      {"Mish", 8, [](double x) { return x * std::tanh(softplus(x)); }},
  });
  const Array x = sweep();
  const Values points = x.values();
  for (const Curve& curve : curves) {
    if (on_gpu() && !tilework::find_operator(curve.op).on_cuda) continue;
    const Values y = run_node(curve.op, {{"x", x}})[0];
    for (size_t i = 0; i < y.size(); ++i) {
      const testing::AssertionResult result = is_within(curve.ulps, y[i], curve.golden(points[i]));
      EXPECT_TRUE(result) << curve.op << " at " << points[i];
      if (!result) break;
    }
  }
}

TEST(Elementwise, PairsOfSpecialAndOrdinaryValues) {
  TILEWORK_CPU_ONLY();
  Random random(1);
  Values points{0,   -0.0, 1,  -1,   2,        -2,        3,           -3,
                0.5, -0.5, 40, 1e30, HUGE_VAL, -HUGE_VAL, std::nan("")};
  while (points.size() < 61) points.push_back(4 * random.bell());
  const Array a = Array(F32, {61, 1}).assign(points), b = Array(F32, {61}).assign(points);
  points = b.values();
  const auto check = [&](const char* op, double ulps, double (*golden)(double, double),
                         const std::vector<Argument>& arguments = {}) {
    const Values y = run_node(op, {{"a", a}, {"b", b}}, arguments)[0];
    for (size_t i = 0; i < y.size(); ++i)
      ASSERT_TRUE(is_within(ulps, y[i], golden(points[i / 61], points[i % 61])))
          << op << " of " << points[i / 61] << " and " << points[i % 61];
  };
  check("Pow", 4, std::pow);
  check("Mod", 0, std::fmod, {{"fmod", Attribute(1)}});
  check("Min", 0, [](double x, double y) { return std::isnan(y) ? y : std::min(x, y); });
  check("Max", 0, [](double x, double y) { return std::isnan(y) ? y : std::max(x, y); });
  check("PRelu", 0, [](double x, double y) { return x < 0 ? x * y : x; });
  check("Equal", 0, [](double x, double y) -> double { return x == y ? 1 : 0; });
  check("Less", 0, [](double x, double y) -> double { return x < y ? 1 : 0; });
  check("GreaterOrEqual", 0, [](double x, double y) -> double { return x >= y ? 1 : 0; });
}

}  // namespace
}  // namespace tests
