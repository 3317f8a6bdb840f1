#include <cstring>

#include "core/scalar.h"
#include "core/workspace.h"
#include "graph/passes/passes.h"
#include "ops/batch_norm/spec.h"
#include "ops/conv2d/spec.h"

namespace tilework::graph {
namespace {

double element(const Value& value, int64_t index) {
  return read_float(value.type, value.data.get() + index * size_of(value.type));
}

// Nothing if a value is not finite in `type`, which the two nodes apart might have survived.
template <class ValueAt>
std::optional<Value> make_constant(DataType type, const Shape& shape, Budget& budget,
                                   const ValueAt& value_at) {
  Value value{type, shape};
  const int64_t bytes = value.bytes(), width = size_of(type);
  budget.spend(bytes);
  const auto data = allocate_lines(bytes);
  const BitFields fields(type);
  for (int64_t i = 0; i * width < bytes; ++i) {
    const uint64_t bits = to_bits(type, value_at(i));
    if ((bits & fields.infinity) == fields.infinity) return std::nullopt;
    std::memcpy(data.get() + i * width, &bits, width);
  }
  value.data = data;
  return value;
}

// Folded weights are rounded to 16 bits, which normally costs what the rounding of the Conv2D's
// output did. It costs more where a channel's weights underflow, or its mean dwarfs its deviation.
bool survives_rounding(const Value& filter, const Value& scaled, int64_t channel, double factor,
                       double mean, double variance) {
  constexpr double kMostDeviations = 8;
  const int64_t count = filter.tensor().elements() / filter.shape.value()[0];
  double size = 0, error = 0;
  for (int64_t i = channel * count; i < (channel + 1) * count; ++i) {
    size += std::abs(element(filter, i) * factor);
    error += std::abs(element(filter, i) * factor - element(scaled, i));
  }
  const auto steps = static_cast<double>(BitFields(filter.type).fraction + 1);
  return error * steps <= size && std::abs(mean) <= kMostDeviations * std::sqrt(variance);
}

}  // namespace

void fold_batch_norm(Graph& graph, Budget& budget) {
  using namespace batch_norm;
  using conv2d::kFilter;
  const Uses uses(graph);
  const auto fixed = [&](const std::optional<ValueId>& id) {
    return !id || graph.values[*id].data;
  };
  for (Node& node : graph.nodes) {
    if (!node.is("BatchNormalization") ||
        !std::all_of(node.inputs.begin() + 1, node.inputs.end(), fixed))
      continue;
    const Node* conv = absorbable_conv(graph, uses, node.inputs[kX].value());
    if (conv == nullptr || conv->inputs[conv2d::kResidual] || !fixed(conv->inputs[kFilter]) ||
        !fixed(conv->inputs[conv2d::kBias]))
      continue;

    const auto input = [&](const Node& of, size_t port) -> const Value& {
      return graph.values[of.inputs[port].value()];
    };
    const Value& filter = input(*conv, kFilter);
    const Tensor tensor = filter.tensor();
    const Shape channels{tensor.shape.empty() ? 0 : tensor.shape[0]};
    // Until x's rank is known, nothing has checked these shapes.
    const auto per_channel = [&](const std::optional<ValueId>& id) {
      return !id || graph.values[*id].shape == channels;
    };
    if (tensor.elements() == 0 || !per_channel(conv->inputs[conv2d::kBias]) ||
        !std::all_of(node.inputs.begin() + 1, node.inputs.end(), per_channel))
      continue;

    const double epsilon = node.attributes.number("epsilon");
    const auto mean = [&](int64_t c) {
      const double bias = conv->inputs[conv2d::kBias] ? element(input(*conv, conv2d::kBias), c) : 0;
      return element(input(node, kMean), c) - bias;
    };
    std::vector<Affine> affines;
    affines.reserve(channels[0]);
    for (int64_t c = 0; c < channels[0]; ++c) {
      affines.emplace_back(element(input(node, kScale), c), element(input(node, kBias), c), mean(c),
                           element(input(node, kVariance), c), epsilon);
    }
    const int64_t per_output = tensor.elements() / channels[0];
    auto scaled = make_constant(filter.type, tensor.shape, budget, [&](int64_t i) {
      return element(filter, i) * affines[i / per_output].factor;
    });
    auto shift =
        make_constant(filter.type, channels, budget, [&](int64_t c) { return affines[c].shift; });
    if (!scaled || !shift) continue;
    bool precise = true;
    for (int64_t c = 0; precise && filter.type != DataType::kF32 && c < channels[0]; ++c) {
      precise = survives_rounding(filter, *scaled, c, affines[c].factor, mean(c),
                                  element(input(node, kVariance), c) + epsilon);
    }
    if (!precise) continue;
    absorb(node, *conv);
    node.inputs[kFilter] = graph.add(std::move(*scaled));
    node.inputs[conv2d::kBias] = graph.add(std::move(*shift));
  }
}

}  // namespace tilework::graph
