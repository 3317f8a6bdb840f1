// Each kernel sweeps adjacent elements, one vector at a time.
#include "cpu/simd/exponential.h"
#include "cpu/simd/float_formats.h"
#include "cpu/simd/sweep.h"
#include "ops/arithmetic/cpu/kernels.h"

namespace tilework::arithmetic::TILEWORK_ISA {
namespace {

using namespace tilework::TILEWORK_ISA;
using enum Function;

template <Function F, class V>
TILEWORK_INLINE V combine(V a, V b) {
  if constexpr (F == kAdd)
    return a + b;
  else if constexpr (F == kSubtract)
    return a - b;
  else if constexpr (F == kMultiply)
    return a * b;
  else
    return a / b;
}

template <Function F, class T>
void in_own_type(const cpu::Span& span, const void* /*parameters*/) {
  using V = Vector<T>;
  sweep<kVectorBytes / sizeof(T), 1, sizeof(T), sizeof(T), sizeof(T)>(
      span, [](const Step& step) { step.write(0, combine<F>(step.read<V>(1), step.read<V>(2))); });
}

// No instruction set divides integers in vectors.
template <class T>
void divide_integers(const cpu::Span& span, const void* /*parameters*/) {
  for (size_t at = 0; at < span.count * sizeof(T); at += sizeof(T)) {
    store(span.data[0] + at,
          divide_or_zero(load<T>(span.data[1] + at), load<T>(span.data[2] + at)));
  }
}

template <Function F, class Format>
[[gnu::flatten]] void in_floats(const cpu::Span& span, const void* parameters) {
  constexpr int64_t kBytes = Format::kBytes;
  const Line line = *static_cast<const Line*>(parameters);
  const auto body = [=](const Step& step) {
    const Floats a = Format::read(step.data[1]);
    Floats y;
    if constexpr (F <= kDivide) {
      y = combine<F>(a, Format::read(step.data[2]));
    } else if constexpr (F == kSigmoid) {
      // The exponent is never positive, so that tiny results keep their precision.
      const Floats e = exponential(a > 0 ? -a : a);
      y = (a > 0 ? broadcast(1.0f) : e) / (1 + e);
    } else if constexpr (F == kExpDifference) {
      y = exponential(a - Format::read(step.data[2]));
    } else if constexpr (F == kScaleAndShift) {
      y = multiply_add(a, step.read<Floats>(2), step.read<Floats>(3));
    } else {
      y = multiply_add(a, broadcast(line.slope), broadcast(line.intercept));
      y = at_most(at_least(y, Floats{}), broadcast(1.0f));
      if constexpr (F == kHardSwish) y *= a;
    }
    if constexpr (kBytes == 4) {
      step.write(0, y);
    } else {
      Format::write(step.data[0], y);
    }
  };
  if constexpr (F == kScaleAndShift) {
    sweep<kLanes, 1, kBytes, kBytes, 4, 4>(span, body);
  } else if constexpr (F <= kDivide || F == kExpDifference) {
    sweep<kLanes, 1, kBytes, kBytes, kBytes>(span, body);
  } else {
    sweep<kLanes, 1, kBytes, kBytes>(span, body);
  }
}

template <Function F>
cpu::MapKernel kernel_for(DataType type) {
  if constexpr (F <= kDivide) {
    if (type == DataType::kF64) return in_own_type<F, double>;
    if (!kFloats.contains(type)) {
      return with_width(size_of(type), [=]<class T>(T) -> cpu::MapKernel {
        if constexpr (F == kDivide) {
          return type < DataType::kU8 ? divide_integers<std::make_signed_t<T>> : divide_integers<T>;
        } else {
          return in_own_type<F, T>;
        }
      });
    }
  }
  return with_format(type,
                     []<class Format>(Format) -> cpu::MapKernel { return in_floats<F, Format>; });
}

}  // namespace

cpu::MapKernel kernel(Function function, DataType type) {
  constexpr std::array kByFunction{
      kernel_for<kAdd>,       kernel_for<kSubtract>,      kernel_for<kMultiply>,
      kernel_for<kDivide>,    kernel_for<kSigmoid>,       kernel_for<kHardSigmoid>,
      kernel_for<kHardSwish>, kernel_for<kExpDifference>, kernel_for<kScaleAndShift>};
  return kByFunction[static_cast<size_t>(function)](type);
}

}  // namespace tilework::arithmetic::TILEWORK_ISA
