// The whole table, negative axes included, fits in 30 bits of each lane: a look-up is a shift.
#include "cpu/simd/sweep.h"
#include "ops/elementwise/cpu/data_format_dim_map_kernels.h"

namespace tilework::data_format_dim_map::TILEWORK_ISA {
namespace {

using namespace tilework::TILEWORK_ISA;

template <class T>
void look_up(const cpu::Span& span, const void* parameters) {
  using V = Vector<T>;
  const auto& table = *static_cast<const Table*>(parameters);
  const V axes = broadcast<V>(static_cast<T>(table.axes));
  const V entries = broadcast<V>(T{table.entries});
  sweep<kVectorBytes / sizeof(T), 1, sizeof(T), sizeof(T)>(span, [=](const Step& step) {
    const V index = step.read<V>(1) + axes;
    step.write(0, entries >> (index + index + index) & 7);
  });
}

}  // namespace

cpu::MapKernel kernel(int64_t width) { return width == 4 ? look_up<uint32_t> : look_up<uint64_t>; }

}  // namespace tilework::data_format_dim_map::TILEWORK_ISA
