// BoundingBoxEncode's vector kernels.
#pragma once

#include "core/data_type.h"
#include "cpu/map_kernel.h"

namespace tilework::bounding_box_encode {

struct Normalisation {
  std::array<float, 4> means, inverse_stds;
};

TILEWORK_DECLARE_PER_ISA(cpu::MapKernel kernel(DataType type);)

}  // namespace tilework::bounding_box_encode
