#include "graph/passes/fold_affine.h"

#include <cstring>
#include <limits>

#include "core/scalar.h"
#include "core/workspace.h"
#include "ops/conv/conv2d_spec.h"
#include "ops/norm/batch_norm_spec.h"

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

// The constant's value for each output channel, and the bias's, if the fold is as good as exact.
struct Channels {
  std::vector<double> constant, offset;
};

std::optional<Channels> read_channels(const Match& match) {
  const Value &filter = match.value("filter"), &constant = match.value("constant");
  const Shape &sizes = *filter.shape, &given = *constant.shape;
  if (filter.type != DataType::kF32 || sizes.size() != 4 || filter.bytes() == 0 ||
      given.size() > 4 || (match.id("offset") && match.value("offset").shape != Shape{sizes[0]}))
    return std::nullopt;
  const int64_t count = product_of(given);
  if (count != 1 && (count != sizes[0] || given.size() < 3 || given.rbegin()[2] != count))
    return std::nullopt;
  Channels channels;
  for (int64_t c = 0; c < sizes[0]; ++c) {
    channels.constant.push_back(element(constant, c % count));
    channels.offset.push_back(match.id("offset") ? element(match.value("offset"), c) : 0);
  }
  return channels;
}

}  // namespace

bool fold_factor(const Match& match, Node& conv) {
  const std::optional<Channels> channels = read_channels(match);
  if (!channels) return false;
  const Value& filter = match.value("filter");
  const int64_t count = std::ssize(channels->constant), per_output = filter.bytes() / 4 / count;
  auto scaled = make_constant(filter.type, *filter.shape, match.budget, [&](int64_t i) {
    const double weight = element(filter, i) * channels->constant[i / per_output];
    return weight != 0 && std::abs(weight) < std::numeric_limits<float>::min() ? NAN : weight;
  });
  auto shift = make_constant(filter.type, {count}, match.budget, [&](int64_t c) {
    return channels->offset[c] * channels->constant[c];
  });
  if (!scaled || !shift) return false;
  conv.inputs[conv2d::kFilter] = match.graph.add(std::move(*scaled));
  conv.inputs[conv2d::kBias] = match.graph.add(std::move(*shift));
  return true;
}

bool fold_term(const Match& match, Node& conv) {
  const std::optional<Channels> channels = read_channels(match);
  if (!channels) return false;
  auto shift =
      make_constant(DataType::kF32, {std::ssize(channels->constant)}, match.budget,
                    [&](int64_t c) { return channels->offset[c] + channels->constant[c]; });
  if (shift) conv.inputs[conv2d::kBias] = match.graph.add(std::move(*shift));
  return shift.has_value();
}

bool fold_batch_norm(const Match& match, Node& conv) {
  const Value& filter = match.value("filter");
  const Tensor tensor = filter.tensor();
  const Shape channels{tensor.shape.empty() ? 0 : tensor.shape[0]};
  if (tensor.elements() == 0) return false;
  // Until x's rank is known, nothing has checked these shapes.
  for (const std::string_view name : {"offset", "scale", "bias", "mean", "variance"}) {
    if (match.id(name) && match.value(name).shape != channels) return false;
  }

  const double epsilon = match.root.attributes.number("epsilon");
  const auto of = [&](std::string_view name, int64_t c) {
    return match.id(name) ? element(match.value(name), c) : 0;
  };
  const auto mean = [&](int64_t c) { return of("mean", c) - of("offset", c); };
  std::vector<batch_norm::Affine> affines;
  affines.reserve(channels[0]);
  for (int64_t c = 0; c < channels[0]; ++c)
    affines.emplace_back(of("scale", c), of("bias", c), mean(c), of("variance", c), epsilon);
  const int64_t per_output = tensor.elements() / channels[0];
  auto scaled = make_constant(filter.type, tensor.shape, match.budget, [&](int64_t i) {
    return element(filter, i) * affines[i / per_output].factor;
  });
  auto shift = make_constant(filter.type, channels, match.budget,
                             [&](int64_t c) { return affines[c].shift; });
  if (!scaled || !shift) return false;
  for (int64_t c = 0; filter.type != DataType::kF32 && c < channels[0]; ++c) {
    if (!survives_rounding(filter, *scaled, c, affines[c].factor, mean(c),
                           of("variance", c) + epsilon))
      return false;
  }
  conv.inputs[conv2d::kFilter] = match.graph.add(std::move(*scaled));
  conv.inputs[conv2d::kBias] = match.graph.add(std::move(*shift));
  return true;
}

}  // namespace tilework::graph
