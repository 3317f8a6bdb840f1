// One kernel for each row of the table and each of its types. It sweeps adjacent elements, a vector
// at a time.
#include "cpu/simd/float_formats.h"
#include "cpu/simd/math.h"
#include "cpu/simd/sweep.h"
#include "ops/elementwise/cpu/kernels.h"
#include "ops/elementwise/table.h"

namespace tilework::elementwise::TILEWORK_ISA {
namespace {

using namespace tilework::TILEWORK_ISA;

// The counterpart of Format for the types that compute as they are stored.
template <class T>
struct Plain {
  static constexpr int64_t kBytes = sizeof(T);

  TILEWORK_INLINE static Vector<T> read(const std::byte* from) { return load<Vector<T>>(from); }
};

template <class Function, class Output, class... Inputs>
[[gnu::flatten]] void apply(const cpu::Span& span, const void* parameters) {
  const Coefficients coefficients = *static_cast<const Coefficients*>(parameters);
  constexpr int64_t kCount = kVectorBytes / sizeof(Output::read(nullptr)[0]);
  sweep<kCount, 1, Output::kBytes, Inputs::kBytes...>(span, [=](const Step& step) {
    const auto y = [&]<size_t... I>(std::index_sequence<I...>) {
      return Function::template of<VectorMath>(coefficients, Inputs::read(step.data[1 + I])...);
    }(std::index_sequence_for<Inputs...>());
    if constexpr (kCount * Output::kBytes == kVectorBytes) {
      step.write(0, y);
    } else {
      Output::write(step.data[0], y);
    }
  });
}

template <class Function, class Format>
constexpr cpu::MapKernel kernel_in() {
  constexpr Signature kSignature = kSignatureOf<Function>;
  using Term = std::conditional_t<kSignature.f32_terms, F32Format, Format>;
  if constexpr (kSignature.arity == 1) {
    return apply<Function, Format, Format>;
  } else if constexpr (kSignature.arity == 2) {
    return apply<Function, Format, Format, Term>;
  } else {
    return apply<Function, Format, Format, Term, Term>;
  }
}

template <class Function>
cpu::MapKernel kernel_for(DataType type) {
  constexpr Signature kSignature = kSignatureOf<Function>;
  if constexpr (kSignature.types.contains(DataType::kF64)) {
    if (type == DataType::kF64) return kernel_in<Function, Plain<double>>();
  }
  if constexpr (kSignature.types.contains(DataType::kI32)) {
    if (!kFloats.contains(type)) {
      return with_width(size_of(type), [=]<class U>(U) {
        using S = std::conditional_t<kSignatureOf<Function>.ignores_sign, U, std::make_signed_t<U>>;
        return type < DataType::kU8 ? kernel_in<Function, Plain<S>>()
                                    : kernel_in<Function, Plain<U>>();
      });
    }
  }
  return with_format(type, []<class Format>(Format) { return kernel_in<Function, Format>(); });
}

}  // namespace

cpu::MapKernel kernel(size_t row, DataType type) {
  cpu::MapKernel found = nullptr;
  with_type_at<Functions>(row,
                          [&]<class Function>(Function) { found = kernel_for<Function>(type); });
  return found;
}

}  // namespace tilework::elementwise::TILEWORK_ISA
