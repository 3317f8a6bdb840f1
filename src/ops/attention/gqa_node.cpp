// GroupQueryAttention in a graph.
#include "ops/attention/gqa_node.h"

#include <cmath>

#include "lower/registry.h"

namespace tilework::gqa {
namespace {

constexpr Port like_q(std::string_view name, bool optional = false) {
  return {.name = name, .types = kFloats, .same_type_as = kQ, .optional = optional};
}

constexpr std::array kInputs{
    Port{.name = "q", .types = kFloats},
    like_q("k"),
    like_q("v"),
    like_q("past_keys", true),
    like_q("past_values", true),
    Port{.name = "last_positions", .types = {DataType::kI32}},
    like_q("cos", true),
    like_q("sin", true),
    Port{.name = "positions", .types = kIndexTypes, .optional = true},
    like_q("bias", true),
    Port{.name = "sinks", .types = kFloats, .optional = true},
    Port{.name = "query_lengths", .types = {DataType::kI32}, .optional = true},
    list_port("total_length")};
constexpr std::array kOutputs{like_q("y"), like_q("keys"), like_q("values")};
constexpr Prototype kPrototype{"GroupQueryAttention", kInputs, kOutputs};
constexpr std::array kAttributes{AttributePort{"heads", AttributeKind::kInteger},
                                 AttributePort{"kv_heads", AttributeKind::kInteger},
                                 AttributePort{"scale", AttributeKind::kNumbers, ""},
                                 AttributePort{"softcap", AttributeKind::kNumber, "0"},
                                 AttributePort{"causal", AttributeKind::kInteger, "1"},
                                 AttributePort{"window", AttributeKind::kInteger, "-1"},
                                 AttributePort{"sliding_cache", AttributeKind::kInteger, "0"},
                                 AttributePort{"interleaved", AttributeKind::kInteger, "0"}};

int64_t head_size(const Arguments& in) {
  constexpr int64_t kMostHeads = 1 << 20;
  const int64_t heads = in.attributes.integer("heads"),
                kv_heads = in.attributes.integer("kv_heads");
  require(kv_heads > 0 && heads > 0 && heads <= kMostHeads && heads % kv_heads == 0,
          Status::kBadParam, "there are ", heads, " heads and ", kv_heads,
          " of keys; expected the first to be a multiple of the second, and at most 2^20");
  const Shape& q = in.shape(kQ);
  require(q.size() == 3 && (q[2] == kUnknown || (q[2] > 0 && q[2] % heads == 0)), Status::kBadShape,
          "q has shape ", q, "; expected [batch, tokens, ", heads, " * size]");
  return q[2] == kUnknown ? kUnknown : q[2] / heads;
}

void check_rotation(const Arguments& in, int64_t size) {
  require(in.inputs[kCos].has_value() == in.inputs[kSin].has_value(), Status::kBadParam,
          "only one of cos and sin is given; expected both or neither");
  in.attributes.flag("interleaved");
  if (!in.inputs[kCos]) return;
  const Shape& cos = in.shape(kCos);
  require(cos.size() == 2 && (size == kUnknown || 2 * cos[1] <= size), Status::kBadShape,
          "cos has shape ", cos, "; expected [positions, at most half of a head's ", size, "]");
  require_input_shape(in, kSin, cos);
}

int64_t past_length(const Arguments& in) {
  return in.inputs[kPastKeys] ? in.shape(kPastKeys)[2] : 0;
}

// kUnknown until its value is known.
int64_t total_length(const Arguments& in) {
  if (in.single(kTotalLength).constant == nullptr) return kUnknown;
  const int64_t total = in[kTotalLength].integers()[0];
  require(total >= 0 && total <= INT32_MAX, Status::kBadParam, "total_length is ", total,
          "; expected a length");
  return total;
}

template <bool IsPaged>
Cache cache_of(const Arguments& in) {
  const bool slides = in.attributes.flag("sliding_cache");
  return IsPaged ? Cache::kPaged : slides ? Cache::kSliding : Cache::kPlain;
}

int64_t present_length(const Arguments& in, Cache cache) {
  const int64_t past = past_length(in), total = total_length(in), added = in.shape(kK)[1],
                window = in.attributes.integer("window");
  require(window == -1 || (window > 0 && in.attributes.flag("causal")), Status::kBadParam,
          "window is ", window, "; expected -1, or a positive size for causal attention");
  if (cache == Cache::kSliding) {
    require(window > 0 && (past == kUnknown || past >= window), Status::kBadShape,
            "a sliding cache has room for ", past, " positions; expected at least a window, of ",
            window);
    return past;
  }
  if (past == kUnknown || total == kUnknown) return kUnknown;
  require(cache != Cache::kPaged || in.inputs[kQueryLengths] || added == kUnknown ||
              total == past + added,
          Status::kBadShape, "the total length is ", total, "; expected ", past + added,
          ", as the state holds ", past, " positions and ", added, " are new");
  return std::max(past, total);
}

template <bool IsPaged>
Shapes infer(const Arguments& in) {
  const int64_t size = head_size(in), kv_heads = in.attributes.integer("kv_heads");
  const Shape& q = in.shape(kQ);
  const int64_t batch = q[0], tokens = q[1];
  const bool reuses_cache = in.rank(kK) == 3 && in.shape(kK)[1] == 0;
  for (const Input port : {kK, kV}) {
    require_input_shape(
        in, port,
        {batch, reuses_cache ? 0 : tokens, size == kUnknown ? kUnknown : kv_heads * size});
  }
  Shape cache{batch, kv_heads, kUnknown, IsPaged && size != kUnknown ? padded_size(size) : size};
  require(in.inputs[kPastKeys].has_value() == in.inputs[kPastValues].has_value(), Status::kBadParam,
          "only one of past_keys and past_values is given; expected both or neither");
  require_input_shape(in, kPastKeys, cache);
  if (in.inputs[kPastKeys]) require_input_shape(in, kPastValues, in.shape(kPastKeys));
  require(common_size(in.length(kLastPositions), batch).has_value(), Status::kBadShape,
          "last_positions has shape ", in.shape(kLastPositions), "; expected ", Shape{batch});
  require_input_shape(in, kQueryLengths, {batch});
  require_input_shape(in, kPositions, {batch, tokens});
  require_input_shape(in, kSinks, {in.attributes.integer("heads")});
  if (in.inputs[kBias]) {
    require_input_shape(in, kBias, {kUnknown, kUnknown, tokens, kUnknown});
    require_broadcast("bias", in.shape(kBias),
                      {batch, in.attributes.integer("heads"), tokens, kUnknown});
  }
  if (!in.attributes.numbers("scale").empty()) in.attributes.floats<1>("scale");
  check_rotation(in, size);
  cache[2] = present_length(in, cache_of<IsPaged>(in));
  return {q, cache, cache};
}

template <bool IsPaged>
void lower(const Arguments& in, Lowering& out) {
  const int64_t size = head_size(in), window = in.attributes.integer("window");
  Inputs inputs(in.inputs.begin(), in.inputs.begin() + kTotalLength);
  const auto make_contiguous = [&](Input port, DataType type) {
    if (inputs[port]) inputs[port] = out.contiguous(in[port], type);
  };
  const DataType type = in[kQ].type();
  for (const Input port : {kCos, kSin}) make_contiguous(port, type);
  for (const Input port : {kLastPositions, kQueryLengths}) make_contiguous(port, DataType::kI32);
  make_contiguous(kPositions, DataType::kI64);
  make_contiguous(kSinks, DataType::kF32);
  if (inputs[kBias] && in[kBias].tensor.strides[3] != 1) make_contiguous(kBias, type);
  std::array outputs{out.output(kY), out.output(kKeys), out.output(kValues)};
  if constexpr (!IsPaged) {
    for (const Input port : {kPastKeys, kPastValues}) make_contiguous(port, type);
    for (const Output port : {kKeys, kValues})
      outputs[port] =
          out.destination(outputs[port], Tensor::make("a cache", type, outputs[port].shape()));
  }

  Problem problem{.y = outputs[kY].tensor,
                  .q = in[kQ].tensor,
                  .k = in[kK].tensor,
                  .v = in[kV].tensor,
                  .heads = in.attributes.integer("heads"),
                  .kv_heads = in.attributes.integer("kv_heads"),
                  .size = size,
                  .cache = cache_of<IsPaged>(in),
                  .past_length = past_length(in),
                  .present_length = outputs[kKeys].shape()[2],
                  .interleaved = in.attributes.flag("interleaved"),
                  .counts_from_first_position =
                      total_length(in) == in.shape(kQ)[1] && !in.inputs[kQueryLengths],
                  .scale = in.attributes.numbers("scale").empty()
                               ? 1 / std::sqrt(static_cast<float>(size))
                               : in.attributes.floats<1>("scale")[0],
                  .softcap = static_cast<float>(in.attributes.number("softcap")),
                  .causal = in.attributes.flag("causal"),
                  .window = window < 0 ? kSizeLimit : std::min(window, kSizeLimit)};
  if (inputs[kBias]) problem.bias = inputs[kBias]->tensor;
  if (inputs[kCos]) {
    problem.table_rows = in.shape(kCos)[0];
    problem.rotated = 2 * in.shape(kCos)[1];
  }
  std::vector<const Operand*> reads;
  for (const auto& input : inputs) reads.push_back(input ? &*input : nullptr);
  out.emit(out.target.plan(problem), reads, {&outputs[kY], &outputs[kKeys], &outputs[kValues]});
  for (const Output port : {kKeys, kValues}) out.copy(outputs[port], out.output(port));
}

template <bool IsPaged>
constexpr Operator kOperator{.prototype = &kPrototype,
                             .attributes = kAttributes,
                             .infer_shapes = infer<IsPaged>,
                             .lower = lower<IsPaged>,
                             .layout = Prefers::kContiguous,
                             .infers_without_values = true};

}  // namespace

constinit const Operator kWithPagedCache = kOperator<true>;

std::span<const Operator> operators() { return {&kOperator<false>, 1}; }

}  // namespace tilework::gqa
