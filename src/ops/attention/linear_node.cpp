// LinearAttention. For each token, a head's state S becomes D + k u', where D is S times
// exp(decay), and u is v, or with beta, beta (v - D' k). The result is scale q' S. Heads lie in the
// last axis.
#include "cpu/range_plan.h"
#include "lower/registry.h"
#include "ops/attention/cpu/linear_kernels.h"

namespace tilework::linear_attention {
namespace {

enum Input : uint8_t { kQ, kK, kV, kPast, kDecay, kBeta };
constexpr std::array kInputs{Port{.name = "q", .types = kFloats},
                             Port{.name = "k", .types = kFloats, .same_type_as = kQ},
                             Port{.name = "v", .types = kFloats, .same_type_as = kQ},
                             Port{.name = "past", .types = kFloats, .optional = true},
                             Port{.name = "decay", .types = kFloats, .optional = true},
                             Port{.name = "beta", .types = kFloats, .optional = true}};
constexpr std::array kOutputs{Port{.name = "y", .types = kFloats, .same_type_as = kQ},
                              Port{.name = "present", .types = kFloats},
                              Port{.name = "states", .types = kFloats}};
constexpr Prototype kPrototype{"LinearAttention", kInputs, kOutputs};
constexpr std::array kAttributes{
    AttributePort{"q_heads", AttributeKind::kInteger},
    AttributePort{"k_heads", AttributeKind::kInteger},
    AttributePort{"v_heads", AttributeKind::kInteger, "0"},  // as many as of keys
    AttributePort{"scale", AttributeKind::kNumber, "0"},     // 1 over the root of a key's size
    AttributePort{"keeps_states", AttributeKind::kInteger, "0"}};

struct Sizes {
  int64_t batch, tokens, q_heads, k_heads, heads, rows, columns;

  int64_t y_heads() const { return std::max(q_heads, heads); }
};

Sizes sizes_of(const Arguments& in) {
  require_input_shape(in, kQ, Shape(3, kUnknown));
  const int64_t batch = in.shape(kQ)[0], tokens = in.shape(kQ)[1];
  for (const Input port : {kK, kV, kDecay, kBeta})
    require_input_shape(in, port, {batch, tokens, kUnknown});
  const int64_t q = in.attributes.integer("q_heads"), k = in.attributes.integer("k_heads"),
                given = in.attributes.integer("v_heads"), v = given != 0 ? given : k;
  require(std::min({q, k, v}) > 0 && std::max(q, v) <= INT32_MAX && q % k == 0 && v % k == 0 &&
              (q == k || v == k),
          Status::kBadParam, "there are ", q, ", ", k, " and ", v,
          " heads; expected those of q or of v to be a multiple of the others");
  const auto head_size = [&](Input port, int64_t heads) {
    const int64_t width = in.shape(port)[2];
    require(width == kUnknown || (width > 0 && width % heads == 0), Status::kBadShape,
            in.prototype.input(port).name, " has shape ", in.shape(port), "; expected ", heads,
            " heads");
    return width == kUnknown ? kUnknown : width / heads;
  };
  const Sizes s{batch, tokens, q, k, v, head_size(kK, k), head_size(kV, v)};
  require_input_shape(in, kQ, {batch, tokens, product_of(Shape{q, s.rows})});
  require_input_shape(in, kPast, {batch, v, s.rows, s.columns});
  for (const auto& [port, other] : {std::pair(kDecay, product_of(Shape{v, s.rows})), {kBeta, 1}}) {
    if (in.inputs[port] && !common_size(in.shape(port)[2], other))
      require_input_shape(in, port, {batch, tokens, v});
  }
  return s;
}

Types infer_types(const Arguments& in) {
  const DataType state = in[in.inputs[kPast] ? kPast : kQ].type();
  return {in[kQ].type(), state, state};
}

Shapes infer(const Arguments& in) {
  const Sizes s = sizes_of(in);
  return {Shape{s.batch, s.tokens, product_of(Shape{s.y_heads(), s.columns})},
          Shape{s.batch, s.heads, s.rows, s.columns},
          Shape{s.batch, in.attributes.flag("keeps_states") ? s.tokens : 0, s.heads, s.rows,
                s.columns}};
}

struct Strips {
  Sizes s;
  int64_t decays, betas;  // for each token
  float scale;
  cpu::Isa isa;

