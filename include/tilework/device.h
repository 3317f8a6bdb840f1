/* Devices and their memory, for callers that do not link CUDA themselves. Memory from cudaMalloc
 * or from a framework serves every operator just as well. */
#ifndef TILEWORK_DEVICE_H
#define TILEWORK_DEVICE_H

#include "core.h"

#ifdef __cplusplus
extern "C" {
#endif

/* Zero where the library has no such back end, or the machine no driver. */
INFINIOP_API int infiniopGetDeviceCount(infiniopDevice_t device);

/* Gives a device's name, valid until this thread's next such call, or the status with which a
 * handle would be refused. Unlike a handle, it creates no CUDA context. */
INFINIOP_API infiniopStatus_t infiniopQueryDevice(infiniopDevice_t device, int device_id,
                                                  const char** name);

/* Valid as long as the handle. */
INFINIOP_API infiniopStatus_t infiniopGetDeviceName(infiniopHandle_t handle, const char** name);

/* Memory of the handle's device, aligned to 64 bytes. Freeing waits for the work that may use it.
 */
INFINIOP_API infiniopStatus_t infiniopAllocate(infiniopHandle_t handle, void** data,
                                               uint64_t bytes);
INFINIOP_API infiniopStatus_t infiniopFree(infiniopHandle_t handle, void* data);

/* Both copy in the stream's order, and are done with the host's memory when they return. A stream
 * that is being captured takes only copies to the device, of at most 2048 bytes. */
INFINIOP_API infiniopStatus_t infiniopCopyToDevice(infiniopHandle_t handle, void* to,
                                                   const void* from, uint64_t bytes, void* stream);
INFINIOP_API infiniopStatus_t infiniopCopyFromDevice(infiniopHandle_t handle, void* to,
                                                     const void* from, uint64_t bytes,
                                                     void* stream);

/* Sets `capturing` to 1 while work on the stream goes into a CUDA graph, else to 0. */
INFINIOP_API infiniopStatus_t infiniopIsStreamCapturing(infiniopHandle_t handle, void* stream,
                                                        int* capturing);

#ifdef __cplusplus
}
#endif

#endif
