// The vector kernel that finds the first element of each slice, for the three float types.
#pragma once

#include "cpu/dispatch.h"
#include "ops/order/plan.h"

namespace tilework::order {

// Adjacent rows or columns, of under 2^31 elements each.
struct Block {
  const std::byte* x;
  int64_t* indices;
  int64_t count, length, inner;
  Order order;
};

using FirstKernel = void (*)(const Block&);

TILEWORK_DECLARE_PER_ISA(FirstKernel first_kernel(DataType type);)

}  // namespace tilework::order
