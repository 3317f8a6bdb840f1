// LSTM, GRU and RNN, with ONNX's operands. The inputs of all steps are multiplied at once.
#include <cmath>

#include "lower/registry.h"
#include "ops/elementwise/table.h"
#include "ops/recurrent/recurrent_plan.h"

namespace tilework::recurrent {
namespace {

enum Input : uint8_t { kX, kW, kR, kBias, kLengths, kInitialHidden, kInitialMemory, kPeepholes };

constexpr Port like_x(std::string_view name, bool optional = false) {
  return {.name = name, .types = kFloats, .same_type_as = kX, .optional = optional};
}
constexpr std::array kInputs{Port{.name = "x", .types = kFloats},
                             like_x("w"),
                             like_x("r"),
                             like_x("bias", true),
                             Port{.name = "lengths", .types = kIndexTypes, .optional = true},
                             like_x("initial_h", true),
                             like_x("initial_c", true),
                             like_x("peepholes", true)};
constexpr std::array kOutputs{like_x("y"), like_x("y_h"), like_x("y_c")};
constexpr Prototype kLstm{"LSTM", kInputs, kOutputs};
constexpr Prototype kGru{"GRU", std::span(kInputs).first(kInitialMemory),
                         std::span(kOutputs).first(kMemory)};
constexpr Prototype kPlain{"RNN", kGru.inputs, kGru.outputs};

constexpr std::array kAttributes{AttributePort{"direction", AttributeKind::kText, "forward"},
                                 AttributePort{"layout", AttributeKind::kInteger, "0"},
                                 AttributePort{"hidden_size", AttributeKind::kInteger, "-1"},
                                 AttributePort{"activations", AttributeKind::kText, ""},
                                 AttributePort{"activation_alpha", AttributeKind::kNumbers, ""},
                                 AttributePort{"activation_beta", AttributeKind::kNumbers, ""},
                                 AttributePort{"clip", AttributeKind::kNumber, "inf"}};

constexpr auto with_flag(std::string_view name) {
  std::array<AttributePort, kAttributes.size() + 1> all{};
  *std::ranges::copy(kAttributes, all.begin()).out = {name, AttributeKind::kInteger, "0"};
  return all;
}
constexpr auto kLstmAttributes = with_flag("input_forget");
constexpr auto kGruAttributes = with_flag("linear_before_reset");

struct NamedCurve {
  std::string_view name;
  Curve curve;
  int coefficients = 0;  // that the attributes may give
};

template <class Function>
constexpr size_t kRow = elementwise::kRowOf<Function>;
constexpr std::array kCurves{
    NamedCurve{"sigmoid", {kRow<functions::Sigmoid>}},
    NamedCurve{"tanh", {kRow<functions::Tanh>}},
    NamedCurve{"relu", {kRow<functions::Clip>, {0, INFINITY}}},
    NamedCurve{"softsign", {kRow<functions::Softsign>}},
    NamedCurve{"softplus", {kRow<functions::Softplus>}},
    NamedCurve{"leakyrelu", {kRow<functions::LeakyRelu>, {0.01f}}, 1},
    NamedCurve{"elu", {kRow<functions::Elu>, {1}}, 1},
    NamedCurve{"hardsigmoid", {kRow<functions::HardSigmoid>, {0.2f, 0.5f}}, 2}};

struct Layer {
  explicit Layer(const Arguments& in)
      : cell(&in.prototype == &kLstm  ? Cell::kLstm
             : &in.prototype == &kGru ? Cell::kGru
                                      : Cell::kPlain),
        direction(in.attributes.choice("direction", {"forward", "reverse", "bidirectional"})),
        directions(direction == 2 ? 2 : 1),
        batch_first(in.attributes.flag("layout")) {
    require(in.rank(kX) == 3, Status::kBadShape, "x has shape ", in.shape(kX), "; expected rank 3");
    require_input_shape(
        in, kR, {directions, kUnknown, std::max(in.attributes.integer("hidden_size"), kUnknown)});
    steps = in.shape(kX)[batch_first ? 1 : 0];
    batch = in.shape(kX)[batch_first ? 0 : 1];
    size = in.shape(kR)[2];
  }

  int64_t times_size(int64_t factor) const { return product_of(std::array{factor, size}); }
  Shape state() const {
    return batch_first ? Shape{batch, directions, size} : Shape{directions, batch, size};
  }

