// The two elementwise kernels that several operators share: writing one value, and checking a
// range.
#include <limits>

#include "cpu/index_check.h"
#include "cpu/simd/sweep.h"

namespace tilework::cpu::TILEWORK_ISA {
namespace {

using namespace tilework::TILEWORK_ISA;

template <class T>
void fill(const Span& span, const void* bits) {
  const auto value = broadcast<Vector<T>>(load<T>(bits));
  sweep<kVectorBytes / sizeof(T), 1, sizeof(T)>(span,
                                                [=](const Step& step) { step.write(0, value); });
}

template <class T>
void check_indices(const Span& span, const void* parameters) {
  using V = Vector<T>;
  const auto& range = *static_cast<const IndexRange*>(parameters);
  const V last = broadcast<V>(
      static_cast<T>(std::min<int64_t>(range.size - 1, std::numeric_limits<T>::max())));
  V outside{};
  sweep<kVectorBytes / sizeof(T) * 2, 0, sizeof(T)>(span, [&](const Step& step) {
    for (const V index : {step.read<V>(0), step.read<V>(0, 1)}) {
      // The complement takes [-size, 0) to [0, size).
      outside |= (index ^ (index < 0)) > last;
    }
  });
  if (any(as<Ints>(outside))) range.violated->store(true, std::memory_order_relaxed);
}

}  // namespace

MapKernel fill_kernel(int64_t width) {
  return with_width(width, []<class T>(T) -> MapKernel { return fill<T>; });
}

MapKernel index_check_kernel(int64_t width) {
  return width == 4 ? check_indices<int32_t> : check_indices<int64_t>;
}

}  // namespace tilework::cpu::TILEWORK_ISA
