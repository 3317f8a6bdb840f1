// A batch of products of matrices with any strides.
#pragma once

#include "core/fold.h"
#include "core/matrix_product.h"
#include "cuda/gpu.h"

namespace tilework::cuda::gemm {

// The batch's operands are y, a, b and the residual. The plan's inputs are a, b, the bias and the
// residual. With packed_b, b's offsets in the batch count its distinct matrices, which are
// `b_matrices`, and `form` opens the name of the packed form.
std::unique_ptr<Plan> plan_matrices(const MatrixProduct& product, const Loop& batch,
                                    const Loop& b_matrices, std::string_view form, const Gpu& gpu);

}  // namespace tilework::cuda::gemm
