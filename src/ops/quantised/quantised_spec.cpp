#include "ops/quantised/quantised_spec.h"

#include <cmath>

#include "core/scalar.h"

namespace tilework::quantised {

void check_scale(std::string_view name, double scale) {
  require(std::isfinite(scale), Status::kBadParam, name, " has the value ", scale,
          "; expected finite scales");
}

void check_scales(std::string_view name, const float* scales, int64_t count) {
  for (const float scale : std::span(scales, count)) {
    if (!std::isfinite(scale)) check_scale(name, scale);
  }
}

Coefficients bounds_over(Coefficients bounds, float scale) {
  const auto over = [=](float bound) {
    return bound == 0 && scale == 0 ? -INFINITY : bound / scale;
  };
  const float low = over(std::min(bounds.alpha, bounds.beta)), high = over(bounds.beta);
  return {std::min(low, high), std::max(low, high)};
}

void check_constant_scales(const Arguments& in, size_t port) {
  if (!in.inputs[port] || in[port].constant == nullptr) return;
  const std::string_view name = in.prototype.input(port).name;
  if (in[port].type() == DataType::kF32)
    return check_scales(name, reinterpret_cast<const float*>(in[port].constant),
                        in[port].tensor.elements());
  for (const double scale : in[port].numbers()) check_scale(name, scale);
}

void check_single_scale(const Arguments& in, size_t port) {
  for (const size_t each : {port, port + 1}) {
    if (in.inputs[each]) in.single(each);
  }
  check_constant_scales(in, port);
}

}  // namespace tilework::quantised
