#include "devices.h"

#include <map>

#include "invoke.h"

namespace native {
namespace {

infiniopDevice_t kind_of(int device) {
  return device == kCpu ? INFINIOP_DEVICE_CPU : INFINIOP_DEVICE_NVIDIA_GPU;
}

std::string name_of(int device) {
  return device == kCpu ? "the CPU" : "cuda:" + std::to_string(device);
}

// The bad value may be that of an earlier call, which was not checked.
void synchronize(const Array& like) {
  infiniopHandle_t handle = handle_of(like.device);
  check(unlocked([&] { return infiniopSynchronize(handle, like.stream); }));
}

// A copy of the bytes that the array spans. copy(to, from, bytes) fills it.
template <class Copy>
void relocate(Array& array, const Array& like, const Copy& copy) {
  const auto [begin, end] = array.elements() > 0 ? array.extent() : std::pair<int64_t, int64_t>();
  const Array bytes = allocate_bytes(end - begin, like);
  check(unlocked(
      [&] { return copy(bytes.data, static_cast<char*>(array.data) + begin, end - begin); }));
  array.owner = bytes.given;
  array.data = static_cast<char*>(bytes.data) - begin;
  array.device = like.device;
  array.stream = like.stream;
  array.copied = true;
}

}  // namespace

infiniopHandle_t handle_of(int device) {
  static std::map<int, infiniopHandle_t> handles;
  infiniopHandle_t& handle = handles[device];
  if (handle == nullptr) check(infiniopCreateHandle(&handle, kind_of(device), std::max(device, 0)));
  return handle;
}

void require_beside(const Array& array, const Array& like, const char* op) {
  const Argument argument{op, array.name};
  if (array.device != like.device) {
    argument.refuse(PyExc_ValueError,
                    "is on " + name_of(array.device) + "; expected it on " + name_of(like.device));
  }
  if (array.stream != like.stream && array.framework != Framework::kOwn) {
    argument.refuse(PyExc_ValueError,
                    std::string("is of a framework whose current stream is not that of ") +
                        like.name + "; expected one stream");
  }
}

void admit(Array& array, const Array& like, const char* op) {
  const bool moves = array.device == kCpu && like.device != kCpu &&
                     (array.framework == Framework::kNone || array.rank == 0);
  moves ? upload(array, like) : require_beside(array, like, op);
}

void upload(Array& array, const Array& like) {
  relocate(array, like,
           [handle = handle_of(like.device), &like](void* to, const void* from, int64_t bytes) {
             return infiniopCopyToDevice(handle, to, from, bytes, like.stream);
           });
}

Array download(const Array& array) {
  Array copy = array;
  relocate(copy, Array(),
           [handle = handle_of(array.device), &array](void* to, const void* from, int64_t bytes) {
             return infiniopCopyFromDevice(handle, to, from, bytes, array.stream);
           });
  return copy;
}

void realign(Array& array) {
  // These may be all of a model's weights on each call, so the threads share the copy.
  read_thread_count();
  choose_threads(array);
  relocate(array, Array(), [handle = handle_of(kCpu)](void* to, const void* from, int64_t bytes) {
    auto size = static_cast<uint64_t>(bytes);
    int64_t stride = 1;
    infiniopTensorDescriptor row{INFINIOP_U8, 1, &size, &stride};
    infiniopRearrangeDescriptor_t desc = nullptr;
    infiniopStatus_t status = infiniopCreateRearrangeDescriptor(handle, &desc, &row, &row);
    if (status != INFINIOP_STATUS_SUCCESS) return status;
    status = infiniopRearrange(desc, to, from, nullptr);
    infiniopDestroyRearrangeDescriptor(desc);
    return status;
  });
}

Array copy_to_host(const Array& array, const Array& like) {
  Array copy = allocate(array, like);
  infiniopHandle_t handle = handle_of(array.device);
  check(unlocked([&] {
    return infiniopCopyFromDevice(handle, copy.data, array.data, array.elements() * array.type.size,
                                  array.stream);
  }));
  return copy;
}

Array own_place(int device) {
  Array place;
  place.framework = Framework::kOwn;
  place.device = device;
  // cudaStreamPerThread, which no framework captures.
  place.stream = reinterpret_cast<void*>(2);  // NOLINT(performance-no-int-to-ptr)
  return place;
}

Array copy_to_gpu(Array array, int device) {
  const Array place = own_place(device);
  upload(array, place);
  synchronize(place);
  array.framework = Framework::kOwn;
  return array;
}

void settle(const Array& like, bool checks) {
  const bool orders_itself =
      like.framework == Framework::kTorch || like.framework == Framework::kCuPy;
  if (like.device == kCpu || (orders_itself && !checks)) return;
  int capturing = 0;
  check(infiniopIsStreamCapturing(handle_of(like.device), like.stream, &capturing));
  if (capturing == 0) synchronize(like);
}

void bind_devices(nb::module_& module) {
  bind_gpu_arrays(module);
  module.def("gpu_count", [] { return infiniopGetDeviceCount(INFINIOP_DEVICE_NVIDIA_GPU); });
  module.def("device_name", [](int device) {
    const char* name = nullptr;
    check(infiniopQueryDevice(kind_of(device), std::max(device, 0), &name));
    return name;
  });
  module.def("open_device", [](int device) { handle_of(device); });
  module.def(
      "synchronize",
      [](nb::handle array) {
        synchronize(
            read_array(is_torch(array) ? array.attr("detach")() : array, {"Synchronize", "array"}));
      },
      nb::arg().none());
  module.def("copy_to_gpu", [](nb::handle array, int device) {
    return view_of_own(copy_to_gpu(read_array(array, {"CopyToDevice", "array"}), device));
  });
}

}  // namespace native
