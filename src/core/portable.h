// What code that both compilers read says only to CUDA's.
#pragma once

#ifdef __CUDACC__
#define TILEWORK_HOST_DEVICE __host__ __device__
#else
#define TILEWORK_HOST_DEVICE
#endif

// On arithmetic that the kernels of both devices inline.
#ifdef __CUDACC__
#define TILEWORK_MATH __device__ inline
#else
#define TILEWORK_MATH inline
#endif

#ifdef __CUDA_ARCH__
#define TILEWORK_UNROLL_ALL _Pragma("unroll")
#define TILEWORK_UNROLL_NONE _Pragma("unroll 1")
#else
#define TILEWORK_UNROLL_ALL
#define TILEWORK_UNROLL_NONE
#endif
