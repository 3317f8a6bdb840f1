// Chooses a layer's algorithm from one sample's shape, type and layout.
#include "ops/conv/cpu/algorithm.h"

namespace tilework::conv2d {

std::unique_ptr<Plan> plan_on_cpu(const Problem& problem, const cpu::Machine& machine) {
  const Layer layer(problem, machine);
  if (kBiasOnly.estimate(layer)) return kBiasOnly.make(layer);

  // The lowest estimate wins, and the earlier of equal ones. The last declines nothing.
  const Candidate* best = &kChannelGemm;
  double lowest = std::numeric_limits<double>::infinity();
  for (const Candidate* candidate :
       {&kWinogradGemm, &kWinograd1d, &kDepthwiseSlide, &kPlanarDepthwise, &kFlatDepthwise,
        &kPatchGemm, &kPixelGemm, &kChannelGemm}) {
    const std::optional<double> cycles = candidate->estimate(layer);
    if (!cycles) continue;
    if (candidate->name == machine.forced_algorithm) return candidate->make(layer);
    if (*cycles < lowest) {
      best = candidate;
      lowest = *cycles;
    }
  }
  return best->make(layer);
}

}  // namespace tilework::conv2d
