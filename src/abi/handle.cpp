#include "abi/handle.h"

#include <array>

#include "abi/boundary.h"
#include "os/allocate.h"
#include "tilework/device.h"

using namespace tilework;

static_assert(INFINIOP_MAX_THREADS == cpu::kMaxThreads);

namespace {

thread_local std::string device_name;

// Refuses a kind of device that this build does not serve.
bool is_gpu(int kind) {
  constexpr std::array kNames{"DevCpu",       "DevNvGpu",    "DevCambriconMlu",
                              "DevAscendNpu", "DevMetaxGpu", "DevMthreadsGpu"};
  const bool known = kind >= 0 && kind < std::ssize(kNames);
  const bool gpu = kind == INFINIOP_DEVICE_NVIDIA_GPU;
  require(kind == INFINIOP_DEVICE_CPU || gpu, Status::kBadDevice, "device is ",
          known ? kNames[kind] : text(kind),
          ", for which this library has no back end; expected DevCpu or DevNvGpu");
  require(!gpu || cuda::open_gpu != nullptr, Status::kBadDevice,
          "device is DevNvGpu, but this library was built without CUDA; build it with "
          "TILEWORK_CUDA=ON");
  return gpu;
}

}  // namespace

infiniopStatus_t infiniopCreateHandle(infiniopHandle_t* handle, infiniopDevice_t device,
                                      int device_id) {
  const int kind = abi::read_device(device);
  return abi::guard("Handle", [&] {
    auto& result = abi::receiver(handle, "handle");
    auto gpu = is_gpu(kind) ? cuda::open_gpu(device_id) : nullptr;
    result = new abi::Handle{{static_cast<infiniopDevice_t>(kind)},
                             {cpu::Machine::detect(), std::move(gpu)}};
  });
}

infiniopStatus_t infiniopQueryDevice(infiniopDevice_t device, int device_id, const char** name) {
  const int kind = abi::read_device(device);
  return abi::guard("QueryDevice", [&] {
    auto& result = abi::receiver(name, "name");
    device_name = is_gpu(kind) ? cuda::name_gpu(device_id) : "CPU";
    result = device_name.c_str();
  });
}

infiniopStatus_t infiniopDestroyHandle(infiniopHandle_t handle) {
  delete static_cast<abi::Handle*>(handle);
  return INFINIOP_STATUS_SUCCESS;
}

infiniopStatus_t infiniopSynchronize(infiniopHandle_t handle, void* stream) {
  std::optional<cuda::BadValue> bad;
  const infiniopStatus_t status = abi::guard("Synchronize", [&] {
    if (const auto& gpu = abi::Handle::of(handle).gpu) bad = gpu->take_bad_value(stream);
  });
  return bad ? abi::guard(bad->subject, [&] { throw Error(bad->error); }) : status;
}

infiniopStatus_t infiniopGetInstructionSet(infiniopHandle_t handle, const char** name) {
  return abi::guard("GetInstructionSet", [&] {
    abi::non_null(name, "name") = cpu::name_of(abi::Handle::of(handle).machine.isa);
  });
}

infiniopStatus_t infiniopSetNumThreads(int threads) {
  return abi::guard("SetNumThreads", [&] {
    require(threads >= 0 && threads <= cpu::kMaxThreads, Status::kBadParam, "threads is ", threads,
            "; expected 1 to ", cpu::kMaxThreads, ", or 0 for the default");
    cpu::set_thread_count(threads);
  });
}

int infiniopGetNumThreads() { return cpu::thread_count(); }

void infiniopShareOpenMPThreads(int share) { cpu::share_openmp_threads(share != 0); }

infiniopStatus_t infiniopSetParallelFor(infiniopParallelFor_t parallel_for, void* context) {
  return abi::guard("SetParallelFor", [&] { cpu::set_host_pool({parallel_for, context}); });
}

infiniopStatus_t infiniopSetAllocator(const infiniopAllocator_t* allocator) {
  return abi::guard("SetAllocator", [&] {
    if (allocator == nullptr) return os::set_allocator(std::nullopt);
    os::set_allocator({{&abi::non_null(allocator->allocate, "allocate"),
                        &abi::non_null(allocator->release, "release"), allocator->context}});
  });
}

const char* infiniopGetVersion() { return TILEWORK_VERSION; }
