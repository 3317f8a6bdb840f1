// RotaryEmbedding turns pairs among the first values of each head of [batch, heads, tokens, size].
//
// The cosines and sines are [batch, tokens, pairs]. Or they have rank 4 and a value for each of the
// rotated ones, as transformers keeps them; they then have size 1 on the heads' axis, 1 or 2.
#include "lower/registry.h"
#include "ops/attention/rope_plan.h"

namespace tilework::rope {
namespace {

constexpr std::array kInputs{Port{.name = "x", .types = kFloats},
                             Port{.name = "cos", .types = kFloats, .same_type_as = kX},
                             Port{.name = "sin", .types = kFloats, .same_type_as = kX}};
constexpr Prototype kPrototype{"RotaryEmbedding", kInputs, kLikeFirstInput};
constexpr std::array kAttributes{AttributePort{"interleaved", AttributeKind::kInteger, "0"},
                                 AttributePort{"rotated", AttributeKind::kInteger, "0"}};

int64_t count_rotated(const Arguments& in) {
  const int64_t size = in.shape(kX)[3], given = in.attributes.integer("rotated"),
                rotated = given == 0 ? size : given;
  require(given >= 0 && (size == kUnknown || (rotated <= size && rotated % 2 == 0)),
          Status::kBadParam, rotated, " values are rotated; expected an even number, of the ", size,
          " in a head");
  return rotated;
}

Inferred infer(const Arguments& in) {
  const Shape &x = in.shape(kX), &cos = in.shape(kCos);
  require(x.size() == 4, Status::kBadShape, "x has shape ", x,
          "; expected [batch, heads, tokens, size]");
  in.attributes.flag("interleaved");
  const int64_t rotated = count_rotated(in);
  if (cos.size() == 4) {
    require_input_shape(in, kCos, {kUnknown, kUnknown, kUnknown, rotated});
    require_broadcast("cos", cos, {x[0], x[1], x[2], kUnknown});
    require(common_size(cos[1], 1) || common_size(cos[2], 1), Status::kBadShape, "cos has shape ",
            cos, "; expected size 1 on axis 1 or 2, as all heads have the same angles");
  } else {
    require_input_shape(in, kCos,
                        {kUnknown, kUnknown, rotated == kUnknown ? kUnknown : rotated / 2});
    require_broadcast("cos", cos, {x[0], x[2], kUnknown});
  }
  require_input_shape(in, kSin, cos);
  return x;
}

// In f32, as [batch or 1, tokens or 1, rotated].
Operand table_of(const Arguments& in, Lowering& out, Input port, int head_axis) {
  const Operand& given = in[port];
  if (given.rank() == 4) return out.widened(given.at(head_axis, 0));
  const int twice = in.attributes.flag("interleaved") ? 3 : 2;
  Shape shape = given.shape();
  shape.insert(shape.begin() + twice, 2);
  return out.contiguous(given.unsqueezed(twice).broadcast_to(shape), DataType::kF32)
      .viewed({shape[0], shape[1], shape[2] * shape[3]}, {});
}

void lower(const Arguments& in, Lowering& out) {
  const int64_t rotated = count_rotated(in), rest = in.shape(kX)[3] - rotated;
  const int head_axis = in.rank(kCos) == 4 && in.shape(kCos)[1] != 1 ? 2 : 1;
  const auto by_token = [&](const Operand& heads) {
    return heads.sliced(3, 0, rotated).permuted({0, 3 - head_axis, head_axis, 3});
  };
  const Operand x = by_token(in[kX]), y = by_token(out.output(0));
  const Shape rows{x.shape()[0], x.shape()[1], rotated};
  const Operand cos = table_of(in, out, kCos, head_axis).broadcast_to(rows),
                sin = table_of(in, out, kSin, head_axis).broadcast_to(rows);
  const Problem problem{y.tensor,   x.tensor,     cos.tensor,
                        sin.tensor, std::nullopt, in.attributes.flag("interleaved")};
  out.emit(out.target.plan(problem), {&x, &cos, &sin}, {&y});
  out.copy(in[kX].sliced(3, rotated, rest), out.output(0).sliced(3, rotated, rest));
}

constexpr std::array kOperators{Operator{.prototype = &kPrototype,
                                         .attributes = kAttributes,
                                         .infer_shapes = one_shape<infer>,
                                         .lower = lower,
                                         .layout = Prefers::kTokenMajor}};

}  // namespace

std::span<const Operator> operators() { return kOperators; }

}  // namespace tilework::rope
