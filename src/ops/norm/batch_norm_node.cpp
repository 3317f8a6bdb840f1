// BatchNormalization where no Conv2D has absorbed it.
#include "lower/registry.h"
#include "ops/activation.h"
#include "ops/elementwise/elementwise_plan.h"
#include "ops/norm/batch_norm_coefficients.h"
#include "ops/norm/batch_norm_spec.h"

namespace tilework::batch_norm {
namespace {

constexpr std::array kInputs{
    Port{.name = "x", .types = kFloats},        Port{.name = "scale", .types = kFloats},
    Port{.name = "bias", .types = kFloats},     Port{.name = "mean", .types = kFloats},
    Port{.name = "variance", .types = kFloats},
};
constexpr std::array kOutputs{Port{.name = "y", .types = kFloats, .same_type_as = kX}};
constexpr Prototype kPrototype{"BatchNormalization", kInputs, kOutputs};
constexpr std::array kAttributes{kEpsilon, kActivation};

int64_t channels_of(const Arguments& in) { return in.rank(kX) > 1 ? in.shape(kX)[1] : 1; }

Inferred infer(const Arguments& in) {
  require(in.rank(kX) >= 1, Status::kBadShape, "x has shape ", in.shape(kX),
          "; expected [N, C, ...], or [N] for one channel");
  require_statistics(in, kScale, channels_of(in));
  if (in.attributes.is_text(kActivation.name)) in.attributes.choice(kActivation.name, {"relu"});
  read_activation(in.attributes);
  return in.shape(kX);
}

void lower(const Arguments& in, Lowering& out) {
  Shape shape(std::max(in.rank(kX) - 1, 1), 1);
  shape[0] = channels_of(in);
  const auto [factor, shift] = coefficients(in, kScale, nullptr, shape, out);
  elementwise::emit<functions::ScaleShiftAndClip>(out, out.output(0), {&in[kX], &factor, &shift},
                                                  read_activation(in.attributes).coefficients);
}

constexpr std::array kOperators{Operator{.prototype = &kPrototype,
                                         .attributes = kAttributes,
                                         .infer_shapes = one_shape<infer>,
                                         .lower = lower,
                                         .reads_constants = all_constants,
                                         .writes_slices = true,
                                         .on_cuda = true}};

}  // namespace

std::span<const Operator> operators() { return kOperators; }

}  // namespace tilework::batch_norm
