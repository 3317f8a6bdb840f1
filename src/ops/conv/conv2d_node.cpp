// Conv2D in a graph, alone or with a BatchNormalization in its epilogue.
#include "lower/registry.h"
#include "ops/activation.h"
#include "ops/conv/conv2d_plan.h"
#include "ops/norm/batch_norm_coefficients.h"
#include "ops/sliding.h"

namespace tilework::conv2d {
namespace {

constexpr std::array kNormalisedAttributes{
    kStrides,
    kPads,
    kDilations,
    kAutoPad,
    AttributePort{"groups", AttributeKind::kInteger, "1"},
    kActivation,
    kSlope,
    AttributePort{"algorithm", AttributeKind::kText, "auto"},
    batch_norm::kEpsilon,
};
constexpr auto kAttributes = std::span(kNormalisedAttributes).first<8>();

Sliding sliding_of(const Arguments& in) {
  require_ranks(in[kX].tensor, in[kFilter].tensor);
  return {in.attributes, in.shape(kX), std::span(in.shape(kFilter)).subspan(2)};
}

Attributes read(const Arguments& in, const Sliding& sliding) {
  return {.strides = {sliding.strides[0], sliding.strides[1]},
          .pads = {sliding.pads[0], sliding.pads[1], sliding.pads[2], sliding.pads[3]},
          .dilations = {sliding.dilations[0], sliding.dilations[1]},
          .groups = in.attributes.integer("groups"),
          .activation = read_activation(in.attributes),
          .direct = in.attributes.choice("algorithm", {"auto", "direct"}) == 1,
          .packed_filter = in[kFilter].packable,
          .in_network = true};
}

Inferred infer(const Arguments& in) {
  const Sliding sliding = sliding_of(in);
  const Attributes attributes = read(in, sliding);
  if (in.known()) return infer_shape(in.tensors(), attributes);
  return Shape{in.shape(kX)[0], in.shape(kFilter)[0], sliding.output[0], sliding.output[1]};
}

// One window on each whole image is a linear layer. As a product, its tiles span the samples.
bool is_linear(const Arguments& in, const Attributes& attributes) {
  const Shape &x = in.shape(kX), &filter = in.shape(kFilter);
  return attributes.packed_filter && attributes.groups == 1 && x[2] == filter[2] &&
         x[3] == filter[3] && attributes.pads == decltype(attributes.pads){} &&
         in[kFilter].tensor.elements() > 0 &&
         in[kFilter].reshaped({filter[0], product_of(std::span(filter).subspan(1))});
}

void lower_linear(const Arguments& in, Lowering& out) {
  const auto rows = [&](const Operand& images) {
    const Shape& shape = images.shape();
    return out.reshape(images, {shape[0], product_of(std::span(shape).subspan(1))});
  };
  out.apply_into(rows(out.output(0)), "MatMul",
                 {rows(in[kX]), rows(in[kFilter]).permuted({1, 0}), in.inputs[kBias],
                  in.inputs[kResidual] ? std::optional(rows(in[kResidual])) : std::nullopt},
                 {{kActivation.name, in.attributes[kActivation.name]},
                  {kSlope.name, in.attributes[kSlope.name]}});
}

void lower(const Arguments& in, Lowering& out) {
  const Problem problem = check(in.tensors(), out.output_tensors(), read(in, sliding_of(in)));
  if (!out.target.gpu && is_linear(in, problem.attributes)) return lower_linear(in, out);
  out.emit(out.target.plan(problem),
           {&in[kX], &in[kFilter], in.optional(kBias), in.optional(kResidual)}, {&out.output(0)});
}

// activation(batch_norm(conv + bias) + residual)
constexpr size_t kStatistics = 4;
constexpr std::array kNormalisedInputs{
    kInputs[kX],
    kInputs[kFilter],
    kInputs[kBias],
    kInputs[kResidual],
    Port{.name = "scale", .types = kFloats},
    Port{.name = "shift", .types = kFloats},
    Port{.name = "mean", .types = kFloats},
    Port{.name = "variance", .types = kFloats},
};
constexpr Prototype kNormalised{"Conv2DBatchNormalization", kNormalisedInputs, kOutputs};

Arguments without_statistics(const Arguments& in) {
  return {kPrototype, in.attributes, Inputs(in.inputs.begin(), in.inputs.begin() + kStatistics)};
}

Inferred infer_normalised(const Arguments& in) {
  Inferred shape = infer(without_statistics(in));
  batch_norm::require_statistics(in, kStatistics, in.shape(kFilter)[0]);
  return shape;
}

void lower_normalised(const Arguments& in, Lowering& out) {
  Problem problem =
      check(without_statistics(in).tensors(), out.output_tensors(), read(in, sliding_of(in)));
  const auto [factor, shift] =
      batch_norm::coefficients(in, kStatistics, in.optional(kBias), {in.shape(kFilter)[0]}, out);
  problem.bias = shift.tensor;
  problem.has_factor = true;
  out.emit(out.target.plan(problem),
           {&in[kX], &in[kFilter], &shift, in.optional(kResidual), &factor}, {&out.output(0)});
}

constexpr std::array kOperators{
    Operator{.prototype = &kPrototype,
             .attributes = kAttributes,
             .infer_shapes = one_shape<infer>,
             .lower = lower,
             .layout = Prefers::kChannelsLast,
             .writes_slices = true,
             .on_cuda = true},
    Operator{.prototype = &kNormalised,
             .attributes = kNormalisedAttributes,
             .infer_shapes = one_shape<infer_normalised>,
             .lower = lower_normalised,
             .reads_constants = all_constants,
             .layout = Prefers::kChannelsLast,
             .writes_slices = true},
};

}  // namespace

std::span<const Operator> operators() { return kOperators; }

}  // namespace tilework::conv2d
