/* Statuses, element types, handles and tensor descriptors: what every operator shares. */
#ifndef TILEWORK_CORE_H
#define TILEWORK_CORE_H

#include <stdint.h>

#if !defined(_WIN32)
#define INFINIOP_API __attribute__((visibility("default")))
#elif defined(TILEWORK_EXPORTS)
#define INFINIOP_API __declspec(dllexport)
#else
#define INFINIOP_API
#endif

#ifdef __cplusplus
extern "C" {
#endif

#define INFINIOP_MAX_RANK 16
#define INFINIOP_MAX_THREADS 1024

typedef enum {
  INFINIOP_STATUS_SUCCESS = 0,
  INFINIOP_STATUS_EXECUTION_FAILED = 1,
  INFINIOP_STATUS_BAD_PARAM = 2,
  INFINIOP_STATUS_BAD_TENSOR_DTYPE = 3,
  INFINIOP_STATUS_BAD_TENSOR_SHAPE = 4,
  INFINIOP_STATUS_BAD_TENSOR_STRIDES = 5,
  INFINIOP_STATUS_MEMORY_NOT_ALLOCATED = 6,
  INFINIOP_STATUS_INSUFFICIENT_WORKSPACE = 7,
  INFINIOP_STATUS_BAD_DEVICE = 8
} infiniopStatus_t;

typedef enum infiniopDevice_t {
  INFINIOP_DEVICE_CPU = 0,
  INFINIOP_DEVICE_NVIDIA_GPU = 1,
  INFINIOP_DEVICE_CAMBRICON_MLU = 2,
  INFINIOP_DEVICE_ASCEND_NPU = 3,
  INFINIOP_DEVICE_METAX_GPU = 4,
  INFINIOP_DEVICE_MTHREADS_GPU = 5
} infiniopDevice_t;

/* An element type: four bytes, passed by value. `size` counts bytes. */
__extension__ typedef struct infiniopDataLayout {
  unsigned short packed : 8, sign : 1, size : 7, mantissa : 8, exponent : 8;
} infiniopDataLayout_t;

/* X(name, sign, size, mantissa, exponent) for each numeric type. */
#define INFINIOP_NUMERIC_TYPES(X) \
  X(F16, 1, 2, 10, 5)             \
  X(BF16, 1, 2, 7, 8)             \
  X(F32, 1, 4, 23, 8)             \
  X(F64, 1, 8, 52, 11)            \
  X(I8, 1, 1, 7, 0)               \
  X(I16, 1, 2, 15, 0)             \
  X(I32, 1, 4, 31, 0)             \
  X(I64, 1, 8, 63, 0)             \
  X(U8, 0, 1, 8, 0)               \
  X(U16, 0, 2, 16, 0)             \
  X(U32, 0, 4, 32, 0)             \
  X(U64, 0, 8, 64, 0)

/* Defines INFINIOP_F16 to INFINIOP_U64, and INFINIOP_BOOL. */
#define INFINIOP_DEFINE_TYPE(name, ...) \
  __attribute__((unused)) static const infiniopDataLayout_t INFINIOP_##name = {1, __VA_ARGS__};
INFINIOP_NUMERIC_TYPES(INFINIOP_DEFINE_TYPE)
INFINIOP_DEFINE_TYPE(BOOL, 0, 1, 1, 0)
#undef INFINIOP_DEFINE_TYPE

/* Operators copy what they need when they are created, so a tensor descriptor may be
 * overwritten or destroyed straight afterwards. */
typedef struct infiniopTensorDescriptor {
  infiniopDataLayout_t dt;
  uint64_t ndim;
  uint64_t* shape;
  int64_t* strides;
}* infiniopTensorDescriptor_t;

/* A handle and an operator's descriptor begin with their device, which programs may read. */
typedef struct infiniopHandle {
  infiniopDevice_t device;
}* infiniopHandle_t;

#define INFINIOP_DECLARE_DESCRIPTOR(op)     \
  typedef struct infiniop##op##Descriptor { \
    infiniopDevice_t device;                \
  } infiniop##op##Descriptor, *infiniop##op##Descriptor_t

/* Descriptors do not refer to the handle that made them and may outlive it. */
INFINIOP_API infiniopStatus_t infiniopCreateHandle(infiniopHandle_t* handle,
                                                   infiniopDevice_t device, int device_id);
