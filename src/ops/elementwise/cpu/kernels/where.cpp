// Blends the bits of two vectors under the condition's bytes, widened to the elements' width.
#include "cpu/simd/sweep.h"
#include "ops/elementwise/cpu/where_kernels.h"

namespace tilework::where::TILEWORK_ISA {
namespace {

using namespace tilework::TILEWORK_ISA;

template <class T>
void blend(const cpu::Span& span, const void* /*parameters*/) {
  using V = Vector<T>;
  sweep<kVectorBytes / sizeof(T), 1, sizeof(T), sizeof(T), sizeof(T), 1>(
      span, [](const Step& step) {
        V condition;
        if constexpr (sizeof(T) == 1) {
          condition = step.read<V>(3);
        } else {
          condition = load_widened<T, uint8_t>(step.data[3]);
        }
        step.write(0, condition == 0 ? step.read<V>(2) : step.read<V>(1));
      });
}

}  // namespace

cpu::MapKernel kernel(int64_t width) {
  return with_width(width, []<class T>(T) -> cpu::MapKernel { return blend<T>; });
}

}  // namespace tilework::where::TILEWORK_ISA
