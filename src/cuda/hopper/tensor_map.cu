#include "cuda/hopper/tensor_map.cuh"

#include "cuda/driver.cuh"
#include "cuda/hopper/matrix.h"
#include "cuda/launch.cuh"

namespace tilework::cuda {
namespace {

constexpr cuuint32_t kRowUnits = kRowBytes / 2;

void check_map(CUresult result) {
  require(result == CUDA_SUCCESS, Status::kExecutionFailed,
          "CUDA could not describe a tensor to TMA: error ", static_cast<int>(result));
}

}  // namespace

CUtensorMap map_boxes(const void* data, const MappedShape<3>& shape, int rows, int device) {
  const std::array<cuuint32_t, 3> box{kRowUnits, 1, static_cast<cuuint32_t>(rows)}, steps{1, 1, 1};
  const OnDevice scope(device);
  CUtensorMap map;
  check_map(TILEWORK_DRIVER(cuTensorMapEncodeTiled)(
      &map, CU_TENSOR_MAP_DATA_TYPE_UINT16, 3, const_cast<void*>(data), shape.sizes.data(),
      shape.strides.data(), box.data(), steps.data(), CU_TENSOR_MAP_INTERLEAVE_NONE,
      CU_TENSOR_MAP_SWIZZLE_128B, CU_TENSOR_MAP_L2_PROMOTION_L2_128B,
      CU_TENSOR_MAP_FLOAT_OOB_FILL_NONE));
  return map;
}

CUtensorMap map_pixels(const void* data, const MappedShape<4>& shape, const PixelOrder& order,
                       int pixels, int device) {
  const std::array<cuuint32_t, 4> steps{1, static_cast<cuuint32_t>(order.steps[0]),
                                        static_cast<cuuint32_t>(order.steps[1]), 1};
  const OnDevice scope(device);
  CUtensorMap map;
  check_map(TILEWORK_DRIVER(cuTensorMapEncodeIm2col)(
      &map, CU_TENSOR_MAP_DATA_TYPE_UINT16, 4, const_cast<void*>(data), shape.sizes.data(),
      shape.strides.data(), order.first.data(), order.beyond.data(), kRowUnits, pixels,
      steps.data(), CU_TENSOR_MAP_INTERLEAVE_NONE, CU_TENSOR_MAP_SWIZZLE_128B,
      CU_TENSOR_MAP_L2_PROMOTION_L2_128B, CU_TENSOR_MAP_FLOAT_OOB_FILL_NONE));
  return map;
}

}  // namespace tilework::cuda
