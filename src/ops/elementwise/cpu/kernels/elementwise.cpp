// One kernel for each row of the table and each of its types. It sweeps adjacent elements, a vector
// at a time. Only the rows that networks spend time in have kernels for f16 and bf16; the others
// pass those types to their f32 kernel through a buffer.
#include "cpu/simd/float_formats.h"
#include "cpu/simd/math.h"
#include "cpu/simd/sweep.h"
#include "ops/elementwise/cpu/elementwise_kernels.h"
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

// Any byte but zero reads as 1.
struct Truth {
  static constexpr int64_t kBytes = 1;

  TILEWORK_INLINE static Bytes read(const std::byte* from) {
    return as<Bytes>(load<Bytes>(from) != 0) & 1;
  }

  template <class Mask>
  TILEWORK_INLINE static void write(std::byte* to, Mask mask) {
    store(to, __builtin_convertvector(-mask, Vector<uint8_t, sizeof(Mask) / sizeof(mask[0])>));
  }
};

template <class Function, class Output, class First, class... Rest>
[[gnu::flatten, gnu::noinline]] void apply(const cpu::Span& span, const void* parameters) {
  const Coefficients coefficients = *static_cast<const Coefficients*>(parameters);
  constexpr int64_t kCount = kVectorBytes / sizeof(First::read(nullptr)[0]);
  const auto body = [=](const Step& step) {
    const auto y = [&]<size_t... I>(std::index_sequence<I...>) {
      return Function::template of<VectorMath>(coefficients, First::read(step.data[1]),
                                               Rest::read(step.data[2 + I])...);
    }(std::index_sequence_for<Rest...>());
    if constexpr (kCount * Output::kBytes == kVectorBytes && !std::is_same_v<Output, Truth>) {
      step.write(0, y);
    } else {
      Output::write(step.data[0], y);
    }
  };
  if (sweep_whole_steps<kCount, 1, Output::kBytes, First::kBytes, Rest::kBytes...>(span, body)
          .count > 0) {
    run_on_tail<kCount, 1, Output::kBytes, First::kBytes, Rest::kBytes...>(
        span, parameters, apply<Function, Output, First, Rest...>);
  }
}

template <class Function, class T>
void apply_each(const cpu::Span& span, const void* parameters) {
  const Coefficients coefficients = *static_cast<const Coefficients*>(parameters);
  for (size_t at = 0; at < span.count * sizeof(T); at += sizeof(T)) {
    const T x = load<T>(span.data[1] + at);
    if constexpr (kSignatureOf<Function>.arity == 1) {
      store<T>(span.data[0] + at, Function::each(coefficients, x));
    } else {
      store<T>(span.data[0] + at, Function::each(coefficients, x, load<T>(span.data[2] + at)));
    }
  }
}

// Gives a function of two single values the form of one on vectors of f32.
template <class Function>
struct LaneByLane {
  template <class Math>
  static Floats of(Coefficients coefficients, Floats a, Floats b) {
#pragma GCC unroll 1
    for (int i = 0; i < kLanes; ++i) a[i] = Function::each(coefficients, +a[i], +b[i]);
    return a;
  }
};

template <class Function, class Format>
constexpr cpu::MapKernel kernel_in() {
  constexpr Signature kSignature = kSignatureOf<Function>;
  using Term = std::conditional_t<kSignature.f32_terms, F32Format, Format>;
  using Output = std::conditional_t<kSignature.gives_bool, Truth, Format>;
  if constexpr (kSignature.arity == 1) {
    return apply<Function, Output, Format>;
  } else if constexpr (kSignature.arity == 3) {
    return apply<Function, Output, Format, Term, Term>;
  } else if constexpr (requires(decltype(Format::read(nullptr)) x) {
                         Function::template of<VectorMath>({}, x, x);
                       }) {
    return apply<Function, Output, Format, Term>;
  } else {
    return apply<LaneByLane<Function>, Output, Format, Term>;
  }
}

template <class Function, class T>
constexpr cpu::MapKernel plain_kernel() {
  if constexpr (TakesEach<Function, T>) {
    return apply_each<Function, T>;
  } else {
    return kernel_in<Function, Plain<T>>();
  }
}