  Cell cell;
  size_t direction;
  int64_t directions;
  bool batch_first;
  int64_t steps, batch, size;
};

// Those of one direction, from names with spaces between. Each takes the next coefficients it
// needs.
std::array<Curve, 3> read_curves(const Arguments& in, const Layer& layer, int64_t direction) {
  const auto each = static_cast<int64_t>(layer.cell) + 1;
  std::array curves{kCurves[each == 1 ? 1 : 0].curve, kCurves[1].curve, kCurves[1].curve};
  std::span<const double> alphas(in.attributes.numbers("activation_alpha")),
      betas(in.attributes.numbers("activation_beta"));
  const auto take = [](std::span<const double>& list, float& coefficient) {
    if (list.empty()) return;
    coefficient = static_cast<float>(list[0]);
    list = list.subspan(1);
  };
  int64_t count = 0;
  for (std::string_view rest = in.attributes.string("activations"); !rest.empty(); ++count) {
    const std::string_view name = rest.substr(0, rest.find(' '));
    rest.remove_prefix(std::min(name.size() + 1, rest.size()));
    const auto* const found = std::ranges::find(kCurves, name, &NamedCurve::name);
    require(found != kCurves.end(), Status::kBadParam, "an activation is ", quoted(name),
            "; expected ", listed(kCurves, [](const NamedCurve& curve) { return curve.name; }));
    Curve curve = found->curve;
    if (found->coefficients > 0) take(alphas, curve.coefficients.alpha);
    if (found->coefficients > 1) take(betas, curve.coefficients.beta);
    if (count / each == direction) curves[count % each] = curve;
  }
  require(count == 0 || count == each * layer.directions || (each == 1 && count == 2),
          Status::kBadParam, "there are ", count, " activations; expected ",
          each * layer.directions);
  return curves;
}

Shapes infer(const Arguments& in) {
  const Layer layer(in);
  const int64_t rows = layer.times_size(count_gates(layer.cell));
  require_input_shape(in, kW, {layer.directions, rows, in.shape(kX)[2]});
  require_input_shape(in, kR, {layer.directions, rows, layer.size});
  require_input_shape(in, kBias, {layer.directions, layer.times_size(2 * count_gates(layer.cell))});
  require_input_shape(in, kLengths, {layer.batch});
  require_input_shape(in, kInitialHidden, layer.state());
  if (layer.cell == Cell::kLstm) {
    require_input_shape(in, kInitialMemory, layer.state());
    require_input_shape(in, kPeepholes, {layer.directions, layer.times_size(3)});
  }
  read_curves(in, layer, 0);
  require(in.attributes.number("clip") > 0, Status::kBadParam, "clip is ",
          in.attributes.number("clip"), "; expected more than 0");
  Shapes shapes(in.prototype.outputs.size(), layer.state());
  shapes[0]->insert(shapes[0]->begin() + (layer.batch_first ? 1 : 0), layer.steps);
  return shapes;
}

void lower_direction(const Arguments& in, Lowering& out, const Layer& layer, int64_t direction) {
  const int64_t size = layer.size, rows = count_gates(layer.cell) * size;
  const bool is_gru = layer.cell == Cell::kGru, is_lstm = layer.cell == Cell::kLstm;
  const int64_t gate_rows = is_gru ? 2 * size : rows;
  const auto own = [&](Input port) { return out.widened(in[port].at(0, direction)); };
  const auto state = [&](const Operand& all) {
    return all.at(layer.batch_first ? 1 : 0, direction);
  };
  const auto by_step = [&](const Operand& x) {
    return layer.batch_first ? x.permuted({1, 0, 2}) : x;
  };

  std::optional<Operand> bias, extra, lengths;
  if (in.inputs[kBias]) {
    const Operand both = own(kBias);
    bias = out.temporary(Tensor::make("bias", DataType::kF32, {rows}));
    out.apply_into(bias->sliced(0, 0, gate_rows), "Add",
                   {both.sliced(0, 0, gate_rows), both.sliced(0, rows, gate_rows)});
    out.copy(both.sliced(0, gate_rows, rows - gate_rows),
             bias->sliced(0, gate_rows, rows - gate_rows));
    if (is_gru) extra = out.contiguous(both.sliced(0, rows + gate_rows, size), DataType::kF32);
  }
  if (is_lstm && in.inputs[kPeepholes]) extra = out.contiguous(own(kPeepholes), DataType::kF32);
  if (in.inputs[kLengths]) lengths = out.contiguous(in[kLengths], DataType::kI64);
  const Operand products =
      out.apply("MatMul", {out.widened(by_step(in[kX])), own(kW).permuted({1, 0}), bias});
  const Operand r = own(kR).permuted({1, 0});
  const Operand weights = r.sliced(1, 0, gate_rows),
                candidate_weights = r.sliced(1, gate_rows, rows - gate_rows);

  const Operand sequence = by_step(out.output(kSequence).at(layer.batch_first ? 2 : 1, direction));
  std::vector<Operand> results{out.destination(sequence, DataType::kF32)};
  for (size_t i = kHidden; i < in.prototype.outputs.size(); ++i) {
    const std::optional<Operand>& initial = in.inputs[kInitialHidden + i - kHidden];
    results.push_back(
        out.temporary(Tensor::make("the state", DataType::kF32, {layer.batch, size})));
    out.copy(initial ? state(*initial) : out.scalar(DataType::kF32, 0), results.back());
  }
  const Problem problem{
      .cell = layer.cell,
      .y = results[kSequence].tensor,
      .weights = weights.tensor,
      .candidate_weights = candidate_weights.tensor,
      .packs_weights = r.packable,
      .reverse = layer.direction == 1 || direction == 1,
      .curves = read_curves(in, layer, direction),
      .clip = static_cast<float>(in.attributes.number("clip")),
      .couples_gates = is_lstm && in.attributes.flag("input_forget"),
      .resets_after_product = is_gru && in.attributes.integer("linear_before_reset") != 0,
      .has_extra = extra.has_value()};
  out.emit(out.target.plan(problem),
           {&products, &weights, &candidate_weights, extra ? &*extra : nullptr,
            lengths ? &*lengths : nullptr},
           {&results[kSequence], &results[kHidden], is_lstm ? &results[kMemory] : nullptr});
  for (size_t i = 0; i < results.size(); ++i)
    out.copy(results[i], i == kSequence ? sequence : state(out.output(i)));
}

void lower(const Arguments& in, Lowering& out) {
  const Layer layer(in);
  for (int64_t direction = 0; direction < layer.directions; ++direction)
    lower_direction(in, out, layer, direction);
}

constexpr Operator layer_of(const Prototype& prototype, std::span<const AttributePort> attributes) {
  return {.prototype = &prototype,
          .attributes = attributes,
          .infer_shapes = infer,
          .lower = lower,
          .layout = Prefers::kContiguous};
}

constexpr std::array kOperators{layer_of(kLstm, kLstmAttributes), layer_of(kGru, kGruAttributes),
                                layer_of(kPlain, kAttributes)};

}  // namespace

std::span<const Operator> operators() { return kOperators; }

}  // namespace tilework::recurrent
