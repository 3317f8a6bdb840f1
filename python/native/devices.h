// Where a call runs, and how arrays get there and back.
//
// A call runs beside one of its arrays, `like`: on its device and its framework's current stream,
// with memory from that framework's allocator.
#pragma once

#include "array.h"

namespace native {

infiniopHandle_t handle_of(int device);

// A call runs beside the first of its arrays for which this is highest.
inline int weight_of(const Array* array) {
  if (array == nullptr || array->framework == Framework::kNone) return 0;
  return array->device == kCpu ? 1 : 2;
}

// Refuses an array that is not on like's device and stream.
void require_beside(const Array& array, const Array& like, const char* op);

// The same for an input, but that lists and scalars are moved to a GPU.
void admit(Array& array, const Array& like, const char* op);

// Both keep the strides, and leave `given` as it is.
void upload(Array& array, const Array& like);
Array download(const Array& array);

// Replaces an array on the CPU by a copy at an address that is a multiple of its element size, as
// the library requires. It keeps the strides, and leaves `given` as it is.
void realign(Array& array);

// Of a dense array, for the framework of `like`.
Array copy_to_host(const Array& array, const Array& like);

// In the library's own memory, complete for every stream.
Array copy_to_gpu(Array array, int device);

// Stands for a caller that has no array on the GPU.
Array own_place(int device);

// Ends a call on a GPU. It waits if `checks`, or if the framework cannot be told of a stream, but
// never during a capture.
void settle(const Array& like, bool checks);

void bind_devices(nb::module_& module);

}  // namespace native
