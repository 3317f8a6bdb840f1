// Compares one box with those that have been kept.
#pragma once

#include <array>
#include <cstdint>

#include "cpu/dispatch.h"

namespace tilework::nms {

// The low corner, the high corner and the area.
template <class T>
using Box = std::array<T, 5>;

inline constexpr int64_t kGroup = 16;

// Whether the IoU with any of `kept` is above the threshold. They are padded with boxes of no area
// to whole groups.
TILEWORK_DECLARE_PER_ISA(bool is_suppressed(const Box<float>& box, const Box<float*>& kept,
                                            int64_t count, float threshold);)

}  // namespace tilework::nms
