/* Tilework's C ABI with the bare names of the infiniop interface.
 * Include <tilework.h> instead where they collide with names of your own. */
#ifndef INFINI_OPERATORS_H
#define INFINI_OPERATORS_H

#include "tilework.h"

#define STATUS_SUCCESS INFINIOP_STATUS_SUCCESS
#define STATUS_EXECUTION_FAILED INFINIOP_STATUS_EXECUTION_FAILED
#define STATUS_BAD_PARAM INFINIOP_STATUS_BAD_PARAM
#define STATUS_BAD_TENSOR_DTYPE INFINIOP_STATUS_BAD_TENSOR_DTYPE
#define STATUS_BAD_TENSOR_SHAPE INFINIOP_STATUS_BAD_TENSOR_SHAPE
#define STATUS_BAD_TENSOR_STRIDES INFINIOP_STATUS_BAD_TENSOR_STRIDES
#define STATUS_MEMORY_NOT_ALLOCATED INFINIOP_STATUS_MEMORY_NOT_ALLOCATED
#define STATUS_INSUFFICIENT_WORKSPACE INFINIOP_STATUS_INSUFFICIENT_WORKSPACE
#define STATUS_BAD_DEVICE INFINIOP_STATUS_BAD_DEVICE

typedef infiniopDevice_t Device;
#define DeviceEnum infiniopDevice_t
#define DevCpu INFINIOP_DEVICE_CPU
#define DevNvGpu INFINIOP_DEVICE_NVIDIA_GPU
#define DevCambriconMlu INFINIOP_DEVICE_CAMBRICON_MLU
#define DevAscendNpu INFINIOP_DEVICE_ASCEND_NPU
#define DevMetaxGpu INFINIOP_DEVICE_METAX_GPU
#define DevMthreadsGpu INFINIOP_DEVICE_MTHREADS_GPU

/* Programs write these names with `struct` and without, so each is a macro for a name that is both
 * a tag and a typedef. */
#define DataLayout infiniopDataLayout
#define TensorDescriptor infiniopTensorDescriptor
#define HandleStruct infiniopHandle
#define AddDescriptor infiniopAddDescriptor
#define ReluDescriptor infiniopReluDescriptor
#define ExpandDescriptor infiniopExpandDescriptor
#define RearrangeDescriptor infiniopRearrangeDescriptor
#define SwiGLUDescriptor infiniopSwiGLUDescriptor
#define ConvDescriptor infiniopConvDescriptor
#define MaxPoolDescriptor infiniopMaxPoolDescriptor
#define AvgPoolDescriptor infiniopAvgPoolDescriptor
#define GlobalAvgPoolDescriptor infiniopGlobalAvgPoolDescriptor
#define MatmulDescriptor infiniopMatmulDescriptor
#define GEMMDescriptor infiniopGEMMDescriptor
#define MLPDescriptor infiniopMLPDescriptor
#define RMSNormDescriptor infiniopRMSNormDescriptor
#define RoPEDescriptor infiniopRoPEDescriptor
#define CausalSoftmaxDescriptor infiniopCausalSoftmaxDescriptor
#define AttentionDescriptor infiniopAttentionDescriptor
#define RandomSampleDescriptor infiniopRandomSampleDescriptor

typedef struct DataLayout DataLayout;
typedef struct TensorDescriptor TensorDescriptor;
typedef struct HandleStruct HandleStruct;
typedef infiniopDataLayout_t DT;

/* Defines F16, BF16, F32, F64, I8 to I64 and U8 to U64. */
#define INFINIOP_DEFINE_TYPE(name, ...) \
  __attribute__((unused)) static const DataLayout name = {1, __VA_ARGS__};
INFINIOP_NUMERIC_TYPES(INFINIOP_DEFINE_TYPE)
#undef INFINIOP_DEFINE_TYPE

#endif
