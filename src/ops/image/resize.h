// Resize, to the nearest pixel, and Interpolate, which blends several. Both go one axis at a time.
#pragma once

#include "lower/operator.h"

namespace tilework::resample {

enum ResizeInput : uint8_t { kImage, kScales, kSizes, kRegion };

Inferred infer_resize(const Arguments& in);
void lower_resize(const Arguments& in, Lowering& out);

Inferred infer_interpolate(const Arguments& in);
void lower_interpolate(const Arguments& in, Lowering& out);

}  // namespace tilework::resample