INFINIOP_API infiniopStatus_t infiniopDestroyHandle(infiniopHandle_t handle);

/* Waits for the work queued on `stream`; CPU calls finish before they return. If the handle's
 * kernels found a bad value on that stream, returns STATUS_BAD_PARAM for the first, once. */
INFINIOP_API infiniopStatus_t infiniopSynchronize(infiniopHandle_t handle, void* stream);

/* Strides count elements and may be zero or negative; null strides mean contiguous. */
INFINIOP_API infiniopStatus_t infiniopCreateTensorDescriptor(infiniopTensorDescriptor_t* desc,
                                                             uint64_t ndim, const uint64_t* shape,
                                                             const int64_t* strides,
                                                             infiniopDataLayout_t dt);
INFINIOP_API infiniopStatus_t infiniopDestroyTensorDescriptor(infiniopTensorDescriptor_t desc);

/* The message of the calling thread's latest failed call; valid until its next one. */
INFINIOP_API const char* infiniopGetLastError(void);

/* The end of that message, without the prefix that names the call and the node. */
INFINIOP_API const char* infiniopGetLastErrorCause(void);

/* 1 if that failure was an index out of range among an input's values, else 0. */
INFINIOP_API int infiniopLastErrorIsBadIndex(void);

/* One line on the plan of any operator's descriptor, valid as long as the descriptor. */
INFINIOP_API infiniopStatus_t infiniopDescribePlan(const void* operator_desc, const char** text);

/* The process-wide CPU thread count. 0 goes back to the default: OMP_NUM_THREADS, or else the
 * affinity mask's cores, within the cgroup's CPU quota and the count of any OpenMP runtime that the
 * program has. A descriptor never uses more threads than were set when it was created. */
INFINIOP_API infiniopStatus_t infiniopSetNumThreads(int threads);
INFINIOP_API int infiniopGetNumThreads(void);

/* With 1, the calling thread's later calls run on the program's OpenMP threads, if it has any and
 * while they have cores. That is faster between OpenMP regions of the caller's. 0 undoes it. */
INFINIOP_API void infiniopShareOpenMPThreads(int share);

/* The program's own threads. It calls task(data, i) once for each i below `tasks`, in any order and
 * on any threads, and returns when all have ended. Tasks never wait for each other. */
typedef void (*infiniopParallelFor_t)(void* context, uint64_t tasks,
                                      void (*task)(void* data, uint64_t index), void* data);

/* From now on the library starts no thread, and asks for at most its thread count of tasks at a
 * time, on whichever threads call it. A session may have its own. Null undoes it. */
INFINIOP_API infiniopStatus_t infiniopSetParallelFor(infiniopParallelFor_t parallel_for,
                                                     void* context);

/* The program's own memory. Any thread may call these, and neither may call the library. */
typedef struct infiniopAllocator {
  /* `size` is a positive multiple of `alignment`. Null fails the call that needed the memory. */
  void* (*allocate)(void* context, uint64_t size, uint64_t alignment);
  void (*release)(void* context, void* data, uint64_t size);
  void* context;
} infiniopAllocator_t;

/* From now on, the CPU's weights, packed forms, intermediate tensors and states take their memory
 * from a copy of this; plans and names still use operator new. It is the process's, since sessions
 * share equal weights. A block goes back to the allocator that gave it. Null undoes it. */
INFINIOP_API infiniopStatus_t infiniopSetAllocator(const infiniopAllocator_t* allocator);

/* The instruction set of the handle's kernels, as TILEWORK_MAX_ISA spells it. */
INFINIOP_API infiniopStatus_t infiniopGetInstructionSet(infiniopHandle_t handle, const char** name);

/* "major.minor.patch" */
INFINIOP_API const char* infiniopGetVersion(void);

#ifdef __cplusplus
}

inline bool operator==(infiniopDataLayout_t a, infiniopDataLayout_t b) {
  return a.packed == b.packed && a.sign == b.sign && a.size == b.size && a.mantissa == b.mantissa &&
         a.exponent == b.exponent;
}
inline bool operator!=(infiniopDataLayout_t a, infiniopDataLayout_t b) { return !(a == b); }
#endif

#endif
