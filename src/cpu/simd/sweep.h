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

// Calls body(step) for every whole Count elements. Widths are those of the operands, the first
// Outputs of which are written in whole vectors. Gives the elements that are left over.
template <int64_t Count, size_t Outputs, int64_t... Widths, class Body>
TILEWORK_INLINE cpu::Span sweep_whole_steps(const cpu::Span& span, const Body& body) {
  constexpr int64_t kWidths[]{Widths...};
  constexpr int64_t kAhead = 1024;
  // Pointer by pointer: the caller has just stored them so, and a wider load would wait for that.
  Step step{};
  TILEWORK_UNROLL
  for (size_t i = 0; i < sizeof...(Widths); ++i) step.data[i] = span.data[i];
  TILEWORK_UNROLL
  for (size_t i = 0; i != Outputs; ++i) {
    const bool is_aligned = reinterpret_cast<uintptr_t>(step.data[i]) % 64 == 0;
    step.streamed |= (span.stream && is_aligned ? 1U : 0U) << i;
  }
  int64_t left = span.count;
  for (; left >= Count; left -= Count) {
    body(step);
    TILEWORK_UNROLL
    for (size_t i = 0; i < sizeof...(Widths); ++i) {
      for (int64_t line = 0; i >= Outputs && line < Count * kWidths[i]; line += 64) {
        __builtin_prefetch(step.data[i] + kAhead + line);
      }
      step.data[i] += Count * kWidths[i];
    }
  }
  return {{step.data[0], step.data[1], step.data[2], step.data[3]}, left, false};
}

// Calls body(step) on a copy of fewer than Count elements, whose inputs are filled up with zeros.
template <int64_t Count, size_t Outputs, int64_t... Widths, class Body>
TILEWORK_INLINE void sweep_tail(const cpu::Span& span, const Body& body) {
  constexpr size_t kOperands = sizeof...(Widths);
  constexpr int64_t kWidths[]{Widths...};
  constexpr int64_t kLargest = Count * std::max({Widths...});
  Bytes tails[kOperands][(kLargest + kVectorBytes - 1) / kVectorBytes];
  Step tail{};
  TILEWORK_UNROLL
  for (size_t i = 0; i < kOperands; ++i) {
    tail.data[i] = reinterpret_cast<std::byte*>(tails[i]);
    // In whole vectors, since a load that spans several fresh stores has to wait for them all.
    for (int64_t at = 0; i >= Outputs && at < Count * kWidths[i]; at += kVectorBytes) {
      const int64_t bytes = std::min<int64_t>(span.count * kWidths[i] - at, kVectorBytes);
      store(tail.data[i] + at, bytes > 0 ? load_bytes<Bytes>(span.data[i] + at, bytes) : Bytes{});
    }
  }
  body(tail);
  for (size_t i = 0; i < Outputs; ++i)
    copy_short<kLargest / 2>(span.data[i], tails[i], span.count * kWidths[i]);
}

// Calls body(step) for every Count elements. Past the span's end, inputs read as zero.
template <int64_t Count, size_t Outputs, int64_t... Widths, class Body>
TILEWORK_INLINE void sweep(const cpu::Span& span, const Body& body) {
  const cpu::Span tail = sweep_whole_steps<Count, Outputs, Widths...>(span, body);
  if (tail.count > 0) sweep_tail<Count, Outputs, Widths...>(tail, body);
}

// Runs a kernel that takes only whole steps on the last elements of its span. Hundreds of kernels
// share a few copies of this, where sweep() would compile each one's body and tail again.
template <int64_t Count, size_t Outputs, int64_t... Widths>
[[gnu::noinline]] void run_on_tail(const cpu::Span& span, const void* parameters,
                                   cpu::MapKernel kernel) {
  const int64_t done = span.count & -Count;
  cpu::Span tail{.count = span.count - done};
  size_t i = 0;
  ((tail.data[i] = span.data[i] + done * Widths, keep(tail.data[i]), ++i), ...);
  sweep_tail<Count, Outputs, Widths...>(tail, [=](const Step& step) {
    kernel({{step.data[0], step.data[1], step.data[2], step.data[3]}, Count, false}, parameters);
  });
}

}  // namespace tilework::TILEWORK_ISA
