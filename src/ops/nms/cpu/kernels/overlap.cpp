#include "cpu/simd/simd.h"
#include "ops/nms/cpu/kernels.h"

namespace tilework::nms::TILEWORK_ISA {

using namespace tilework::TILEWORK_ISA;

bool is_suppressed(const Box<float>& box, const Box<float*>& kept, int64_t count, float threshold) {
  for (int64_t first = 0; first < count; first += kLanes) {
    const auto shared = [&](size_t axis) {
      const Floats high = at_most(load(kept[2 + axis] + first), broadcast(box[2 + axis]));
      return at_least(high - at_least(load(kept[axis] + first), broadcast(box[axis])), Floats{});
    };
    const Floats both = shared(0) * shared(1);
    if (!any(both > 0)) continue;  // most boxes are apart, and need no division
    if (any(both / (load(kept[4] + first) + box[4] - both) > threshold)) return true;
  }
  return false;
}

}  // namespace tilework::nms::TILEWORK_ISA
