// One kernel for each type and arity. The table's row is a branch that a whole grid takes alike.
#include "ops/elementwise/elementwise_plan.h"

#include "cuda/map.cuh"
#include "cuda/math.cuh"

namespace tilework::elementwise {
namespace {

using namespace cuda;

template <class Function, class T, class Term, size_t Arity>
constexpr bool kFits =
    kSignatureOf<Function>.on_cuda && kSignatureOf<Function>.arity == Arity &&
    kSignatureOf<Function>.types.contains(kTypeOf<T>) &&
    std::is_same_v<Term, std::conditional_t<kSignatureOf<Function>.f32_terms, float, T>>;

template <class Function>
constexpr bool kIgnoresSign = kSignatureOf<Function>.ignores_sign;

// Only unsigned integers may wrap, and only those that C++ does not promote to int.
template <class Function, class T>
__device__ auto operand(T value) {
  if constexpr (std::is_integral_v<T> && kIgnoresSign<Function>) {
    return static_cast<Unsigned<sizeof(T) == 8 ? 8 : 4>>(as<Unsigned<sizeof(T)>>(value));
  } else {
    return widen(value);
  }
}

// `Term` is the type of the inputs after the first.
template <class T, class Term, size_t Arity>
struct Apply {
  static constexpr int kCount = kPackCount<T>, kOutputs = 1, kOperands = 1 + Arity;
  size_t row;
  Coefficients coefficients;

  __device__ void operator()(const Step<Apply>& step) const {
    const auto x = step.template read<T>(1);
    if constexpr (Arity == 1) {
      write(step, x);
    } else if constexpr (Arity == 2) {
      write(step, x, step.template read<Term>(2));
    } else {
      write(step, x, step.template read<Term>(2), step.template read<Term>(3));
    }
  }

  template <class... Packs>
  __device__ void write(const Step<Apply>& step, const Packs&... inputs) const {
    Pack<T> y{};
    with_type_at<Functions>(row, [&]<class Function>(Function) {
      if constexpr (kFits<Function, T, Term, Arity>) y = results<Function>(inputs...);
    });
    step.write(0, y);
  }

  template <class Function, class... Packs>
  __device__ Pack<T> results(const Packs&... inputs) const {
    return Pack<T>::of([&](int i) {
      return narrow<T>(
          Function::template of<ScalarMath>(coefficients, operand<Function>(inputs[i])...));
    });
  }
};

}  // namespace

std::unique_ptr<Plan> plan_on_cuda(const Problem& problem, const cuda::Gpu& gpu) {
  const auto plan = [&]<class Map>(Map) {
    return plan_map("elementwise", loop_over(problem.operands()),
                    Map{problem.row, problem.coefficients}, gpu);
  };
  const Signature& signature = kSignatures[problem.row];
  if (!signature.on_cuda) refuse_on_cuda();
  if (signature.f32_terms)
    return with_float(problem.y.type, [&]<class T>(T) { return plan(Apply<T, float, 3>{}); });
  if (signature.arity == 2)
    return with_number(problem.y.type, [&]<class T>(T) { return plan(Apply<T, T, 2>{}); });
  require(kFloats.contains(problem.y.type), Status::kBadDevice, "x has type ", problem.y.type,
          "; expected ", kFloats, " on CUDA");
  return with_float(problem.y.type, [&]<class T>(T) { return plan(Apply<T, T, 1>{}); });
}

// The signatures that have a kernel above.
static_assert(std::ranges::all_of(kSignatures, [](const Signature& row) {
  if (!row.on_cuda) return true;
  return !row.gives_bool &&
         (row.f32_terms ? row.arity == 3 && row.types == kFloats : row.arity < 3);
}));

}  // namespace tilework::elementwise
