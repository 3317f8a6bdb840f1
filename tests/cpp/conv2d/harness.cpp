#include "conv2d/harness.h"

#include <cmath>

namespace tests {
Shape Convolution::output_shape() const {
  Shape shape{x.shape()[0], filter.shape()[0], 0, 0};
  for (size_t i = 0; i < 2; ++i) {
    const int64_t padded = x.shape()[2 + i] + options.pads[2 * i] + options.pads[2 * i + 1];
    shape[2 + i] =
        (padded - options.dilations[i] * (filter.shape()[2 + i] - 1) - 1) / options.strides[i] + 1;
  }
  return shape;
}

infiniopStatus_t Convolution::create(infiniopHandle_t handle, infiniopConv2DDescriptor_t* desc,
                                     const Array& y) const {
  return infiniopCreateConv2DDescriptor(handle, desc, y.descriptor(), x.descriptor(),
                                        filter.descriptor(), descriptor_of(bias),
                                        descriptor_of(residual), &options);
}

std::string Convolution::run(infiniopHandle_t handle, const Array& y) const {
  const Prepared prepared(handle, *this, y);
  const auto packed = options.packed_filter != 0 ? prepared.pack(filter) : nullptr;
  EXPECT_TRUE(succeeds(prepared.run(*this, y, packed.get())));
  return plan_of(prepared.desc());
}

Convolution::Reference Convolution::reference() const {
  const Values input = x.values(), weights = filter.values();
  const Values biases = bias ? bias->values() : Values(),
               residuals = residual ? residual->values() : Values();
  const Shape out = output_shape();
  const int64_t height = x.shape()[2], width = x.shape()[3];
  const int64_t inputs = filter.shape()[1], rows = filter.shape()[2], columns = filter.shape()[3];
  Reference result;
  for (int64_t i = 0; i < out[0] * out[1] * out[2] * out[3]; ++i) {
    const int64_t w = i % out[3], h = i / out[3] % out[2];
    const int64_t channel = i / out[3] / out[2] % out[1], n = i / out[3] / out[2] / out[1];
    const int64_t first = n * x.shape()[1] + channel / (out[1] / options.groups) * inputs;
    double sum = 0, scale = 0;
    const auto add = [&](double term) {
      sum += term;
      scale += std::abs(term);
    };
    for (int64_t tap = 0; tap < rows * columns; ++tap) {
      const int64_t row =
          h * options.strides[0] + tap / columns * options.dilations[0] - options.pads[0];
      const int64_t column =
          w * options.strides[1] + tap % columns * options.dilations[1] - options.pads[2];
      if (row < 0 || row >= height || column < 0 || column >= width) continue;
      for (int64_t c = 0; c < inputs; ++c) {
        add(input[((first + c) * height + row) * width + column] *
            weights[(channel * inputs + c) * rows * columns + tap]);
      }
    }
    if (bias) add(biases[channel]);
    if (residual) add(residuals[i]);
    result.golden.push_back(activate_as(options, sum));
    result.scale.push_back(std::isfinite(scale) ? scale : 0);
  }
  return result;
}

Prepared::Prepared(infiniopHandle_t handle, const Convolution& problem, const Array& y) {
  infiniopConv2DDescriptor_t made = nullptr;
  EXPECT_TRUE(succeeds(problem.create(handle, &made, y)));
  desc_.reset(made, infiniopDestroyConv2DDescriptor);
  uint64_t size = 0;
  EXPECT_TRUE(succeeds(infiniopGetConv2DWorkspaceSize(made, &size)));
  workspace = Buffer(size);
}

std::shared_ptr<infiniopConv2DPackedFilter> Prepared::pack(const Array& filter) const {
  infiniopConv2DPackedFilter_t packed = nullptr;
  EXPECT_TRUE(succeeds(infiniopCreateConv2DPackedFilter(desc(), &packed, filter.data(), nullptr)));
  return {packed, infiniopDestroyConv2DPackedFilter};
}

infiniopStatus_t Prepared::run(const Convolution& problem, const Array& y,
                               infiniopConv2DPackedFilter_t packed, void* stream) const {
  if (packed != nullptr) {
    return infiniopConv2DPacked(desc(), workspace.data(), workspace.size(), y.data(),
                                problem.x.data(), packed, data_of(problem.bias),
                                data_of(problem.residual), stream);
  }
  return infiniopConv2D(desc(), workspace.data(), workspace.size(), y.data(), problem.x.data(),
                        problem.filter.data(), data_of(problem.bias), data_of(problem.residual),
                        stream);
}

Convolution plain_convolution(DT type, const Shape& x, const Shape& filter, int64_t pad,
                              bool channels_last) {
  Convolution problem{Array(type, x, channels_last ? channels_last_strides(x) : Shape()),
                      Array(type, filter), Array(type, {filter[0]})};
  std::ranges::fill(problem.options.pads, pad);
  if (filter[1] > 0) problem.options.groups = x[1] / filter[1];
  Random random(1);
  for (Array* array : {&problem.x, &problem.filter, &*problem.bias}) {
    array->fill([&] { return random.bell(); });
  }
  return problem;
}

Array output_for(const Convolution& problem, bool channels_last) {
  const Shape shape = problem.output_shape();
  return {problem.x.type(), shape, channels_last ? channels_last_strides(shape) : Shape()};
}

}  // namespace tests
