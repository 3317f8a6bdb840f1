// The steps of the quantised operators. Their scales are contiguous f32, and are checked on each
// run.
#pragma once

#include "ops/conv/axes.h"
#include "ops/image/pool_spec.h"
#include "ops/quantised/quantised_spec.h"

namespace tilework::quantised {

// Between f32 and 8 bits, either way. The inputs are x, one scale and its zero point.
struct Conversion {
  Tensor y, x;
};

// The inputs are x, of 8 bits, and a table of 256 values of y's type, also of 8 bits.
struct Translation {
  Tensor y, x;
};

// Refuses bad scales, and has no output.
struct ScaleCheck {
  std::string_view name;
  int64_t count;
};

// From so many adjacent f32 values to DynamicQuantizeLinear's scale and zero point.
struct RangeFit {
  int64_t count;
};

// The inputs are QLinearAdd's.
struct Arithmetic {
  Tensor y, a, b;
  bool multiplies;
  Coefficients bounds;
};

// Of channels-last images. The inputs are x, its scale and zero point, and y's.
struct Average {
  Tensor y, x;
  pool::Axis rows, columns;
  bool counts_padding;
};

// What a layer does to the sums of each column: y = (sum + offset) * scale + shift, which is then
// clamped, rounded and moved by y's zero point if y has 8 bits. In memory, the arrays follow this.
struct Terms {
  enum Array : uint8_t { kOffsets, kFilterZeros, kScales, kShifts, kArrays };
  static constexpr int64_t kHeadWords = 16, kSlack = 16;

  static int64_t pitch_for(int64_t columns) { return round_up(columns, kSlack) + kSlack; }

  // Of i32, or of f32 for the last two and for float offsets. A vector can be read at any column.
  template <class T>
  const T* array(Array which) const {
    return reinterpret_cast<const T*>(this) + kHeadWords + which * pitch;
  }

  int64_t pitch;
  int32_t x_zero, y_zero;
  Coefficients bounds;    // before y's zero point is added
  bool has_filter_zeros;  // they are those of the filter as i8
};

// Makes a layer's Terms. The inputs are QLinearConv's, and it reads those that are not x, the
// filter or the residual. Each is omitted or has one element, or for the filter's and the bias,
// `columns`.
struct Scaling {
  enum Input : uint8_t {
    kX,
    kXScale,
    kXZero,
    kFilter,
    kFilterScale,
    kFilterZero,
    kYScale,
    kYZero,
    kBias,
    kResidual
  };

  std::span<const Port> ports;  // for their names
  DataType x_type, filter_type, y_type, bias_type;
  int64_t columns, depth;
  int64_t scale_step, zero_step;  // of the filter's: 0 or 1
  Coefficients bounds;
  bool has_float_offsets;

  int64_t words() const { return Terms::kHeadWords + Terms::kArrays * Terms::pitch_for(columns); }
};

// A convolution over three axes, of which a matrix product is a case. x and y have their channels
// adjacent, and y's pixels lie at one stride. The inputs are x, the filter, the Terms and a
// residual with y's strides. Strides count bytes.
struct Layer {
  DataType x_type, filter_type, y_type;
  int64_t samples, groups;
  int64_t inputs, outputs;  // channels of one group
  std::array<conv2d::Axis, 3> axes;
  int64_t x_sample, x_group;
  std::array<int64_t, 3> x_strides;
  int64_t y_pixel, y_group;
  int64_t filter_group, filter_output, filter_input, filter_tap;
  bool shares_terms = false;  // among the groups
  bool is_centred = false;    // the filter's zero points are known to be 0 as i8
  bool packed_filter = false;
  Activation activation;  // of an f32 result

  int64_t taps() const { return axes[0].taps * axes[1].taps * axes[2].taps; }
  int64_t pixels() const { return samples * axes[0].output * axes[1].output * axes[2].output; }
  double operations() const {
    return 2.0 * static_cast<double>(pixels()) * static_cast<double>(groups * outputs) *
           static_cast<double>(inputs * taps());
  }

  // XORed with this, a byte of the filter is an i8.
  uint8_t filter_flip() const { return static_cast<uint8_t>(128 + lowest_of(filter_type)); }
};

// A Layer of one input and one output in each group, over its last two axes. In the filter's place
// it takes f32 values less their zero points, [vector of channels][tap][lane].
struct Depthwise {
  Layer layer;

  static bool takes(const Layer& layer);
  static bool is_quicker_by_dots(const Layer& layer, const cpu::Machine& machine);  // as a Layer
  static int64_t lanes(const cpu::Machine& machine);
};

std::unique_ptr<Plan> plan_on_cpu(const Conversion& problem, const cpu::Machine& machine);
std::unique_ptr<Plan> plan_on_cpu(const Translation& problem, const cpu::Machine& machine);
std::unique_ptr<Plan> plan_on_cpu(const ScaleCheck& problem, const cpu::Machine& machine);
std::unique_ptr<Plan> plan_on_cpu(const RangeFit& problem, const cpu::Machine& machine);
std::unique_ptr<Plan> plan_on_cpu(const Arithmetic& problem, const cpu::Machine& machine);
std::unique_ptr<Plan> plan_on_cpu(const Average& problem, const cpu::Machine& machine);
std::unique_ptr<Plan> plan_on_cpu(const Scaling& problem, const cpu::Machine& machine);
std::unique_ptr<Plan> plan_on_cpu(const Layer& problem, const cpu::Machine& machine);
std::unique_ptr<Plan> plan_on_cpu(const Depthwise& problem, const cpu::Machine& machine);

}  // namespace tilework::quantised
