// What the reductions mean on every device.
#pragma once

#include "core/fold.h"
#include "core/prototype.h"

namespace tilework::reduce {

enum class Kind : uint8_t { kMax, kMin, kMean, kSum };

extern const std::array<Prototype, 4> kPrototypes;

constexpr const Prototype& prototype_of(Kind kind) {
  return kPrototypes[static_cast<size_t>(kind)];
}

struct Attributes {
  Shape axes;  // empty for all of them
  bool keepdims = false;
};

Shape infer_shape(Kind kind, const Tensors& inputs, const Attributes& attributes);

struct Problem {
  Kind kind;
  Tensor dst;
  Loop kept;     // over the operands below
  Loop reduced;  // over src
};
enum LoopOperand : uint8_t { kSrc, kDst };

Problem check(Kind kind, const Tensors& inputs, const Tensors& outputs,
              const Attributes& attributes);

// The bits of a result that has no terms.
uint64_t result_of_nothing(const Problem& problem);

}  // namespace tilework::reduce
