// MaxPool and AveragePool in a graph.
#include "ops/pool/plan.h"
#include "ops/registry.h"
#include "ops/sliding.h"

namespace tilework::pool {
namespace {

constexpr TypeSet kOrdered = kFloats | TypeSet{DataType::kI8, DataType::kU8};
constexpr std::array kMaxInputs{Port{.name = "x", .types = kOrdered}};
constexpr std::array kAverageInputs{Port{.name = "x", .types = kFloats}};
constexpr std::array kOutputs{Port{.name = "y", .types = kOrdered, .same_type_as = 0},
                              Port{.name = "indices", .types = {DataType::kI64}}};
constexpr std::array kPrototypes{
    Prototype{"MaxPool", kMaxInputs, std::span(kOutputs).first(1)},
    Prototype{"AveragePool", kAverageInputs, std::span(kOutputs).first(1)},
    Prototype{"MaxPoolWithIndices", kMaxInputs, kOutputs}};

// Each operator has the middle ones, and perhaps the first or the last.
constexpr std::array kAttributes{
    AttributePort{"count_include_pad", AttributeKind::kInteger, "0"},
    AttributePort{"kernel_shape", AttributeKind::kIntegers},
    TILEWORK_SLIDING_ATTRIBUTES,
    AttributePort{"ceil_mode", AttributeKind::kInteger, "0"},
    AttributePort{"column_major", AttributeKind::kInteger, "0"},
};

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
    return Axis{in.shape(0)[2 + i],  read_pair(in.attributes, "kernel_shape")[i],
                sliding.strides[i],  sliding.dilations[i],
                sliding.pads[2 * i], sliding.pads[2 * i + 1]};
  };
  const Problem problem{K,
                        in[0].tensor,
                        out.output(0).tensor,
                        axis(0),
                        axis(1),
                        K == Kind::kAverage && in.attributes.flag("count_include_pad"),
                        K == Kind::kMaxWithIndices && in.attributes.flag("column_major")};
  out.emit(out.target.plan(problem), {&in[0]},
           {&out.output(0), K == Kind::kMaxWithIndices ? &out.output(1) : nullptr});
}

constexpr std::span<const AttributePort> kAll(kAttributes);
constexpr std::array kOperators{
    Operator{&kPrototypes.at(0), kAll.subspan(1, kAll.size() - 2), infer, lower<Kind::kMax>},
    Operator{&kPrototypes.at(1), kAll.first(kAll.size() - 1), infer, lower<Kind::kAverage>},
    Operator{&kPrototypes.at(2), kAll.subspan(1), infer, lower<Kind::kMaxWithIndices>, nullptr,
             Prefers::kContiguous},
};

}  // namespace

std::span<const Operator> operators() { return kOperators; }

}  // namespace tilework::pool
