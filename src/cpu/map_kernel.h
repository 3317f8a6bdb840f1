// The contract of an elementwise kernel.
#pragma once

#include <array>
#include <cstddef>

#include "cpu/dispatch.h"

namespace tilework::cpu {

// `count` adjacent elements of each operand, outputs first. An output may be exactly an input.
struct Span {
  std::array<std::byte*, 4> data;
  int64_t count;
  bool stream;  // the outputs will not be read while they could still be in cache
};

using MapKernel = void (*)(const Span& span, const void* parameters);

}  // namespace tilework::cpu
