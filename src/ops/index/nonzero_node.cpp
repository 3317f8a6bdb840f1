// NonZero: the indices of the elements that are not zero, as [axis][element] in row-major order.
#include "lower/registry.h"
#include "ops/index/nonzero_plan.h"

namespace tilework::nonzero {
namespace {

constexpr std::array kX{Port{.name = "x", .types = kAllTypes}};
constexpr std::array kIndices{Port{.name = "indices", .types = {DataType::kI64}}};

enum Measured : uint8_t { kMask, kCount, kStarts };
constexpr std::array kMeasured{Port{.name = "mask", .types = {DataType::kBool}},
                               Port{.name = "count", .types = {DataType::kI64}, .by_value = true},
                               Port{.name = "starts", .types = {DataType::kI64}}};

constexpr Prototype kNonZero{"NonZero", kX, kIndices};
constexpr Prototype kMeasuring{"NonZero", kX, kMeasured};
constexpr Prototype kWriting{"NonZero", kMeasured, kIndices};

Shapes measured_shapes(const Arguments& in) {
  return {in.shape(0), Shape(),
          Shape{in.known() ? ceil_div(in[0].tensor.elements(), kBlock) : kUnknown}};
}

void measure(const Arguments& in, Lowering& out) {
  const Operand& mask = out.output(kMask);
  out.copy(in[0], mask);
  out.emit(out.target.plan(Count{mask.tensor.elements()}), {&mask},
           {&out.output(kCount), &out.output(kStarts)});
}

Inferred written_shape(const Arguments& in) {
  return Shape{in.rank(kMask), in[kCount].integers()[0]};
}

void write(const Arguments& in, Lowering& out) {
  out.emit(out.target.plan(Write{in[kMask].tensor, in[kCount].integers()[0]}),
           {&in[kMask], &in[kStarts]}, {&out.output(0)});
}

Inferred infer(const Arguments& in) { return Shape{in.rank(0), kUnknown}; }

constexpr Operator kMeasure{.prototype = &kMeasuring,
                            .infer_shapes = measured_shapes,
                            .lower = measure,
                            .layout = Prefers::kContiguous};
constexpr Operator kWrite{
    .prototype = &kWriting,
    .infer_shapes = one_shape<written_shape>,
    .outline = [](const Arguments& in) { return Inferred({in.rank(kMask), kUnknown}); },
    .lower = write,
    .layout = Prefers::kContiguous};
constexpr std::array kOperators{Operator{
    .prototype = &kNonZero, .infer_shapes = one_shape<infer>, .measured = {&kMeasure, &kWrite}}};

}  // namespace

std::span<const Operator> operators() { return kOperators; }

}  // namespace tilework::nonzero
