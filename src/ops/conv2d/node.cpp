// Conv2D in a graph.
#include "ops/activation.h"
#include "ops/conv2d/plan.h"
#include "ops/registry.h"
#include "ops/sliding.h"

namespace tilework::conv2d {
namespace {

constexpr std::array kAttributes{
    kStrides,
    kPads,
    kDilations,
    kAutoPad,
    AttributePort{"groups", AttributeKind::kInteger, "1"},
    kActivation,
    kSlope,
    AttributePort{"algorithm", AttributeKind::kText, "auto"},
};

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
          .packed_filter = in[kFilter].packable};
}

Inferred infer(const Arguments& in) {
  const Sliding sliding = sliding_of(in);
  const Attributes attributes = read(in, sliding);
  if (in.known()) return infer_shape(in.tensors(), attributes);
  return Shape{in.shape(kX)[0], in.shape(kFilter)[0], sliding.output[0], sliding.output[1]};
}

void lower(const Arguments& in, Lowering& out) {
  const Problem problem = check(in.tensors(), out.output_tensors(), read(in, sliding_of(in)));
  out.emit(out.target.plan(problem),
           {&in[kX], &in[kFilter], in.optional(kBias), in.optional(kResidual)}, {&out.output(0)});
}

constexpr std::array kOperators{Operator{.prototype = &kPrototype,
                                         .attributes = kAttributes,
                                         .infer_shapes = one_shape<infer>,
                                         .lower = lower,
                                         .layout = Prefers::kChannelsLast,
                                         .on_cuda = true}};

}  // namespace

std::span<const Operator> operators() { return kOperators; }

}  // namespace tilework::conv2d