  int64_t of_a_head() const { return ceil_div(s.columns, kColumns); }

  void operator()(const Call& call, Range strips, std::byte* scratch) const {
    for (int64_t strip = strips.begin; strip < strips.end; ++strip) {
      const Range columns = piece(s.columns, kColumns, strip % of_a_head());
      const int64_t head = strip / of_a_head() % s.heads, sample = strip / of_a_head() / s.heads;
      const auto series = [&]<class T>(T* data, int64_t step, int64_t offset) {
        return Recurrence::Series<T>{
            data != nullptr && s.tokens > 0 ? data + sample * s.tokens * step + offset : nullptr,
            step};
      };
      const auto in = [&](Input port) { return cpu::input_of<float>(call, port); };
      const int64_t area = s.rows * s.columns, queries = s.y_heads() / s.heads;
      const int64_t state = (sample * s.heads + head) * area + columns.begin;
      TILEWORK_FOR_ISA(isa, recur)({
          .tokens = s.tokens,
          .rows = s.rows,
          .columns = columns.size(),
          .queries = queries,
          .pitch = s.columns,
          .scale = scale,
          .decays_each_row = decays > s.heads,
          .q = series(in(kQ), s.q_heads * s.rows, head * s.q_heads / s.heads * s.rows),
          .k = series(in(kK), s.k_heads * s.rows, head * s.k_heads / s.heads * s.rows),
          .v = series(in(kV), s.heads * s.columns, head * s.columns + columns.begin),
          .decay = series(in(kDecay), decays, head * decays / s.heads),
          .beta = series(in(kBeta), betas, head * betas / s.heads),
          .y = series(cpu::output_of<float>(call), s.y_heads() * s.columns,
                      head * queries * s.columns + columns.begin),
          .states =
              series(cpu::output_of<float>(call, 2), s.heads * area, head * area + columns.begin),
          .past = in(kPast) != nullptr ? in(kPast) + state : nullptr,
          .present = cpu::output_of<float>(call, 1) + state,
          .scratch = reinterpret_cast<float*>(scratch),
      });
    }
  }
};

void lower(const Arguments& in, Lowering& out) {
  const Sizes s = sizes_of(in);
  Inputs wide(kInputs.size());
  std::vector<const Operand*> reads(wide.size());
  for (size_t port = 0; port < wide.size(); ++port) {
    if (!in.inputs[port]) continue;
    const Operand x = port == kDecay ? out.apply("Exp", {out.widened(in[port])}) : in[port];
    reads[port] = &wide[port].emplace(out.contiguous(x, DataType::kF32));
  }
  std::vector<Operand> results;
  results.reserve(out.outputs.size());
  for (const Operand& y : out.outputs)
    results.push_back(out.destination(y, Tensor::make("y", DataType::kF32, y.shape())));
  const auto width = [&](Input port) { return in.inputs[port] ? in.shape(port)[2] : 0; };
  const double scale = in.attributes.number("scale");
  const Strips strips{s, width(kDecay), width(kBeta),
                      static_cast<float>(scale != 0 ? scale : 1 / std::sqrt(s.rows)),
                      out.target.machine.isa};
  const cpu::Units units{"recurrence", s.batch * s.heads * strips.of_a_head(),
                         static_cast<double>(s.rows) * static_cast<double>(s.tokens + 2) * 10,
                         saturating_product({s.rows, kColumns, sizeof(float)})};
  out.emit(
      cpu::plan_ranges(units, out.target.machine, strips), reads,
      {results.data(), &results[1], in.attributes.flag("keeps_states") ? &results[2] : nullptr});
  for (size_t i = 0; i < results.size(); ++i) out.copy(results[i], out.output(i));
}

constexpr std::array kOperators{Operator{.prototype = &kPrototype,
                                         .attributes = kAttributes,
                                         .infer_types = infer_types,
                                         .infer_shapes = infer,
                                         .lower = lower,
                                         .layout = Prefers::kContiguous}};

}  // namespace

std::span<const Operator> operators() { return kOperators; }

}  // namespace tilework::linear_attention
