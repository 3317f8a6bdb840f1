// Whether tensors whose address ranges meet also have an element in common.
#pragma once

#include "core/tensor.h"

namespace tilework {

// For tensors of one type, neither empty, where b's element zero lies `distance` bytes after a's.
// False proves that they share none. True is exact too, unless the search gave up after a million
// steps, which slices of one array never need.
bool may_share_elements(const Tensor& a, const Tensor& b, int64_t distance);

}  // namespace tilework
