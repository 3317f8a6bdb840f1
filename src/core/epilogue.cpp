#include "core/epilogue.h"

#include <cmath>

#include "core/error.h"

namespace tilework {

Activation curve(size_t function, double slope) {
  const bool has_slope = function == kPositionIn<functions::LeakyRelu, Activations>;
  return {static_cast<uint32_t>(function), {.alpha = has_slope ? static_cast<float>(slope) : 0}};
}

void check_activation(const Activation& activation) {
  const auto [alpha, beta] = activation.coefficients;
  if (!std::isnan(alpha) && !std::isnan(beta)) return;
  require(activation.is_clip(), Status::kBadParam, "slope is NaN; expected a number");
  fail(Status::kBadParam, "activation clips to [", alpha, ", ", beta,
       "]; expected bounds that are not NaN");
}

}  // namespace tilework
