#include "ops/conv/cpu/channel_filters.h"

#include "ops/conv/cpu/unpack.h"

namespace tilework::conv2d {

void ChannelFilters::schedule(std::string_view name, int64_t items, int threads) {
  set_schedule({.name = name,
                .items = items,
                .threads = threads,
                .packed_bytes = saturating_product({channels_, layer_.taps(), layer_.bytes()}),
                .pack_items = 1,
                .pack_first = !layer_.flat_filter() || layer_.filter.column != layer_.bytes() ||
                              layer_.filter.sample != layer_.taps() * layer_.bytes()});
}

void ChannelFilters::pack(const std::byte* filter, int64_t /*item*/, std::byte* packed,
                          std::byte* /*scratch*/) const {
  for (int64_t channel = 0; channel < channels_; ++channel) {
    for (int64_t row = 0; row < layer_.rows.taps; ++row) {
      for (int64_t column = 0; column < layer_.columns.taps; ++column) {
        packed = std::copy_n(filter + layer_.filter.offset(channel, 0, row, column), layer_.bytes(),
                             packed);
      }
    }
  }
}

void ChannelFilters::unpack(const std::byte* packed, int64_t /*item*/, std::byte* filter) const {
  const int64_t bytes = layer_.bytes();
  for (int64_t channel = 0; channel < channels_; ++channel, packed += layer_.taps() * bytes)
    unpack_weights(layer_, {packed, 0, bytes}, channel, {0, 1}, filter);
}

const float* ChannelFilters::fetch_weights(const Operands& operands, Range channels,
                                           float* staged) const {
  const int64_t taps = layer_.taps();
  const std::byte* const stored = (operands.packed != nullptr ? operands.packed : operands.filter) +
                                  channels.begin * taps * layer_.bytes();
  const int64_t count = channels.size() * taps;
  if (!layer_.has_factor) return as_words(*layer_.kernels.f32, stored, layer_.type, count, staged);
  widen(*layer_.kernels.f32, stored, layer_.type, count, staged);
  for (int64_t i = 0; i < channels.size(); ++i) {
    const float factor = operands.factor[channels.begin + i];
    for (int64_t tap = 0; tap < taps; ++tap) staged[i * taps + tap] *= factor;
  }
  return staged;
}

}  // namespace tilework::conv2d
