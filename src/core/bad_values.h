// The messages for bad values in an input, which are the same on every device.
#pragma once

#include "core/tensor.h"
#include "core/text.h"

namespace tilework {

inline constexpr const char* kZeroWidth = "shape has W = 0; expected a width that is not zero";

inline std::string bad_index(std::string_view name, const Shape& position, int64_t value,
                             int64_t size) {
  return text(name, position.empty() ? "" : text(position), " is ", value, "; expected it in [",
              -size, ", ", size, ")");
}

}  // namespace tilework
