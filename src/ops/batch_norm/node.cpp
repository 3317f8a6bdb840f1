// BatchNormalization where no Conv2D has absorbed it.
#include "core/scalar.h"
#include "ops/arithmetic/plan.h"
#include "ops/batch_norm/spec.h"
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
constexpr std::array kAttributes{AttributePort{"epsilon", AttributeKind::kNumber, "1e-5"}};

// From the four statistics to each channel's factor and shift, in f32.
class Coefficients final : public Plan {
 public:
  explicit Coefficients(const Arguments& in)
      : statistics_{in[kScale].tensor, in[kBias].tensor, in[kMean].tensor, in[kVariance].tensor},
        epsilon_(in.attributes.number("epsilon")) {}

  void run(const Call& call) const override {
    for (int64_t channel = 0; channel < statistics_[0].shape[0]; ++channel) {
      const auto read = [&](size_t i) {
        const Tensor& tensor = statistics_[i];
        const auto* at =
            static_cast<const std::byte*>(call.inputs[i]) + channel * tensor.byte_stride(0);
        return read_float(tensor.type, at);
      };
      const Affine affine(read(0), read(1), read(2), read(3), epsilon_);
      static_cast<float*>(call.outputs[0])[channel] = static_cast<float>(affine.factor);
      static_cast<float*>(call.outputs[1])[channel] = static_cast<float>(affine.shift);
    }
  }

  std::string describe() const override { return "coefficients"; }

 private:
  std::array<Tensor, 4> statistics_;
  double epsilon_;
};

Inferred infer(const Arguments& in) {
  require(in.rank(kX) >= 2, Status::kBadShape, "x has shape ", in.shape(kX),
          "; expected [N, C, ...]");
  const int64_t channels = in.shape(kX)[1];
  for (const size_t port : {kScale, kBias, kMean, kVariance}) {
    require(in.rank(port) == 1 && common_size(in.shape(port)[0], channels), Status::kBadShape,
            kInputs[port].name, " has shape ", in.shape(port), "; expected ", Shape{channels});
  }
  return in.shape(kX);
}

void lower(const Arguments& in, Lowering& out) {
  Shape shape(in.rank(kX) - 1, 1);
  shape[0] = in.shape(kX)[1];
  const Tensor per_channel = Tensor::make("scale", DataType::kF32, shape);
  const Operand factor = out.temporary(per_channel), shift = out.temporary(per_channel);
  out.emit(std::make_unique<Coefficients>(in),
           {&in[kScale], &in[kBias], &in[kMean], &in[kVariance]}, {&factor, &shift});
  emit(out, arithmetic::Function::kScaleAndShift, out.output(0), {&in[kX], &factor, &shift});
}

constexpr std::array kOperators{Operator{&kPrototype, kAttributes, infer, lower}};

}  // namespace

std::span<const Operator> operators() { return kOperators; }

}  // namespace tilework::batch_norm
