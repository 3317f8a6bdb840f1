// The loop of an elementwise kernel, written once: whole steps, then the tail through the same
// body.
#pragma once

#include <algorithm>

#include "cpu/map_kernel.h"
#include "cpu/simd/simd.h"

namespace tilework::TILEWORK_ISA {

// One step's place in each operand.
struct Step {
  std::array<std::byte*, 4> data;
  unsigned streamed;  // a bit for each output

  template <class V>
  TILEWORK_INLINE V read(size_t operand, int64_t index = 0) const {
    return load<V>(data[operand] + index * sizeof(V));
  }

  TILEWORK_INLINE void write(size_t output, auto vector, int64_t index = 0) const {
    std::byte* const to = data[output] + index * kVectorBytes;
    (streamed >> output & 1) != 0 ? stream(to, as<Bytes>(vector)) : store(to, vector);
  }
};

// Calls body(step) for every Count elements. Widths are those of the operands, the first Outputs of
// which are written in whole vectors. Past the span's end, inputs read as zero.
template <int64_t Count, size_t Outputs, int64_t... Widths, class Body>
TILEWORK_INLINE void sweep(const cpu::Span& span, const Body& body) {
  constexpr size_t kOperands = sizeof...(Widths);
  constexpr std::array kWidths{Widths...};
  constexpr int64_t kLargest = Count * std::max({Widths...});
  constexpr int64_t kAhead = 1024;
  Step step{span.data, 0};
  for (size_t i = 0; span.stream && i < Outputs; ++i) {
    if (reinterpret_cast<uintptr_t>(step.data[i]) % 64 == 0) step.streamed |= 1U << i;
  }
  int64_t left = span.count;
  for (; left >= Count; left -= Count) {
    body(step);
    TILEWORK_UNROLL
    for (size_t i = 0; i < kOperands; ++i) {
      for (int64_t line = 0; i >= Outputs && line < Count * kWidths[i]; line += 64) {
        __builtin_prefetch(step.data[i] + kAhead + line);
      }
      step.data[i] += Count * kWidths[i];
    }
  }
  if (left <= 0) return;

  alignas(kVectorBytes) std::byte tails[kOperands][kLargest] = {};
  Step tail{};
  for (size_t i = 0; i < kOperands; ++i) {
    tail.data[i] = tails[i];
    if (i >= Outputs) copy_short<kLargest / 2>(tails[i], step.data[i], left * kWidths[i]);
  }
  body(tail);
  for (size_t i = 0; i < Outputs; ++i)
    copy_short<kLargest / 2>(step.data[i], tails[i], left * kWidths[i]);
}

}  // namespace tilework::TILEWORK_ISA
