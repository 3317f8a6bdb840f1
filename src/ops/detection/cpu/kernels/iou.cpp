#include "cpu/simd/float_formats.h"
#include "cpu/simd/math.h"
#include "ops/detection/cpu/boxes_kernels.h"

namespace tilework::boxes::TILEWORK_ISA {
namespace {

using namespace tilework::TILEWORK_ISA;

template <class Format>
[[gnu::flatten]] void compare(const float* box, const float* others, int64_t count, std::byte* y) {
  const std::array own{broadcast(box[0]), broadcast(box[1]), broadcast(box[2]), broadcast(box[3])};
  const auto step = [&](int64_t first, auto... lanes) {
    const auto corner = [&](int64_t i) {
      return F32Format::read(reinterpret_cast<const std::byte*>(others + i * count + first),
                             lanes...);
    };
    Format::write(y + first * Format::kBytes,
                  iou<VectorMath>(own, {corner(0), corner(1), corner(2), corner(3)}), lanes...);
  };
  int64_t first = 0;
  for (; first + kLanes <= count; first += kLanes) step(first);
  if (first < count) step(first, count - first);
}

}  // namespace

IouKernel iou_kernel(DataType type) {
  return with_format(type, []<class Format>(Format) -> IouKernel { return compare<Format>; });
}

}  // namespace tilework::boxes::TILEWORK_ISA
