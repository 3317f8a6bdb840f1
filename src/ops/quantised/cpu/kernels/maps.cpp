// Conversions, tables, arithmetic and averages. Each takes the f32 steps of the operators that it
// stands for, in their order, divisions included.
#include "cpu/simd/sweep.h"
#include "ops/quantised/cpu/kernels/codec.h"

namespace tilework::quantised::TILEWORK_ISA {
namespace {

[[gnu::flatten]] void quantise(const cpu::Span& span, const void* parameters) {
  const Encoding y = *static_cast<const Encoding*>(parameters);
  const Encoder encode(y);
  // A NaN gives 0, but 0 over 0 the least integer.
  const Floats of_nan = broadcast(y.scale != 0 ? static_cast<float>(y.flip - y.zero) : -INFINITY);
  sweep<kVectorBytes, 1, 1, 4>(span, [=](const Step& step) {
    step.write(0, encode.four([&](int64_t i) {
      const Floats v = step.read<Floats>(1, i) / y.scale;
      return v == v ? v : of_nan;  // NOLINT(misc-redundant-expression)
    }));
  });
}

[[gnu::flatten]] void dequantise(const cpu::Span& span, const void* parameters) {
  const Encoding x = *static_cast<const Encoding*>(parameters);
  const Decoder decode(x);
  sweep<kLanes, 1, 4, 1>(
      span, [=](const Step& step) { step.write(0, decode(read_bytes(step.data[1])) * x.scale); });
}

[[gnu::flatten]] void translate(const cpu::Span& span, const void* parameters) {
  std::array<uint8_t, 256> table;  // which no store can change, and so may stay in registers
  std::memcpy(table.data(), parameters, table.size());
  std::byte *to = span.data[0], *from = span.data[1];
  int64_t left = span.count;
  for (; left >= kVectorBytes; left -= kVectorBytes, to += kVectorBytes, from += kVectorBytes)
    store(to, look_up(table.data(), load<Bytes>(from)));
  if (left > 0) store_bytes(to, look_up(table.data(), load_bytes<Bytes>(from, left)), left);
}

template <bool Multiplies>
[[gnu::flatten]] void combine(const cpu::Span& span, const void* parameters) {
  const ArithmeticParameters p = *static_cast<const ArithmeticParameters*>(parameters);
  const Decoder decode_a(p.a), decode_b(p.b);
  const Encoder encode(p.y, p.bounds);
  sweep<kVectorBytes, 1, 1, 1, 1>(span, [=](const Step& step) {
    step.write(0, encode.four([&](int64_t i) {
      const Floats a = decode_a(read_bytes(step.data[1] + i * kLanes)) * p.a.scale,
                   b = decode_b(read_bytes(step.data[2] + i * kLanes)) * p.b.scale;
      return (Multiplies ? a * b : a + b) / p.y.scale;
    }));
  });
}

}  // namespace

constinit const MapKernels kMapKernels{quantise, dequantise, translate, combine<false>,
                                       combine<true>};

// On their bits, where the negative values come last as unsigned, and the positive ones as signed.
// A NaN lies beyond the infinity of its sign.
[[gnu::flatten]] Extremes find_extremes(const float* x, int64_t count) {
  const auto greater = [](auto a, auto b) { return a > b ? a : b; };
  auto lowest = broadcast<Words>(as<uint32_t>(-0.0f));
  Ints highest{};
  const auto take = [&](Ints bits) {
    lowest = greater(lowest, as<Words>(bits));
    highest = greater(highest, bits);
  };
#pragma GCC unroll 4
  for (; count >= kLanes; count -= kLanes, x += kLanes) take(load<Ints>(x));
  if (count > 0) take(load_bytes<Ints>(x, 4 * count));
  const auto low = as<float>(across_lanes(lowest, greater)[0]),
             high = as<float>(across_lanes(highest, greater)[0]);
  return {std::isnan(high) || std::isnan(low) ? NAN : low, high};
}

[[gnu::flatten]] void average(const AverageWindow& window, const Encoding& x, const Encoding& y) {
  const Encoder encode(y);
  const auto pool = [&](int64_t channel, auto... count) {
    auto sum = broadcast<Ints>(static_cast<int32_t>(-window.rows * window.columns * x.zero));
    for (int64_t row = 0; row < window.rows; ++row) {
      const std::byte* from = window.x + row * window.row_step + channel;
      for (int64_t column = 0; column < window.columns; ++column, from += window.column_step)
        sum += as<Ints>(read_bytes(from, count...)) ^ x.flip;
    }
    const Floats mean = __builtin_convertvector(sum, Floats) / window.divisor * x.scale;
    write_bytes(window.y + channel, encode(mean / y.scale), count...);
  };
  int64_t channel = 0;
  for (; channel + kLanes <= window.channels; channel += kLanes) pool(channel);
  if (channel < window.channels) pool(channel, window.channels - channel);
}

}  // namespace tilework::quantised::TILEWORK_ISA
