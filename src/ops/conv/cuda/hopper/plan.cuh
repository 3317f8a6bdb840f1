// What the wgmma algorithm's plan takes from its other host files.
#pragma once

#include "ops/conv/cuda/algorithm.cuh"
#include "ops/conv/cuda/hopper/product.h"

namespace tilework::conv2d::on_gpu::hopper {

Packing plan_packing(const Tensor& filter, const Geometry& g, const Product& product,
                     const cuda::Gpu& gpu);

}  // namespace tilework::conv2d::on_gpu::hopper
