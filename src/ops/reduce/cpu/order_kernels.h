// The vector kernels, for the three float types.
#pragma once

#include "cpu/dispatch.h"
#include "ops/reduce/order_plan.h"

namespace tilework::order {

// Adjacent rows or columns, of under 2^31 elements each.
struct Block {
  const std::byte* x;
  int64_t* indices;
  int64_t count, length, inner;
  Order order;
};

using FirstKernel = void (*)(const Block&);

// How many of `count` adjacent elements, in whole vectors, are numbers that do not come before
// `bar`.
using SkipKernel = int64_t (*)(const void* x, int64_t count, const void* bar, bool largest);

TILEWORK_DECLARE_PER_ISA(FirstKernel first_kernel(DataType type);
                         SkipKernel skip_kernel(DataType type);)

}  // namespace tilework::order
