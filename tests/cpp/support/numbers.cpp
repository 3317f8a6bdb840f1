#include "support/numbers.h"

#include <cmath>
#include <cstring>
#include <numbers>

namespace tests {
namespace {

int bias_of(DT type) { return (1 << (type.exponent - 1)) - 1; }

// The power of two at which `value`'s last place stands.
int last_place(DT type, double value) {
  return std::max(std::ilogb(value), 1 - bias_of(type)) - type.mantissa;
}

}  // namespace

double round_to(DT type, double value) {
  if (!std::isfinite(value) || value == 0) return value;
  const int place = last_place(type, value);
  const double rounded = std::ldexp(std::nearbyint(std::ldexp(value, -place)), place);
  return std::ilogb(rounded) > bias_of(type) ? std::copysign(INFINITY, value) : rounded;
}

double decode(DT type, const std::byte* from) {
  uint64_t bits = 0;
  std::memcpy(&bits, from, type.size);
  const bool negative = type.sign != 0 && bits >> (type.size * 8 - 1) != 0;
  if (type.exponent == 0) {
    const int spare = 64 - type.size * 8;
    return negative ? static_cast<double>(static_cast<int64_t>(bits << spare) >> spare)
                    : static_cast<double>(bits);
  }
  const auto fraction = static_cast<double>(bits & ((uint64_t{1} << type.mantissa) - 1));
  const int exponent = static_cast<int>(bits >> type.mantissa & ((1U << type.exponent) - 1));
  double value = std::ldexp(fraction + (exponent > 0 ? std::ldexp(1, type.mantissa) : 0),
                            std::max(exponent, 1) - bias_of(type) - type.mantissa);
  if (exponent == 2 * bias_of(type) + 1) value = fraction == 0 ? INFINITY : NAN;
  return negative ? -value : value;
}

void encode(DT type, double value, std::byte* to) {
  uint64_t bits = 0;
  if (type.exponent == 0) {
    bits = value < 0 ? static_cast<int64_t>(value) : static_cast<uint64_t>(value);
  } else {
    const double magnitude = std::abs(round_to(type, value));
    if (!std::isfinite(magnitude)) {
      bits = uint64_t{2U * bias_of(type) + 1} << type.mantissa;
      if (std::isnan(magnitude)) bits |= uint64_t{1} << (type.mantissa - 1);
    } else if (magnitude != 0) {
      // A normal number's leading one carries into the exponent field.
      const int place = last_place(type, magnitude);
      bits = (static_cast<uint64_t>(place + type.mantissa + bias_of(type) - 1) << type.mantissa) +
             static_cast<uint64_t>(std::ldexp(magnitude, -place));
    }
    if (std::signbit(value)) bits |= uint64_t{1} << (type.size * 8 - 1);
  }
  std::memcpy(to, &bits, type.size);
}

double activate(int32_t activation, double x, double low, double high, double slope) {
  if (std::isnan(x)) return x;
  const auto sigmoid = [](double t) { return 1 / (1 + std::exp(-t)); };
  switch (activation) {
    case INFINIOP_ACTIVATION_RELU:
      return std::max(x, 0.0);
    case INFINIOP_ACTIVATION_CLIP:
      return std::min(std::max(x, low), high);
    case INFINIOP_ACTIVATION_LEAKY_RELU:
      return x < 0 ? slope * x : x;
    case INFINIOP_ACTIVATION_SILU:
      return x * sigmoid(x);
    case INFINIOP_ACTIVATION_GELU:
      return x * std::erfc(-x / std::numbers::sqrt2) / 2;
    case INFINIOP_ACTIVATION_GELU_TANH:
      return x * sigmoid(std::sqrt(8 / std::numbers::pi) * (x + 0.044715 * x * x * x));
    case INFINIOP_ACTIVATION_HARDSWISH:
      return x * std::clamp(x / 6 + 0.5, 0.0, 1.0);
    case INFINIOP_ACTIVATION_SIGMOID:
      return sigmoid(x);
    case INFINIOP_ACTIVATION_TANH:
      return std::tanh(x);
    default:
      return x;
  }
}

testing::AssertionResult passes_precision(DT type, const Values& actual, const Values& golden,
                                          const Values& scale) {
  if (actual.size() != golden.size()) return testing::AssertionFailure() << "sizes differ";
  const double threshold = std::ldexp(1, -std::min<int>(type.mantissa, 13));
  const double smallest_normal = std::ldexp(1, 1 - bias_of(type));
  double total = 0;
  double count = 0;
  for (size_t i = 0; i < golden.size(); ++i) {
    const double rounded = round_to(type, golden[i]);
    double size = std::abs(golden[i]);
    if (!scale.empty()) size = std::max({size, scale[i] / 256, smallest_normal});
    const double error = std::abs(actual[i] - golden[i]) / (size + 1e-7);
    const bool good = std::isnan(rounded)   ? std::isnan(actual[i])
                      : std::isinf(rounded) ? actual[i] == rounded
                                            : error < 10 * threshold;
    if (!good) {
      return testing::AssertionFailure()
             << "element " << i << " is " << actual[i] << ", not " << golden[i];
    }
    if (std::isfinite(rounded)) {
      total += error;
      count += 1;
    }
  }
  if (count == 0 || total / count < threshold) return testing::AssertionSuccess();
  return testing::AssertionFailure() << "the mean error is " << total / count;
}

}  // namespace tests
