#include "ops/conv/cpu/unpack.h"

#include "cpu/copy.h"

namespace tilework::conv2d {

void unpack_weights(const Layer& layer, const PackedWeights& from, int64_t output, Range inputs,
                    std::byte* filter) {
  const cpu::CopyKernel copy = cpu::copy_kernel(layer.machine.isa, layer.bytes());
  const Strides& strides = layer.filter;
  const int64_t step = from.depth_step, columns = layer.columns.taps;
  for (int64_t row = 0; row < layer.rows.taps; ++row) {
    for (int64_t i = 0; i < step; ++i) {
      copy({filter + strides.offset(output, inputs.begin + i, row, 0), step * strides.channel,
            strides.column},
           {from.data + row * columns * from.tap_step + i * layer.bytes(), from.word_step,
            from.tap_step},
           inputs.size() / step, columns);
    }
  }
}

}  // namespace tilework::conv2d
