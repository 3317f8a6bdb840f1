#include "ops/quantised/emit.h"

#include "ops/activation.h"
#include "ops/sliding.h"

namespace tilework::quantised {
namespace {

using enum Scaling::Input;

constexpr conv2d::Axis plain_axis(int64_t size) {
  return {.input = size, .output = size, .taps = 1, .stride = 1, .dilation = 1, .pad = 0};
}

bool is_list(const Arguments& in, size_t port) {
  return in.inputs[port] && in[port].tensor.elements() != 1;
}
bool is_settled(const Arguments& in, size_t port) {
  return !in.inputs[port] || in[port].constant != nullptr;
}

Activation activation_of(const Arguments& in) {
  return in.inputs[kXScale] ? read_activation(in.attributes) : Activation();
}

// A table if all that it is made from is constant, and else a step.
Operand terms_of(const Arguments& in, Lowering& out, const Layer& layer, int64_t columns,
                 bool is_depthwise = false) {
  const Scaling problem{.ports = in.prototype.inputs,
                        .x_type = layer.x_type,
                        .filter_type = layer.filter_type,
                        .y_type = layer.y_type,
                        .bias_type = in.inputs[kBias] ? in[kBias].type() : DataType::kF32,
                        .columns = columns,
                        .depth = layer.inputs * layer.taps(),
                        .scale_step = is_list(in, kFilterScale) ? 1 : 0,
                        .zero_step = is_list(in, kFilterZero) ? 1 : 0,
                        .bounds = layer.activation.coefficients,
                        .has_float_offsets = is_depthwise};
  Inputs given(Scaling::kBias + 1);
  std::vector<const Operand*> reads(given.size());
  std::array<const void*, Scaling::kBias + 1> constants{};
  bool is_fixed = true;
  for (const size_t port : {kXScale, kXZero, kFilterScale, kFilterZero, kYScale, kYZero, kBias}) {
    if (!in.inputs[port]) continue;
    reads[port] = &given[port].emplace(out.contiguous(in[port], wide_type(in[port].type())));
    constants[port] = given[port]->constant;
    is_fixed &= constants[port] != nullptr;
  }
  auto plan = out.target.plan(problem);
  if (is_fixed) {
    return out.table(DataType::kI32, {problem.words()}, [&](std::byte* data) {
      plan->run({{constants.data(), constants.size()}, {data}});
    });
  }
  Operand terms = out.temporary(Tensor::make("the scales", DataType::kI32, {problem.words()}));
  out.emit(std::move(plan), reads, {&terms});
  return terms;
}

Operand depthwise_weights(const Arguments& in, Lowering& out, const Layer& layer) {
  const int64_t lanes = Depthwise::lanes(out.target.machine), taps = layer.taps();
  const int64_t channels = round_up(layer.groups, lanes),
                zero_step = is_list(in, kFilterZero) ? 1 : 0;
  const void* const zeros = in.inputs[kFilterZero] ? in[kFilterZero].constant : nullptr;
  return out.table(DataType::kF32, {channels, taps}, [&](std::byte* data) {
    auto* const weights = reinterpret_cast<float*>(data);
    std::fill_n(weights, channels * taps, 0.0f);
    for (int64_t c = 0; c < layer.groups; ++c) {
      const int32_t zero = read_byte(layer.filter_type, zeros, c * zero_step);
      for (int64_t tap = 0; tap < taps; ++tap) {
        weights[(c / lanes * taps + tap) * lanes + c % lanes] = static_cast<float>(
            read_byte(layer.filter_type, in[kFilter].constant, c * taps + tap) - zero);
      }
    }
  });
}

bool is_centred(const Arguments& in) {
  const int64_t middle = 128 + lowest_of(in[kFilter].type());
  if (!in.inputs[kFilterZero]) return middle == 0;
  const Operand& zeros = in[kFilterZero];
  return is_settled(in, kFilterZero) &&
         std::count(zeros.constant, zeros.constant + zeros.tensor.elements(),
                    static_cast<std::byte>(middle)) == zeros.tensor.elements();
}

// `filter` is [group, output, input, tap].
Layer layer_of(const Arguments& in, const Operand& filter, const Operand& y) {
  return {.x_type = in[kX].type(),
          .filter_type = filter.type(),
          .y_type = y.type(),
          .samples = 1,
          .groups = filter.shape()[0],
          .inputs = filter.shape()[2],
          .outputs = filter.shape()[1],
          .axes = {plain_axis(1), plain_axis(1), plain_axis(1)},
          .filter_group = filter.tensor.strides[0],
          .filter_output = filter.tensor.strides[1],
          .filter_input = filter.tensor.strides[2],
          .filter_tap = filter.tensor.strides[3],
          .is_centred = is_centred(in),
          .packed_filter = filter.packable,
          .activation = activation_of(in)};
}

// [pixel, channel], if the pixels lie at one stride and the channels are adjacent.
std::optional<Operand> as_pixels(const Operand& image) {
  std::vector<int> order = first_axes(image.rank());
  std::rotate(order.begin() + 1, order.begin() + 2, order.end());
  const int64_t channels = image.shape()[1];
  if (channels == 0 || !has_adjacent(image.tensor, 1)) return std::nullopt;
  return image.permuted(order).reshaped({image.tensor.elements() / channels, channels});
}

// Where the scales or zero points vary by row or by matrix, in steps on the sums without them.
void emit_by_terms(const Arguments& in, Lowering& out) {
  const Operand y = out.output(0);
  const auto term = [&](size_t port, DataType type) {
    const Operand values = out.cast(in[port], type);
    if (!is_list(in, port)) return values.viewed({}, {});
    return port < Scaling::kFilter && values.rank() == 1 ? values.unsqueezed(1) : values;
  };
  const auto ones_like = [&](const Operand& matrix, int back) {
    Shape shape(matrix.shape().end() - 2, matrix.shape().end());
    shape.rbegin()[back] = 1;
    return out.scalar(DataType::kU8, 1).broadcast_to(shape);
  };
  const auto product = [&](const Operand& a, const Operand& b) {
    return out.apply("MatMulInteger", {a, b});
  };
  const auto less = [&](const Operand& sums, size_t zero, const Operand& factor) {
    return out.apply("Sub", {sums, out.apply("Mul", {term(zero, DataType::kI32), factor})});
  };
  const Operand a = in.rank(kX) > 1 ? in[kX] : in[kX].unsqueezed(0),
                b = in.rank(kFilter) > 1 ? in[kFilter] : in[kFilter].unsqueezed(1);
  Operand sums = product(a, b);
  if (in.inputs[kXZero]) sums = less(sums, kXZero, product(ones_like(a, 1), b));
  if (in.inputs[kFilterZero]) {
    Operand rows = product(a, ones_like(b, 0));
    if (in.inputs[kXZero])
      rows = less(rows, kXZero, out.scalar(DataType::kI32, static_cast<double>(a.shape().back())));
    sums = less(sums, kFilterZero, rows);
  }
  if (!in.inputs[kXScale]) return out.copy(out.reshape(sums, y.shape()), y);

  require(!in.inputs[kBias] && !in.inputs[kResidual] && activation_of(in).is_identity(),
          Status::kBadParam,
          "the scales or zero points vary by row or by matrix; expected no bias, residual or "
          "activation with them");
  for (const size_t port : {kXScale, kFilterScale, kYScale}) {
    if (is_settled(in, port)) continue;
    const Operand scales = out.contiguous(in[port], DataType::kF32);
    out.emit(out.target.plan(ScaleCheck{in.prototype.input(port).name, scales.tensor.elements()}),
             {&scales}, {});
  }
  Operand scale =
      out.apply("Mul", {term(kXScale, DataType::kF32), term(kFilterScale, DataType::kF32)});
  if (in.inputs[kYScale]) scale = out.apply("Div", {scale, term(kYScale, DataType::kF32)});
  const Operand scaled =
      out.reshape(out.apply("Mul", {out.cast(sums, DataType::kF32), scale}), y.shape());
  if (!in.inputs[kYScale]) return out.copy(scaled, y);
  // The division is done, but a scale of 0 must still be seen as one.
  const Operand unit = out.apply("Abs", {out.apply("Sign", {term(kYScale, DataType::kF32)})});
  out.apply_into(y, "QuantizeLinear", {scaled, unit, in.inputs[kYZero]});
}

}  // namespace

void emit_conv(const Arguments& in, Lowering& out) {
  const Operand result = out.output(0);
  const Operand y =
      as_pixels(result) ? result : out.temporary(channels_last(result.type(), result.shape()));
  const Operand x = has_adjacent(in[kX].tensor, 1)
                        ? in[kX]
                        : out.laid_as(in[kX], channels_last(in[kX].type(), in.shape(kX)));
  const Shape& shape = in.shape(kFilter);
  const auto taps = std::span(shape).subspan(2);
  const int64_t groups = in.attributes.integer("groups");
  const Operand filter =
      out.reshape(in[kFilter], {groups, shape[0] / groups, shape[1], product_of(taps)});

  Layer layer = layer_of(in, filter, y);
  layer.x_group = layer.inputs;
  layer.y_pixel = as_pixels(y).value().tensor.byte_stride(0);
  layer.y_group = layer.outputs * size_of(y.type());
  const Sliding sliding(in.attributes, x.shape(), taps);
  const bool is_pointwise = product_of(taps) == 1 && std::ranges::max(sliding.strides) == 1 &&
                            std::ranges::max(sliding.pads) == 0;
  if (const std::optional<Operand> pixels = is_pointwise ? as_pixels(x) : std::nullopt) {
    layer.axes[2] = plain_axis(pixels->shape()[0]);
    layer.x_strides[2] = pixels->tensor.strides[0];
  } else {
    layer.samples = x.shape()[0];
    layer.x_sample = x.tensor.strides[0];
    for (size_t i = 0, axis = 3 - taps.size(); i < taps.size(); ++i, ++axis) {
      layer.axes[axis] = {x.shape()[2 + i],   sliding.output[i],    taps[i],
                          sliding.strides[i], sliding.dilations[i], sliding.pads[2 * i]};
      layer.x_strides[axis] = x.tensor.strides[2 + i];
    }
  }

  const auto residual =
      in.inputs[kResidual] ? std::optional(out.laid_as(in[kResidual], y.tensor)) : std::nullopt;
  const bool is_depthwise = Depthwise::takes(layer) && is_settled(in, kFilter) &&
                            is_settled(in, kFilterZero) &&
                            !Depthwise::is_quicker_by_dots(layer, out.target.machine);
  const Operand terms = terms_of(in, out, layer, shape[0], is_depthwise);
  const Operand weights = is_depthwise ? depthwise_weights(in, out, layer) : filter;
  out.emit(is_depthwise ? out.target.plan(Depthwise{layer}) : out.target.plan(layer),
           {&x, &weights, &terms, residual ? &*residual : nullptr}, {&y});
  out.copy(y, result);
}

// Each distinct matrix of b is a group.
void emit_matmul(const Arguments& in, Lowering& out) {
  const Operand b = in.rank(kFilter) > 1 ? in[kFilter] : in[kFilter].unsqueezed(1);
  const int64_t depth = b.shape().rbegin()[1], columns = b.shape().back();
  const auto is_by_matrix = [&](size_t port) {
    return is_list(in, port) &&
           (in[port].tensor.elements() != columns || in.shape(port).back() != columns);
  };
  if (is_list(in, kXScale) || is_list(in, kXZero) || is_by_matrix(kFilterScale) ||
      is_by_matrix(kFilterZero))
    return emit_by_terms(in, out);

  const Operand result = out.output(0);
  const Operand y = out.destination(result, Tensor::make("y", result.type(), result.shape()));
  Operand a = in.rank(kX) > 1 ? in[kX] : in[kX].unsqueezed(0), matrices = b;
  int64_t groups = product_of(std::span(b.shape()).first(b.rank() - 2));
  if (groups > 1) {
    const Shape batch = broadcast_together({a.shape().begin(), a.shape().end() - 2},
                                           {b.shape().begin(), b.shape().end() - 2})
                            .value();
    for (Operand* operand : {&a, &matrices}) {
      Shape shape = batch;
      shape.insert(shape.end(), operand->shape().end() - 2, operand->shape().end());
      *operand = operand->broadcast_to(shape);
    }
    groups = product_of(batch);
  }
  const int64_t rows = y.tensor.elements() / (groups * columns);
  a = out.reshape(a, {groups, rows, depth});
  if (!has_adjacent(a.tensor, 2)) a = out.contiguous(a, a.type());
  const Operand filter = out.reshape(matrices, {groups, depth, columns, 1}).permuted({0, 2, 1, 3});

  Layer layer = layer_of(in, filter, y);
  layer.axes[2] = plain_axis(rows);
  layer.x_group = a.tensor.strides[0];
  layer.x_strides[2] = a.tensor.strides[1];
  layer.y_pixel = columns * size_of(y.type());
  layer.y_group = rows * layer.y_pixel;
  layer.shares_terms = true;
  const Operand terms = terms_of(in, out, layer, columns);
  const auto residual =
      in.inputs[kResidual] ? std::optional(out.laid_as(in[kResidual], y.tensor)) : std::nullopt;
  out.emit(out.target.plan(layer), {&a, &filter, &terms, residual ? &*residual : nullptr}, {&y});
  out.copy(y, result);
}

}  // namespace tilework::quantised
