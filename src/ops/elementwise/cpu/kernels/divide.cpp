// Divides magnitudes by a precomputed multiplier and then restores the signs, in wrapping
// arithmetic. No instruction set has a high product of whole lanes, so it is built from halves.
#include "cpu/simd/sweep.h"
#include "ops/elementwise/cpu/coordinates_kernels.h"

namespace tilework::coordinates::TILEWORK_ISA {
namespace {

using namespace tilework::TILEWORK_ISA;

constexpr uint64_t kLow = 0xffffffff;

TILEWORK_INLINE Words high_product(Words a, Words b) {
  const Longs even = multiply_halves(as<Longs>(a), as<Longs>(b));
  const Longs odd = multiply_halves(as<Longs>(a) >> 32, as<Longs>(b) >> 32);
  return as<Words>(even >> 32 | (odd & ~kLow));
}

TILEWORK_INLINE Longs high_product(Longs a, Longs b) {
  const Longs middle = multiply_halves(a >> 32, b) + (multiply_halves(a, b) >> 32);
  const Longs carry = multiply_halves(a, b >> 32) + (middle & kLow);
  return multiply_halves(a >> 32, b >> 32) + (middle >> 32) + (carry >> 32);
}

template <class T>
[[gnu::flatten]] void divide(const cpu::Span& span, const void* parameters) {
  using U = std::make_unsigned_t<T>;
  using V = Vector<U>;
  const auto sign_of = [](V v) { return as<V>(as<Vector<T>>(v) < Vector<T>{}); };
  const Divisor divisor = *static_cast<const Divisor*>(parameters);
  const V width = broadcast<V>(static_cast<U>(divisor.bits));
  const V multiplier = broadcast<V>(static_cast<U>(divisor.multiplier));
  const auto row_of = [&](V x) {
    const V n = (x ^ sign_of(x)) - sign_of(x);
    const V t = high_product(n, multiplier);
    const V quotient = (t + ((n - t) >> divisor.first_shift)) >> divisor.second_shift;
    const V sign = sign_of(x ^ width);
    return (quotient ^ sign) - sign;
  };
  // One output at a time for each piece: streaming all three at once stalls the loads of x.
  constexpr int64_t kWidth = sizeof(T), kCount = kVectorBytes / kWidth, kPiece = 2048 / kWidth;
  for (int64_t first = 0; first < span.count; first += kPiece) {
    const auto part = [&](size_t output) {
      return cpu::Span{{span.data[output] + first * kWidth, span.data[3] + first * kWidth},
                       std::min(kPiece, span.count - first),
                       span.stream};
    };
    V rows[kPiece / kCount];
    V* row = rows;
    sweep<kCount, 1, kWidth, kWidth>(
        part(0), [&](const Step& step) { step.write(0, *row++ = row_of(step.read<V>(1))); });
    row = rows;
    sweep<kCount, 1, kWidth, kWidth>(
        part(1), [&](const Step& step) { step.write(0, step.read<V>(1) - *row++ * width); });
    sweep<kCount, 1, kWidth>(part(2), [&](const Step& step) { step.write(0, width); });
  }
}

}  // namespace

cpu::MapKernel kernel(DataType type) {
  if (type == DataType::kI32) return divide<int32_t>;
  return type == DataType::kI64 ? divide<int64_t> : divide<uint64_t>;
}

}  // namespace tilework::coordinates::TILEWORK_ISA
