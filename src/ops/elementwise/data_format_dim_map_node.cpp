// DataFormatDimMap in a graph.
#include "lower/registry.h"
#include "ops/elementwise/data_format_dim_map_plan.h"

namespace tilework::data_format_dim_map {
namespace {

constexpr std::array kAttributes{AttributePort{"src_format", AttributeKind::kText, "NHWC"},
                                 AttributePort{"dst_format", AttributeKind::kText, "NCHW"}};

Attributes read(const Arguments& in) {
  return {in.attributes.string("src_format"), in.attributes.string("dst_format")};
}

Inferred infer(const Arguments& in) {
  const Tensors scalar{Tensor::make("x", in[0].tensor.type, {})};
  check(scalar, scalar, read(in));
  return in.shape(0);
}

void lower(const Arguments& in, Lowering& out) {
  out.emit(out.target.plan(check(in.tensors(), out.output_tensors(), read(in))), {&in[0]},
           {&out.output(0)});
}

constexpr std::array kOperators{Operator{.prototype = &kPrototype,
                                         .attributes = kAttributes,
                                         .infer_shapes = one_shape<infer>,
                                         .lower = lower,
                                         .on_cuda = true}};

}  // namespace

std::span<const Operator> operators() { return kOperators; }

}  // namespace tilework::data_format_dim_map
