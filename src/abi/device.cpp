// Devices and their memory.
#include "tilework/device.h"

#include <cstdlib>

#include "abi/boundary.h"
#include "abi/handle.h"
#include "core/workspace.h"

using namespace tilework;
using abi::Handle, abi::non_null;

namespace {

int64_t read_size(uint64_t bytes) {
  require(bytes <= kSizeLimit, Status::kBadParam, "bytes is ", bytes, "; expected at most 2^56");
  return static_cast<int64_t>(bytes);
}

// An empty copy may have null pointers.
bool has_bytes_to_copy(const void* to, const void* from, uint64_t bytes) {
  if (bytes == 0) return false;
  require(to != nullptr && from != nullptr, Status::kBadParam, to != nullptr ? "from" : "to",
          " is null");
  return true;
}

}  // namespace

int infiniopGetDeviceCount(infiniopDevice_t device) {
  const int kind = abi::read_device(device);
  if (kind == INFINIOP_DEVICE_CPU) return 1;
  return kind == INFINIOP_DEVICE_NVIDIA_GPU && cuda::count_gpus != nullptr ? cuda::count_gpus() : 0;
}

infiniopStatus_t infiniopGetDeviceName(infiniopHandle_t handle, const char** name) {
  return abi::guard("GetDeviceName", [&] {
    const auto& gpu = Handle::of(handle).gpu;
    non_null(name, "name") = gpu ? gpu->name.c_str() : "CPU";
  });
}

infiniopStatus_t infiniopAllocate(infiniopHandle_t handle, void** data, uint64_t bytes) {
  return abi::guard("Allocate", [&] {
    void*& result = abi::receiver(data, "data");
    const auto& gpu = Handle::of(handle).gpu;
    const int64_t size = read_size(bytes);
    result = gpu ? gpu->allocate(size) : operator new(size, std::align_val_t{kCacheLine});
  });
}

infiniopStatus_t infiniopFree(infiniopHandle_t handle, void* data) {
  return abi::guard("Free", [&] {
    if (const auto& gpu = Handle::of(handle).gpu) return gpu->free(data);
    operator delete(data, std::align_val_t{kCacheLine});
  });
}

infiniopStatus_t infiniopCopyToDevice(infiniopHandle_t handle, void* to, const void* from,
                                      uint64_t bytes, void* stream) {
  return abi::guard("CopyToDevice", [&] {
    const Target& target = Handle::of(handle);
    if (!has_bytes_to_copy(to, from, bytes)) return;
    require(target.reaches(to), Status::kBadParam, "to", kOutOfReach);
    if (target.gpu) return target.gpu->upload(to, from, read_size(bytes), stream);
    std::memcpy(to, from, read_size(bytes));
  });
}

infiniopStatus_t infiniopCopyFromDevice(infiniopHandle_t handle, void* to, const void* from,
                                        uint64_t bytes, void* stream) {
  return abi::guard("CopyFromDevice", [&] {
    const Target& target = Handle::of(handle);
    if (!has_bytes_to_copy(to, from, bytes)) return;
    target.read(to, from, read_size(bytes), stream);
  });
}

infiniopStatus_t infiniopIsStreamCapturing(infiniopHandle_t handle, void* stream, int* capturing) {
  return abi::guard("IsStreamCapturing", [&] {
    const auto& gpu = Handle::of(handle).gpu;
    non_null(capturing, "capturing") = gpu && gpu->is_capturing(stream) ? 1 : 0;
  });
}
