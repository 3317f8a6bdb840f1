// The activations other than a clip, over a register tile's sums.
#include "cpu/simd/epilogue.h"

namespace tilework::TILEWORK_ISA {

// It is compiled together with the register tiles, each of which would otherwise get a copy.
[[gnu::flatten, gnu::noinline]] void apply_curve(const Activation& activation, Floats* values,
                                                 int64_t count) {
  const Coefficients coefficients = activation.coefficients;
  with_type_at<Activations, 1>(activation.function, [=]<class Function>(Function) {
    for (int64_t i = 0; i < count; ++i)
      values[i] = Function::template of<VectorMath>(coefficients, values[i]);
  });
}

}  // namespace tilework::TILEWORK_ISA
