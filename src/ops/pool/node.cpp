// MaxPool and AveragePool in a graph.
#include "ops/pool/plan.h"
#include "ops/registry.h"
#include "ops/sliding.h"

namespace tilework::pool {
namespace {

constexpr TypeSet kOrdered = kFloats | TypeSet{DataType::kI8, DataType::kU8};
constexpr std::array kMaxInputs{Port{.name = "x", .types = kOrdered}};
constexpr std::array kAverageInputs{Port{.name = "x", .types = kFloats}};
constexpr Port kY{.name = "y", .types = kOrdered, .same_type_as = 0};
constexpr std::array kOnlyY{kY};
constexpr std::array kYAndIndices{kY, Port{.name = "indices", .types = {DataType::kI64}}};
constexpr Prototype kMaxPool{"MaxPool", kMaxInputs, kOnlyY};
constexpr Prototype kAveragePool{"AveragePool", kAverageInputs, kOnlyY};
constexpr Prototype kIndexedPool{"MaxPoolWithIndices", kMaxInputs, kYAndIndices};

constexpr AttributePort kKernelShape{"kernel_shape", AttributeKind::kIntegers};
constexpr AttributePort kCeilMode{"ceil_mode", AttributeKind::kInteger, "0"};
constexpr std::array kMaxAttributes{kKernelShape, kStrides, kPads, kDilations, kAutoPad, kCeilMode};
constexpr std::array kAverageAttributes{
    kKernelShape,
    kStrides,
    kPads,
    kDilations,
    kAutoPad,
    kCeilMode,
    AttributePort{"count_include_pad", AttributeKind::kInteger, "0"}};
constexpr std::array kIndexedAttributes{
    kKernelShape,
    kStrides,
    kPads,
    kDilations,
    kAutoPad,
    kCeilMode,
    AttributePort{"column_major", AttributeKind::kInteger, "0"}};

Sliding sliding_of(const Arguments& in) {
  require(in.rank(0) == 4, Status::kBadShape, "x has shape ", in.shape(0),
          "; expected rank 4, [N, C, H, W]");
  const auto taps = read_pair(in.attributes, "kernel_shape");
  require(taps[0] * taps[1] <= 0x7fffffff, Status::kBadParam, "kernel_shape is ", taps,
          "; expected under 2^31 taps");
  return {in.attributes, in.shape(0), taps, in.attributes.flag("ceil_mode")};
}

Inferred infer(const Arguments& in) {
  const Sliding sliding = sliding_of(in);
  return Shape{in.shape(0)[0], in.shape(0)[1], sliding.output[0], sliding.output[1]};
}

template <Kind K>
void lower(const Arguments& in, Lowering& out) {
  const Sliding sliding = sliding_of(in);
  const auto axis = [&](size_t i) {
    return Axis{.input = in.shape(0)[2 + i],
                .taps = read_pair(in.attributes, "kernel_shape")[i],
                .stride = sliding.strides[i],
                .dilation = sliding.dilations[i],
                .pad_before = sliding.pads[2 * i],
                .pad_after = sliding.pads[2 * i + 1]};
  };
  const Problem problem{
      .kind = K,
      .x = in[0].tensor,
      .y = out.output(0).tensor,
      .rows = axis(0),
      .columns = axis(1),
      .counts_padding = K == Kind::kAverage && in.attributes.flag("count_include_pad"),
      .column_major = K == Kind::kMaxWithIndices && in.attributes.flag("column_major")};
  out.emit(out.target.plan(problem), {&in[0]},
           {&out.output(0), K == Kind::kMaxWithIndices ? &out.output(1) : nullptr});
}

constexpr std::array kOperators{
    Operator{.prototype = &kMaxPool,
             .attributes = kMaxAttributes,
             .infer_shapes = one_shape<infer>,
             .lower = lower<Kind::kMax>,
             .on_cuda = true},
    Operator{.prototype = &kAveragePool,
             .attributes = kAverageAttributes,
             .infer_shapes = one_shape<infer>,
             .lower = lower<Kind::kAverage>,
             .on_cuda = true},
    Operator{.prototype = &kIndexedPool,
             .attributes = kIndexedAttributes,
             .infer_shapes = one_shape<infer>,
             .lower = lower<Kind::kMaxWithIndices>,
             .layout = Prefers::kContiguous,
             .on_cuda = true},
};

}  // namespace

std::span<const Operator> operators() { return kOperators; }

}  // namespace tilework::pool
