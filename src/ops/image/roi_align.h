// RoIAlign, as torchvision has it, for its descriptor.
#pragma once

#include "core/prototype.h"

namespace tilework::resample {

extern const Prototype kRoIAlign;

}  // namespace tilework::resample
