// The operators as functions, on the CPU. Each reads its weights afresh, and returns new tensors.
#ifndef TILEWORK_CPP_OPERATORS_HPP
#define TILEWORK_CPP_OPERATORS_HPP

#include <array>
#include <optional>
#include <variant>

#include "tilework/cpp/exchange.hpp"
#include "tilework/operators.h"

namespace tw {

// An attribute, or numbers for an input. It is left out if it has no value.
struct Attribute {
  std::string name;
  std::variant<std::monostate, int64_t, double, std::string, Shape, std::vector<double>> value;
};

namespace detail {

inline infiniopArgument_t argument_of(const Attribute& attribute) {
  const char* const name = c_string(attribute.name);
  const auto& value = attribute.value;
  if (const auto* integer = std::get_if<int64_t>(&value))
    return {name, INFINIOP_ARGUMENT_INTEGER, integer, 1};
  if (const auto* number = std::get_if<double>(&value))
    return {name, INFINIOP_ARGUMENT_NUMBER, number, 1};
  if (const auto* integers = std::get_if<Shape>(&value))
    return {name, INFINIOP_ARGUMENT_INTEGERS, integers->data(), integers->size()};
  if (const auto* numbers = std::get_if<std::vector<double>>(&value))
    return {name, INFINIOP_ARGUMENT_NUMBERS, numbers->data(), numbers->size()};
  return {name, INFINIOP_ARGUMENT_STRING, c_string(std::get<std::string>(value)), 0};
}

template <class T>
Attribute if_given(const char* name, const std::optional<T>& value) {
  return value ? Attribute{name, *value} : Attribute{name, {}};
}

// It keeps the plans of the latest calls.
inline infiniopHandle_t shared_handle() {
  static infiniopHandle* const handle = open_cpu().release();  // threads may outlive the statics
  return handle;
}

}  // namespace detail

// Any operator of graph mode, by name. The name of a variadic input recurs.
inline std::vector<Output> call(const std::string& op, const std::vector<Feed>& inputs,
                                const std::vector<Attribute>& attributes = {}) {
  std::vector<infiniopArgument_t> arguments;
  for (const Attribute& attribute : attributes) {
    if (attribute.value.index() != 0) arguments.push_back(detail::argument_of(attribute));
  }
  detail::Exchange exchange(inputs);
  return exchange.finish(infiniopCallOperator(
      detail::shared_handle(), detail::c_string(op), exchange.feeds.data(), exchange.feeds.size(),
      arguments.data(), arguments.size(), detail::Exchange::allocate, &exchange, nullptr));
}

// Nothing, a name such as "relu" or "silu", or the two bounds of a clip.
using Activation = std::variant<std::monostate, std::string, std::array<double, 2>>;

namespace detail {

inline Tensor call_one(const char* op,
                       std::initializer_list<std::pair<const char*, std::optional<View>>> inputs,
                       const std::vector<Attribute>& attributes = {}) {
  std::vector<Feed> feeds;
  for (const auto& [name, tensor] : inputs) {
    if (tensor) feeds.emplace_back(name, *tensor);
  }
  return std::move(static_cast<Tensor&>(call(op, feeds, attributes).front()));
}

inline Attribute attribute_of(const Activation& activation) {
  if (const auto* name = std::get_if<std::string>(&activation)) return {"activation", *name};
  if (const auto* bounds = std::get_if<std::array<double, 2>>(&activation))
    return {"activation", std::vector<double>(bounds->begin(), bounds->end())};
  return {"activation", {}};
}

inline Tensor reduce(const char* op, const View& x, const Shape& axes, bool keepdims) {
  return call_one(op, {{"src", x}},
                  {axes.empty() ? Attribute{"axes", {}} : Attribute{"axes", axes},
                   {"keepdims", int64_t{keepdims}}});
}

}  // namespace detail

// A list of one size stands for every axis. `pads` may also have a pair for each axis in turn.
struct ConvOptions {
  std::optional<View> bias = std::nullopt;
  Shape strides{1}, pads{0}, dilations{1};
  int64_t groups = 1;
  Activation activation = std::monostate();
  double slope = 0.01;  // of "leaky_relu"
  std::optional<View> residual = std::nullopt;
  std::string algorithm = "auto";
};

namespace detail {

inline Tensor convolve(const char* op, const View& x, const View& filter, const ConvOptions& with,
                       Attribute more = {}) {
  return call_one(op,
                  {{"x", x}, {"filter", filter}, {"bias", with.bias}, {"residual", with.residual}},
                  {{"strides", with.strides},
                   {"pads", with.pads},
                   {"dilations", with.dilations},
                   {"groups", with.groups},
                   attribute_of(with.activation),
                   {"slope", with.slope},
                   {"algorithm", with.algorithm},
                   std::move(more)});
}

}  // namespace detail

inline Tensor conv2d(const View& x, const View& filter, const ConvOptions& options = {}) {
  return detail::convolve("Conv2D", x, filter, options);
}

// These two have 1 to 3 spatial axes.
inline Tensor conv(const View& x, const View& filter, const ConvOptions& options = {}) {
  return detail::convolve("Conv", x, filter, options);
}
inline Tensor conv_transpose(const View& x, const View& filter, const ConvOptions& options = {},
                             const Shape& output_padding = {0}) {
  return detail::convolve("ConvTranspose", x, filter, options, {"output_padding", output_padding});
}

struct MatMulOptions {
  std::optional<View> bias = std::nullopt;
  Activation activation = std::monostate();
  double slope = 0.01;
  std::optional<View> residual = std::nullopt;
};

inline Tensor matmul(const View& a, const View& b, const MatMulOptions& options = {}) {
  return detail::call_one(
      "MatMul", {{"a", a}, {"b", b}, {"bias", options.bias}, {"residual", options.residual}},
      {detail::attribute_of(options.activation), {"slope", options.slope}});
}

inline Tensor clip(const View& x, std::optional<double> min, std::optional<double> max) {
  return detail::call_one("Clip", {{"src", x}},
                          {detail::if_given("min", min), detail::if_given("max", max)});
}

inline Tensor where(const View& condition, const View& x, const View& y) {
  return detail::call_one("Where", {{"condition", condition}, {"x", x}, {"y", y}});
}

inline Tensor ones_like(const View& x) { return detail::call_one("OnesLike", {{"x", x}}); }

inline Tensor gather(const View& data, const View& indices, int64_t axis = 0) {
  return detail::call_one("Gather", {{"data", data}, {"indices", indices}}, {{"axis", axis}});
}

// As in C, no axes mean all of them.
inline Tensor reduce_max(const View& x, const Shape& axes = {}, bool keepdims = false) {
  return detail::reduce("ReduceMax", x, axes, keepdims);
}
inline Tensor reduce_min(const View& x, const Shape& axes = {}, bool keepdims = false) {
  return detail::reduce("ReduceMin", x, axes, keepdims);
}
inline Tensor reduce_mean(const View& x, const Shape& axes = {}, bool keepdims = false) {
  return detail::reduce("ReduceMean", x, axes, keepdims);
}
inline Tensor reduce_sum(const View& x, const Shape& axes = {}, bool keepdims = false) {
  return detail::reduce("ReduceSum", x, axes, keepdims);
}

inline Tensor softmax(const View& x, int64_t axis = -1) {
  return detail::call_one("Softmax", {{"x", x}}, {{"axis", axis}});
}

inline Tensor layer_norm(const View& x, const std::optional<View>& weight = {},
                         const std::optional<View>& bias = {}, double epsilon = 1e-5) {
  return detail::call_one("LayerNormalization", {{"x", x}, {"scale", weight}, {"bias", bias}},
                          {{"epsilon", epsilon}});
}

inline Tensor rms_norm(const View& x, const std::optional<View>& weight = {},
                       double epsilon = 1e-6) {
  return detail::call_one("RMSNormalization", {{"x", x}, {"scale", weight}},
                          {{"epsilon", epsilon}});
}

struct AttentionOptions {
  std::optional<View> mask = std::nullopt;
  bool causal = false;
  std::optional<double> scale = std::nullopt;
  std::optional<View> lengths = std::nullopt;  // of each sequence's keys
};

// On [..., heads, tokens, size].
inline Tensor attention(const View& q, const View& k, const View& v,
                        const AttentionOptions& options = {}) {
  return detail::call_one(
      "Attention",
      {{"q", q}, {"k", k}, {"v", v}, {"mask", options.mask}, {"lengths", options.lengths}},
      {{"causal", int64_t{options.causal}}, detail::if_given("scale", options.scale)});
}

inline Tensor bounding_box_encode(const View& anchor_box, const View& ground_truth_box,
                                  const std::vector<double>& means = {0, 0, 0, 0},
                                  const std::vector<double>& stds = {1, 1, 1, 1}) {
  return detail::call_one("BoundingBoxEncode",
                          {{"anchor_box", anchor_box}, {"ground_truth_box", ground_truth_box}},
                          {{"means", means}, {"stds", stds}});
}

inline Tensor bounding_box_decode(const View& anchor_box, const View& deltas,
                                  const std::vector<double>& means = {0, 0, 0, 0},
                                  const std::vector<double>& stds = {1, 1, 1, 1},
                                  const std::optional<Shape>& max_shape = {},
                                  double wh_ratio_clip = 0.016) {
  return detail::call_one("BoundingBoxDecode", {{"anchor_box", anchor_box}, {"deltas", deltas}},
                          {{"means", means},
                           {"stds", stds},
                           detail::if_given("max_shape", max_shape),
                           {"wh_ratio_clip", wh_ratio_clip}});
}

inline Tensor box_iou(const View& boxes1, const View& boxes2) {
  return detail::call_one("BoxIoU", {{"boxes1", boxes1}, {"boxes2", boxes2}});
}

inline Tensor nms(const View& boxes, const View& scores, double iou_threshold,
                  const std::optional<View>& classes = {}) {
  return detail::call_one("NMS", {{"boxes", boxes}, {"scores", scores}, {"classes", classes}},
                          {{"iou_threshold", iou_threshold}});
}

// Each box is an image's index and then its corners.
inline Tensor roi_align(const View& x, const View& boxes, const Shape& output_size,
                        double spatial_scale = 1, int64_t sampling_ratio = 0,
                        bool aligned = false) {
  return detail::call_one("RoIAlign", {{"x", x}, {"boxes", boxes}},
                          {{"output_size", output_size},
                           {"spatial_scale", spatial_scale},
                           {"sampling_ratio", sampling_ratio},
                           {"aligned", int64_t{aligned}}});
}

inline Tensor data_format_dim_map(const View& x, const std::string& src_format = "NHWC",
                                  const std::string& dst_format = "NCHW") {
  return detail::call_one("DataFormatDimMap", {{"x", x}},
                          {{"src_format", src_format}, {"dst_format", dst_format}});
}

struct Coordinates {
  Tensor row, col, n;
};

inline Coordinates coordinates_1d_to_2d(const View& x, const View& shape) {
  std::vector<Output> all = call("Coordinates1DTo2D", {{"x", x}, {"shape", shape}});
  const auto take = [&](std::size_t index) { return std::move(static_cast<Tensor&>(all[index])); };
  return {take(0), take(1), take(2)};
}

}  // namespace tw

#endif
