// Stands in for the header of NVIDIA's driver.
#pragma once

// NOLINTBEGIN(performance-enum-size)
using CUcontext = struct CUctx_st*;
enum CUresult { CUDA_SUCCESS, CUDA_ERROR_INVALID_VALUE };

CUresult cuCtxGetCurrent(CUcontext* context);
CUresult cuCtxSetCurrent(CUcontext context);
// NOLINTEND(performance-enum-size)
