#include "ops/conv/cpu/cost.h"

namespace tilework::conv2d::cost {

double live_share(const Axis& axis) {
  const Range interior = axis.interior();
  if (interior.size() == axis.output) return 1;
  const int64_t samples = std::min<int64_t>(axis.output, 64);
  int64_t live = 0;
  for (int64_t i = 0; i < samples; ++i) {
    const int64_t output = share(axis.output, samples, i).begin;
    const bool is_interior = output >= interior.begin && output < interior.end;
    live += is_interior ? axis.taps : axis.live_taps({output, output + 1}).size();
  }
  return static_cast<double>(live) / product(samples, axis.taps);
}

}  // namespace tilework::conv2d::cost
