// Selects between each value and the bounds, so that a value inside them, or a NaN, keeps its bits.
// f16 and bf16 are compared as 16-bit integers, twice as many to a vector as widening would allow.
#include "cpu/simd/sweep.h"
#include "ops/elementwise/cpu/clip_kernels.h"

namespace tilework::clip::TILEWORK_ISA {
namespace {

using namespace tilework::TILEWORK_ISA;

template <class T>
void clip(const cpu::Span& span, const void* parameters) {
  using V = Vector<T>;
  const auto& bounds = *static_cast<const Bounds*>(parameters);
  const V low = broadcast<V>(load<T>(&bounds.low));
  const V high = broadcast<V>(load<T>(&bounds.high));
  sweep<kVectorBytes / sizeof(T), 1, sizeof(T), sizeof(T)>(span, [=](const Step& step) {
    const V x = step.read<V>(1);
    const V raised = x < low ? low : x;
    step.write(0, raised > high ? high : raised);
  });
}

template <int16_t Infinity>
void clip_halves(const cpu::Span& span, const void* parameters) {
  using V = Vector<int16_t>;
  const auto rank = [](V bits) { return bits < 0 ? -(bits & 0x7fff) : bits; };
  const auto& bounds = *static_cast<const Bounds*>(parameters);
  const V low = broadcast<V>(load<int16_t>(&bounds.low));
  const V high = broadcast<V>(load<int16_t>(&bounds.high));
  const V low_rank = rank(low), high_rank = rank(high);
  sweep<kVectorBytes / 2, 1, 2, 2>(span, [=](const Step& step) {
    const V x = step.read<V>(1);
    // A NaN ranks with the lower bound, which is inside the range.
    const V order = (x & 0x7fff) > Infinity ? low_rank : rank(x);
    step.write(0, order < low_rank ? low : order > high_rank ? high : x);
  });
}

}  // namespace

cpu::MapKernel kernel(DataType type) {
  constexpr std::array<cpu::MapKernel, kDataTypeCount - 1> kByType{
      clip_halves<0x7c00>, clip_halves<0x7f80>, clip<float>,    clip<double>,
      clip<int8_t>,        clip<int16_t>,       clip<int32_t>,  clip<int64_t>,
      clip<uint8_t>,       clip<uint16_t>,      clip<uint32_t>, clip<uint64_t>};
  return kByType[static_cast<size_t>(type)];
}

}  // namespace tilework::clip::TILEWORK_ISA
