#include "abi/handle.h"

#include <array>
#include <cstring>

#include "abi/boundary.h"

using namespace tilework;

static_assert(INFINIOP_MAX_THREADS == cpu::kMaxThreads);

infiniopStatus_t infiniopCreateHandle(infiniopHandle_t* handle, infiniopDevice_t device,
                                      int device_id) {
  // C callers can pass any int, which C++ may not read as the enumeration.
  int kind = 0;
  std::memcpy(&kind, &device, sizeof kind);
  return abi::guard("Handle", [&] {
    auto& result = abi::receiver(handle, "handle");
    constexpr std::array kNames{"DevCpu",       "DevNvGpu",    "DevCambriconMlu",
                                "DevAscendNpu", "DevMetaxGpu", "DevMthreadsGpu"};
    const bool known = kind >= 0 && kind < std::ssize(kNames);
    require(kind == INFINIOP_DEVICE_CPU, Status::kBadDevice, "device is ",
            known ? kNames[kind] : text(kind),
            ", for which this library has no back end; expected DevCpu");
    result = new infiniopHandle{INFINIOP_DEVICE_CPU, device_id, cpu::Machine::detect()};
  });
}

infiniopStatus_t infiniopDestroyHandle(infiniopHandle_t handle) {
  delete handle;
  return INFINIOP_STATUS_SUCCESS;
}

infiniopStatus_t infiniopSynchronize(infiniopHandle_t handle, void* /*stream*/) {
  return abi::guard("Synchronize", [&] { abi::non_null(handle, "handle"); });
}

infiniopStatus_t infiniopGetInstructionSet(infiniopHandle_t handle, const char** name) {
  return abi::guard("GetInstructionSet", [&] {
    abi::non_null(name, "name") = cpu::name_of(abi::non_null(handle, "handle").processor.isa);
  });
}

infiniopStatus_t infiniopSetNumThreads(int threads) {
  return abi::guard("SetNumThreads", [&] {
    require(threads >= 0 && threads <= cpu::kMaxThreads, Status::kBadParam, "threads is ", threads,
            "; expected 1 to ", cpu::kMaxThreads, ", or 0 to follow OpenMP");
    cpu::set_thread_count(threads);
  });
}

int infiniopGetNumThreads() { return cpu::thread_count(); }

const char* infiniopGetVersion() { return TILEWORK_VERSION; }
