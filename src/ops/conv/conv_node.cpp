// Conv and ConvTranspose, over 1 to 3 spatial axes.
#include "lower/registry.h"
#include "ops/conv/convolution.h"

namespace tilework::conv {

int64_t check_operands(const Arguments& in) {
  const Shape &x = in.shape(kX), &filter = in.shape(kFilter);
  count_spatial_axes(x);
  require(filter.size() == x.size() && std::count(filter.begin() + 2, filter.end(), 0) == 0,
          Status::kBadShape, "filter has shape ", filter, "; expected the rank of x, ", x.size(),
          ", and at least one tap");
  const int64_t groups = in.attributes.integer("groups");
  require(groups >= 1 && (filter[0] == kUnknown || filter[0] % groups == 0), Status::kBadParam,
          "groups is ", groups, "; expected it to divide axis 0 of filter, of shape ", filter);
  read_activation(in.attributes);
  in.attributes.choice("algorithm", {"auto", "direct"});
  return groups;
}

namespace {

constexpr Port kImage{.name = "x", .types = kFloats};
constexpr Port kTaps{.name = "filter", .types = kFloats, .same_type_as = kX, .packs = true};
constexpr Port kOffsets{.name = "bias", .types = kFloats, .same_type_as = kX, .optional = true};
constexpr std::array kInputs{
    kImage, kTaps, kOffsets,
    Port{.name = "residual", .types = kFloats, .same_type_as = kX, .optional = true}};
constexpr std::array kTransposedInputs{kImage, kTaps, kOffsets};
constexpr Prototype kConv{"Conv", kInputs, kLikeFirstInput};
constexpr Prototype kTransposed{"ConvTranspose", kTransposedInputs, kLikeFirstInput};

constexpr AttributePort kGroups{"groups", AttributeKind::kInteger, "1"};
constexpr AttributePort kAlgorithm{"algorithm", AttributeKind::kText, "auto"};
constexpr std::array kAttributes{kStrides, kPads,       kDilations, kAutoPad,
                                 kGroups,  kActivation, kSlope,     kAlgorithm};
constexpr std::array kTransposedAttributes{
    kStrides,
    kPads,
    kDilations,
    kAutoPad,
    kGroups,
    kActivation,
    kSlope,
    kAlgorithm,
    AttributePort{"output_padding", AttributeKind::kIntegers, "0"},
    AttributePort{"output_shape", AttributeKind::kIntegers, ""}};

Sliding sliding_of(const Arguments& in) {
  return {in.attributes, in.shape(kX), std::span(in.shape(kFilter)).subspan(2)};
}

Inferred infer(const Arguments& in) {
  const int64_t groups = check_operands(in);
  const Shape &x = in.shape(kX), &filter = in.shape(kFilter);
  require(common_size(x[1], product_of(std::array{groups, filter[1]})).has_value(),
          Status::kBadShape, "filter has shape ", filter, "; expected axis 1 to have the ", x[1],
          " channels of x over ", groups, " groups");
  Shape shape = image_shape(x[0], filter[0], sliding_of(in).output);
  require_input_shape(in, kBias, {filter[0]});
  require_input_shape(in, kResidual, shape);
  return shape;
}

void lower(const Arguments& in, Lowering& out) {
  Convolution convolution = convolution_of(sliding_of(in), out.output(0), in[kX], in[kFilter]);
  convolution.bias = in.inputs[kBias];
  convolution.residual = in.inputs[kResidual];
  emit(out, std::move(convolution), in.attributes);
}

constexpr std::array kOperators{Operator{.prototype = &kConv,
                                         .attributes = kAttributes,
                                         .infer_shapes = one_shape<infer>,
                                         .lower = lower,
                                         .layout = Prefers::kChannelsLast,
                                         .writes_slices = true,
                                         .on_cuda = true},
                                Operator{.prototype = &kTransposed,
                                         .attributes = kTransposedAttributes,
                                         .infer_shapes = one_shape<infer_transposed>,
                                         .lower = lower_transposed,
                                         .layout = Prefers::kChannelsLast,
                                         .writes_slices = true,
                                         .on_cuda = true}};

}  // namespace

std::span<const Operator> operators() { return kOperators; }

}  // namespace tilework::conv
