// Attention over [..., heads, tokens, size], and its scores alone.
#include <cmath>

#include "lower/registry.h"
#include "ops/attention/attention_plan.h"

namespace tilework::attention {
namespace {

constexpr size_t kOffset = kLengths + 1, kBiasPort = kOffset + 1;
constexpr std::array kInputs{
    Port{.name = "q", .types = kFloats},
    Port{.name = "k", .types = kFloats, .same_type_as = kQ},
    Port{.name = "v", .types = kFloats},
    Port{.name = "mask", .types = kFloats | TypeSet{DataType::kBool}, .optional = true},
    Port{.name = "lengths", .types = kIndexTypes, .optional = true},
    list_port("offset", true),
    Port{.name = "bias", .types = kFloats, .optional = true}};
constexpr Prototype kAttention{"Attention", kInputs, kLikeFirstInput};
constexpr Prototype kScores{"AttentionScores", kInputs, kLikeFirstInput};

// Only Attention has the first, and only AttentionScores the last.
constexpr std::array kEveryAttribute{
    AttributePort{"zero_rows", AttributeKind::kText, "without_keys"},
    AttributePort{"scale", AttributeKind::kNumbers, ""},
    AttributePort{"causal", AttributeKind::kInteger, "0"},
    AttributePort{"softcap", AttributeKind::kNumber, "0"},
    AttributePort{"window", AttributeKind::kIntegers, "-1 -1"},
    AttributePort{"short_mask", AttributeKind::kInteger, "0"},
    AttributePort{"transposed_keys", AttributeKind::kInteger, "0"},
    AttributePort{"stage", AttributeKind::kText, "weights"}};
constexpr std::span kAttributes = std::span(kEveryAttribute).first(kEveryAttribute.size() - 1);
constexpr std::span kScoreAttributes = std::span(kEveryAttribute).subspan(1);

enum class Stage : uint8_t { kProducts, kCapped, kMasked, kWeights };

Stage stage_of(const Arguments& in) {
  return static_cast<Stage>(
      in.attributes.choice("stage", {"products", "capped", "masked", "weights"}));
}

ZeroRows zero_rows_of(const Arguments& in) {
  return static_cast<ZeroRows>(
      in.attributes.choice("zero_rows", {"without_keys", "never", "if_nan"}));
}

// As [..., tokens, size].
Operand keys_of(const Arguments& in) {
  Operand k = in[kK];
  if (!in.attributes.flag("transposed_keys")) return k;
  for (Shape* list : {&k.tensor.shape, &k.tensor.strides}) {
    if (list->size() >= 2) std::swap(list->back(), list->rbegin()[1]);
  }
  return k;
}

// All of the problem but its tensors.
Problem read_settings(const Arguments& in) {
  const Shape& window = in.attributes.integers("window");
  require(window.size() == 2 && std::ranges::min(window) >= -1, Status::kBadParam, "window is ",
          window, "; expected the keys before and after a query, or -1 for all");
  const auto reach = [](int64_t keys) {
    return keys < 0 ? kSizeLimit : std::min(keys, kSizeLimit);
  };
  const int64_t offset = in.inputs[kOffset] ? in.single(kOffset).integers()[0] : 0;
  const auto size = static_cast<float>(std::max<int64_t>(in.shape(kQ).back(), 1));
  return {.first_position = std::clamp(offset, -kSizeLimit / 2, kSizeLimit / 2),
          .scale = in.attributes.numbers("scale").empty() ? 1 / std::sqrt(size)
                                                          : in.attributes.floats<1>("scale")[0],
          .softcap = static_cast<float>(in.attributes.number("softcap")),
          .window = {reach(window[0]), in.attributes.flag("causal") ? 0 : reach(window[1])}};
}

// With short_mask, a mask that is shorter than the keys hides the rest.
int64_t masked_keys(const Arguments& in) {
  const int64_t keys = keys_of(in).shape().rbegin()[1];
  if (!in.attributes.flag("short_mask") || in.rank(kMask) == 0) return keys;
  return std::min(in.shape(kMask).back(), keys);
}

Shape scores_shape(const Arguments& in) {
  const Shape &q = in.shape(kQ), k = keys_of(in).shape();
  require(q.size() >= 2 && q.size() < kMaxRank, Status::kBadShape, "q has shape ", q,
          "; expected [..., heads, tokens, size], of rank 2 to 15");
  const size_t tokens = q.size() - 2;
  bool fits = k.size() == q.size() && common_size(k.back(), q.back());
  for (size_t axis = 0; fits && axis < tokens; ++axis)
    fits = k[axis] == 1 || common_size(k[axis], q[axis]) ||
           (axis + 1 == tokens && k[axis] > 0 && q[axis] % k[axis] == 0);
  require(fits, Status::kBadShape, "k has shape ", in.shape(kK),
          "; expected the batch and the size of q, of shape ", q,
          ", and heads that divide its heads");
  Shape shape = k;
  shape.back() = kUnknown;
  require_input_shape(in, kV, shape);
  require_input_shape(in, kLengths, tokens > 1 ? Shape{q[0]} : Shape{1});
  read_settings(in);
  shape = q;
  if (in.inputs[kMask]) {
    shape.back() = masked_keys(in);
    require_broadcast("mask", in.shape(kMask), shape);
  }
  shape.back() = k[tokens];
  if (in.inputs[kBiasPort]) require_broadcast("bias", in.shape(kBiasPort), shape);
  return shape;
}

Inferred infer(const Arguments& in) {
  zero_rows_of(in);
  Shape shape = scores_shape(in);
  shape.back() = in.shape(kV).back();
  return shape;
}

Inferred infer_scores(const Arguments& in) {
  stage_of(in);
  return scores_shape(in);
}

// Splits the heads of x into those of k, and the group of queries that shares each.
Tensor by_group(const Arguments& in, const Operand& x) {
  if (x.rank() == 2) return x.tensor;
  const int axis = x.rank() - 3;
  const int64_t groups = in.shape(kK)[axis], heads = in.shape(kQ)[axis];
  Shape shape = x.shape();
  shape[axis] = groups;
  shape.insert(shape.begin() + axis + 1, x.shape()[axis] / groups);
  const Operand split = x.reshaped(shape).value();
  std::copy_n(in.shape(kQ).begin(), axis, shape.begin());
  shape[axis + 1] = heads / groups;
  return split.broadcast_to(shape).tensor;
}

// A mask or a bias, for that many keys, which lie side by side.
Operand along_keys(const Arguments& in, Lowering& out, size_t port, int64_t keys) {
  Shape shape = in.shape(kQ);
  shape.back() = keys;
  Operand term = in[port].broadcast_to(shape);
  if (keys <= 1 || term.tensor.strides.back() == 1) return term;
  Shape distinct = term.tensor.without_repeats().shape;
  distinct.back() = keys;
  return out.contiguous(term.viewed(distinct, term.tensor.strides), term.type())
      .broadcast_to(shape);
}

// Where one token sees every key, heads that share their keys go through them together, as queries.
void stream_groups_together(Problem& problem) {
  const int64_t position = problem.lengths ? problem.keys() - 1 : problem.first_position;
  if (problem.q.rank() == 2 || problem.queries() != 1 || problem.window.before < position ||
      position + problem.window.after + 1 < problem.keys())
    return;
  const int head = problem.q.rank() - 3;
  int64_t together = kMostGrouped;
  while (problem.q.shape[head] % together != 0) --together;
  const auto regroup = [&](Tensor& tensor, bool has_queries) {
    if (has_queries) {
      tensor.shape[head + 1] = together;
      tensor.strides[head + 1] = tensor.strides[head];
    }
    tensor.shape[head] /= together;
    tensor.strides[head] *= together;
    tensor = Tensor::make("the heads", tensor.type, tensor.shape, tensor.strides);
  };
  regroup(problem.y, true);
  regroup(problem.q, true);
  regroup(problem.k, false);
  regroup(problem.v, false);
  for (std::optional<Tensor>* term : {&problem.mask, &problem.bias, &problem.lengths}) {
    if (*term) regroup(**term, true);
  }
  problem.window = {};
  problem.has_heads_as_queries = true;
}

void emit(const Arguments& in, Lowering& out, const Operand& y, Problem problem, bool is_masked) {
  problem.y = by_group(in, y);
  problem.q = by_group(in, in[kQ]);
  problem.k = by_group(in, keys_of(in));
  problem.v = by_group(in, in[kV]);
  std::optional<Operand> mask, lengths, bias;
  if (is_masked && in.inputs[kMask]) {
    mask = along_keys(in, out, kMask, masked_keys(in));
    problem.mask = by_group(in, *mask);
  }
  if (is_masked && in.inputs[kBiasPort]) {
    bias = along_keys(in, out, kBiasPort, problem.keys());
    problem.bias = by_group(in, *bias);
  }
  if (is_masked && in.inputs[kLengths]) {
    lengths = out.cast(in[kLengths], DataType::kI64);
    problem.lengths = {DataType::kI64, problem.y.shape, Shape(problem.y.rank())};
    problem.lengths->strides[0] = lengths->tensor.strides[0];
  }
  stream_groups_together(problem);
  out.emit(out.target.plan(problem),
           {&in[kQ], &in[kK], &in[kV], mask ? &*mask : nullptr, lengths ? &*lengths : nullptr,
            bias ? &*bias : nullptr},
           {&y});
}

void lower(const Arguments& in, Lowering& out) {
  Problem problem = read_settings(in);
  problem.zero_rows = zero_rows_of(in);
  emit(in, out, out.output(0), problem, true);
}

void lower_scores(const Arguments& in, Lowering& out) {
  const Stage stage = stage_of(in);
  const Operand scores = out.destination(out.output(0), DataType::kF32),
                none = out.scalar(DataType::kF32, -HUGE_VAL);
  Problem problem = read_settings(in);
  problem.gives_scores = true;
  if (stage < Stage::kCapped) problem.softcap = 0;
  if (stage < Stage::kMasked) problem.window = {};
  out.copy(none, scores);
  emit(in, out, scores, problem, stage >= Stage::kMasked);
  if (stage < Stage::kWeights) return out.copy(scores, out.output(0));
  const Operand is_blind = out.apply(
      "Equal", {out.apply("ReduceMax", {scores, out.list({-1})}, {{"keepdims", 1}}), none});
  out.apply_into(out.output(0), "Where",
                 {out.scalar(DataType::kF32, 0), out.apply("Softmax", {scores}), is_blind});
}

constexpr std::array kOperators{Operator{.prototype = &kAttention,
                                         .attributes = kAttributes,
                                         .infer_shapes = one_shape<infer>,
                                         .outline = first_rank,
                                         .lower = lower,
                                         .layout = Prefers::kTokenMajor},
                                Operator{.prototype = &kScores,
                                         .attributes = kScoreAttributes,
                                         .infer_shapes = one_shape<infer_scores>,
                                         .outline = first_rank,
                                         .lower = lower_scores,
                                         .layout = Prefers::kContiguous}};

}  // namespace

std::span<const Operator> operators() { return kOperators; }

}  // namespace tilework::attention
