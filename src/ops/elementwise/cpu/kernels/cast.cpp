// Between f32, f16 and bf16, a kernel converts a vector at a time. Every other pair is a plain loop
// that the compiler vectorises, with f16 and bf16 passing through a buffer of f32.
#include "core/type_list.h"
#include "cpu/simd/float_formats.h"
#include "cpu/simd/sweep.h"
#include "ops/elementwise/cast_spec.h"
#include "ops/elementwise/cpu/cast_kernels.h"

namespace tilework::cast::TILEWORK_ISA {
namespace {

using namespace tilework::TILEWORK_ISA;

template <class To, class From>
[[gnu::noinline]] void between_floats(const cpu::Span& span, const void* /*parameters*/) {
  sweep<kLanes, 1, To::kBytes, From::kBytes>(
      span, [](const Step& step) { To::write(step.data[0], From::read(step.data[1])); });
}

// With `ToOdd`, the f32 results will be rounded again.
template <class To, class From, bool ToOdd = false>
[[gnu::noinline, gnu::flatten]] void between_scalars(const cpu::Span& span,
                                                     const void* /*parameters*/) {
  std::byte* __restrict to = span.data[0];
  const std::byte* __restrict from = span.data[1];
#pragma GCC unroll 1
  for (int64_t i = 0, count = span.count; i < count; ++i) {
    // Any byte but zero is true.
    const auto value =
        static_cast<From>(load<std::conditional_t<std::is_same_v<From, bool>, uint8_t, From>>(
            from + i * sizeof(From)));
    if constexpr (ToOdd) {
      store(to + i * sizeof(To), to_odd_float(value));
    } else {
      store(to + i * sizeof(To), convert<To>(value));
    }
  }
}

template <cpu::MapKernel First, cpu::MapKernel Second, int64_t ToBytes, int64_t FromBytes>
void through_f32(const cpu::Span& span, const void* /*parameters*/) {
  constexpr int64_t kCount = 512;
  alignas(kVectorBytes) std::byte buffer[kCount * 4];
  for (int64_t done = 0; done < span.count; done += kCount) {
    const int64_t count = std::min(kCount, span.count - done);
    First({.data = {buffer, span.data[1] + done * FromBytes}, .count = count}, nullptr);
    Second({.data = {span.data[0] + done * ToBytes, buffer}, .count = count}, nullptr);
  }
}

// In the order of DataType.
using Elements = std::tuple<Format<DataType::kF16>, Format<DataType::kBF16>, float, double, int8_t,
                            int16_t, int32_t, int64_t, uint8_t, uint16_t, uint32_t, uint64_t, bool>;

template <class To, class From>
constexpr cpu::MapKernel kernel_for() {
  constexpr bool kToHalf = std::is_class_v<To>, kFromHalf = std::is_class_v<From>;
  if constexpr ((kToHalf || std::is_same_v<To, float>) &&
                (kFromHalf || std::is_same_v<From, float>)) {
    return between_floats<std::conditional_t<kToHalf, To, F32Format>,
                          std::conditional_t<kFromHalf, From, F32Format>>;
  } else if constexpr (kToHalf) {
    return through_f32<between_scalars<float, From, true>, between_floats<To, F32Format>, 2,
                       sizeof(From)>;
  } else if constexpr (kFromHalf) {
    return through_f32<between_floats<F32Format, From>, between_scalars<To, float>, sizeof(To), 2>;
  } else if constexpr (std::is_integral_v<From> && std::is_integral_v<To> && std::is_signed_v<To>) {
    return between_scalars<std::make_unsigned_t<To>, From>;  // the same bits, from fewer kernels
  } else {
    return between_scalars<To, From>;
  }
}

}  // namespace

cpu::MapKernel kernel(DataType to, DataType from) {
  cpu::MapKernel found = nullptr;
  with_type_at<Elements>(static_cast<size_t>(to), [&]<class To>(To) {
    with_type_at<Elements>(static_cast<size_t>(from),
                           [&]<class From>(From) { found = kernel_for<To, From>(); });
  });
  return found;
}

}  // namespace tilework::cast::TILEWORK_ISA
