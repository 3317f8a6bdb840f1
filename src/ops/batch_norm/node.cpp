// BatchNormalization where no Conv2D has absorbed it.
#include "ops/activation.h"
#include "ops/batch_norm/plan.h"
#include "ops/elementwise/plan.h"
#include "ops/registry.h"

namespace tilework::batch_norm {
namespace {

constexpr std::array kInputs{
    Port{.name = "x", .types = kFloats},        Port{.name = "scale", .types = kFloats},
    Port{.name = "bias", .types = kFloats},     Port{.name = "mean", .types = kFloats},
    Port{.name = "variance", .types = kFloats},
};
constexpr std::array kOutputs{Port{.name = "y", .types = kFloats, .same_type_as = kX}};
constexpr Prototype kPrototype{"BatchNormalization", kInputs, kOutputs};
constexpr std::array kAttributes{AttributePort{"epsilon", AttributeKind::kNumber, "1e-5"},
                                 kActivation};

int64_t channels_of(const Arguments& in) { return in.rank(kX) > 1 ? in.shape(kX)[1] : 1; }

Inferred infer(const Arguments& in) {
  require(in.rank(kX) >= 1, Status::kBadShape, "x has shape ", in.shape(kX),
          "; expected [N, C, ...], or [N] for one channel");
  const int64_t channels = channels_of(in);
  for (const size_t port : {kScale, kBias, kMean, kVariance}) {
    require(in.rank(port) == 1 && common_size(in.shape(port)[0], channels), Status::kBadShape,
            kInputs[port].name, " has shape ", in.shape(port), "; expected ", Shape{channels});
  }
  if (in.attributes.is_text(kActivation.name)) in.attributes.choice(kActivation.name, {"relu"});
  read_activation(in.attributes);
  return in.shape(kX);
}

// Each channel's factor and shift: tables if the statistics are constants, and else a step.
std::array<Operand, 2> coefficients(const Arguments& in, Lowering& out, const Shape& shape) {
  const double epsilon = in.attributes.number("epsilon");
  if (std::ranges::all_of(std::array{kScale, kBias, kMean, kVariance},
                          [&](Input port) { return in[port].constant != nullptr; })) {
    const std::vector<double> scale = in[kScale].numbers(), bias = in[kBias].numbers(),
                              mean = in[kMean].numbers(), variance = in[kVariance].numbers();
    std::vector<Affine> channels;
    channels.reserve(scale.size());
    for (size_t c = 0; c < scale.size(); ++c)
      channels.emplace_back(scale[c], bias[c], mean[c], variance[c], epsilon);
    const auto table = [&](double Affine::* part) {
      return out.table(DataType::kF32, shape, [&](std::byte* data) {
        std::ranges::transform(channels, reinterpret_cast<float*>(data),
                               [=](const Affine& each) { return static_cast<float>(each.*part); });
      });
    };
    return {table(&Affine::factor), table(&Affine::shift)};
  }
  const Tensor per_channel = Tensor::make("scale", DataType::kF32, shape);
  const Operand factor = out.temporary(per_channel), shift = out.temporary(per_channel);
  const Problem problem{
      {in[kScale].tensor, in[kBias].tensor, in[kMean].tensor, in[kVariance].tensor}, epsilon};
  out.emit(out.target.plan(problem), {&in[kScale], &in[kBias], &in[kMean], &in[kVariance]},
           {&factor, &shift});
  return {factor, shift};
}

void lower(const Arguments& in, Lowering& out) {
  Shape shape(std::max(in.rank(kX) - 1, 1), 1);
  shape[0] = channels_of(in);
  const auto [factor, shift] = coefficients(in, out, shape);
  elementwise::emit<functions::ScaleShiftAndClip>(out, out.output(0), {&in[kX], &factor, &shift},
                                                  read_activation(in.attributes).coefficients);
}

constexpr std::array kOperators{Operator{.prototype = &kPrototype,
                                         .attributes = kAttributes,
                                         .infer_shapes = one_shape<infer>,
                                         .lower = lower,
                                         .writes_slices = true,
                                         .on_cuda = true}};

}  // namespace

std::span<const Operator> operators() { return kOperators; }

}  // namespace tilework::batch_norm
