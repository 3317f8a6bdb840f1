#include "cpu/simd/simd.h"
#include "ops/detection/cpu/nms_kernels.h"

namespace tilework::nms::TILEWORK_ISA {

using namespace tilework::TILEWORK_ISA;

bool is_suppressed(const Box& box, const Tree& kept, float threshold) {
  constexpr size_t kMostLevels = 8;
  const float area = (box.high[0] - box.low[0]) * (box.high[1] - box.low[1]);
  std::array<int64_t, kMostLevels * kFanOut> pending;
  pending[0] = 0;
  for (size_t count = 1; count > 0;) {
    const int64_t index = pending[--count];
    const TreeNode& node = kept.nodes[index];
    for (int first = 0; first < kFanOut; first += kLanes) {
      const auto low = [&](size_t axis) { return load(&node.low[axis][first]); };
      const auto high = [&](size_t axis) { return load(&node.high[axis][first]); };
      const auto shared = [&](size_t axis) {
        return at_most(high(axis), broadcast(box.high[axis])) -
               at_least(low(axis), broadcast(box.low[axis]));
      };
      const Ints meets = at_most(shared(0), shared(1)) > 0;
      if (index < kept.first_leaf) {
        for (uint32_t bits = lane_bits(meets); bits != 0; bits &= bits - 1)
          pending[count++] = index * kFanOut + 1 + first + std::countr_zero(bits);
      } else if (any(meets)) {
        const Floats both = shared(0) * shared(1), areas = (high(0) - low(0)) * (high(1) - low(1));
        if (any(meets & (both / (areas + area - both) > threshold))) return true;
      }
    }
  }
  return false;
}

}  // namespace tilework::nms::TILEWORK_ISA