// Runs an f32 kernel on 16-bit operands, in pieces that stay in the nearest cache.
template <class Format>
[[gnu::noinline]] void through_f32(const cpu::Span& span, const void* parameters,
                                   cpu::MapKernel kernel, const Signature& signature) {
  constexpr int64_t kPiece = 256, kAhead = 1024;
  const size_t narrow_inputs = signature.f32_terms ? 1 : signature.arity;
  Floats buffers[2][kPiece / kLanes];  // the first also takes the results
  for (int64_t done = 0; done < span.count; done += kPiece) {
    cpu::Span piece{.count = std::min(kPiece, span.count - done)};
    const int64_t whole = piece.count / kLanes, rest = piece.count % kLanes;
    for (size_t i = 0; i < narrow_inputs; ++i) {
      const std::byte* from = span.data[i + 1] + done * Format::kBytes;
      for (int64_t v = 0; v < whole; ++v, from += sizeof(Halves)) {
        __builtin_prefetch(from + kAhead);
        buffers[i][v] = Format::read(from);
      }
      if (rest > 0) buffers[i][whole] = Format::read(from, rest);
      piece.data[i + 1] = reinterpret_cast<std::byte*>(buffers[i]);
    }
    for (size_t i = narrow_inputs; i < signature.arity; ++i)
      piece.data[i + 1] = span.data[i + 1] + done * F32Format::kBytes;
    piece.data[0] = signature.gives_bool ? span.data[0] + done : piece.data[1];
    kernel(piece, parameters);
    if (signature.gives_bool) continue;
    std::byte* to = span.data[0] + done * Format::kBytes;
    for (int64_t v = 0; v < whole; ++v, to += sizeof(Halves)) Format::write(to, buffers[0][v]);
    if (rest > 0) Format::write(to, buffers[0][whole], rest);
  }
}

template <class Function, class Format>
void apply_through_f32(const cpu::Span& span, const void* parameters) {
  static_assert(kSignatureOf<Function>.arity <= 2 || kSignatureOf<Function>.f32_terms);
  through_f32<Format>(span, parameters, kernel_in<Function, F32Format>(), kSignatureOf<Function>);
}

using Commonest =
    std::tuple<functions::Add, functions::Subtract, functions::Multiply, functions::Divide,
               functions::Minimum, functions::Maximum, functions::Negate, functions::Absolute,
               functions::Exp, functions::Tanh, functions::Clip, functions::LeakyRelu,
               functions::HardSwish, functions::Sigmoid, functions::Silu, functions::Gelu,
               functions::GeluTanh, functions::SwiGlu, functions::ScaleAndShift,
               functions::ScaleShiftAndClip>;

template <class Function, class Format>
constexpr cpu::MapKernel float_kernel() {
  constexpr bool kIsCommon = kPositionIn<Function, Commonest> < std::tuple_size_v<Commonest>;
  if constexpr (Format::kBytes == 4 || (kIsCommon && !kIsGeneric)) {
    return kernel_in<Function, Format>();
  } else {
    return apply_through_f32<Function, Format>;
  }
}

template <class Function>
cpu::MapKernel kernel_of(DataType type) {
  constexpr Signature kSignature = kSignatureOf<Function>;
  if constexpr (kSignature.types.contains(DataType::kBool)) {
    if (type == DataType::kBool) return kernel_in<Function, Truth>();
  }
  if constexpr (kSignature.types.contains(DataType::kF64)) {
    if (type == DataType::kF64) return plain_kernel<Function, double>();
  }
  if constexpr (kSignature.types.contains(DataType::kI32)) {
    if (!kFloats.contains(type)) {
      return with_width(size_of(type), [=]<class U>(U) {
        using S = std::conditional_t<kSignatureOf<Function>.ignores_sign, U, std::make_signed_t<U>>;
        return type < DataType::kU8 ? plain_kernel<Function, S>() : plain_kernel<Function, U>();
      });
    }
  }
  if constexpr (kSignature.types.contains(DataType::kF32))
    return with_format(type, []<class Format>(Format) { return float_kernel<Function, Format>(); });
  return nullptr;
}

}  // namespace

cpu::MapKernel kernel(size_t row, DataType type) {
  cpu::MapKernel found = nullptr;
  with_type_at<Functions>(row,
                          [&]<class Function>(Function) { found = kernel_of<Function>(type); });
  return found;
}

}  // namespace tilework::elementwise::TILEWORK_ISA
