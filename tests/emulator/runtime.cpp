// Memory, streams, events and graphs. Work runs as late as the rules allow, only when something
// waits for it, and the host cannot touch the device's memory in between.
#include <cuda.h>
#include <sys/mman.h>

#include <deque>
#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <span>
#include <vector>

#include "cuda/instructions.cuh"
#include "threads.h"

using Task = std::function<void()>;

struct CUctx_st {};

struct CUgraphNode_st {
  emulator::Launch launch;
  const CUgraphNode_st* after = nullptr;
};

struct CUgraph_st {
  std::vector<Task> tasks;
  std::vector<std::shared_ptr<CUgraphNode_st>> nodes;
};

struct CUstream_st {
  std::deque<Task> tasks;
  size_t done = 0;
  std::optional<CUgraph_st> capture;
  bool strict = false;  // that capture is in the global mode

  size_t queued() const { return done + tasks.size(); }

  void run_until(size_t count) {
    for (; done < count; ++done) {
      tasks.front()();
      tasks.pop_front();
    }
  }
};

struct CUevent_st {
  std::weak_ptr<CUstream_st> stream;
  size_t count = 0;
};

namespace {

using emulator::demand;

constexpr size_t kPage = 4096, kAlignment = 256, kDeviceBytes = size_t{8} << 30;

struct Region {
  size_t bytes;
  cudaMemoryType type;
  std::byte* mapping = nullptr;  // whose last page is a guard
  size_t usable = 0;
};

constexpr int kMostShared = 227 * 1024;

struct Kernel {
  emulator::Binder bind;
  size_t shared_limit = size_t{48} * 1024;
};

struct Device {
  std::map<const std::byte*, Region> regions;
  std::map<cudaStream_t, std::shared_ptr<CUstream_st>> streams;
  std::map<const void*, Kernel> kernels;
  int strict_captures = 0;

  const std::shared_ptr<CUstream_st>& stream(cudaStream_t name) {
    auto& found = streams[name == nullptr ? cudaStreamLegacy : name];
    if (!found) found = std::make_shared<CUstream_st>();
    return found;
  }

  cudaMemoryType type_of(const void* data) const {
    const auto* byte = static_cast<const std::byte*>(data);
    const auto after = regions.upper_bound(byte);
    if (after == regions.begin()) return cudaMemoryTypeUnregistered;
    const auto& [start, region] = *std::prev(after);
    return byte < start + region.bytes ? region.type : cudaMemoryTypeUnregistered;
  }

  void protect(int access) const {
    for (const auto& [data, region] : regions) {
      if (region.mapping != nullptr) mprotect(region.mapping, region.usable, access);
    }
  }

  void finish(CUstream_st& waited) const {
    if (waited.tasks.empty()) return;
    protect(PROT_READ | PROT_WRITE);
    waited.run_until(waited.queued());
    protect(PROT_NONE);
  }

  void finish_all() const {
    for (const auto& [name, each] : streams) finish(*each);
  }

  std::optional<emulator::Launch> bind(const cudaKernelNodeParams& call) const {
    const Kernel& kernel = kernels.at(call.func);
    if (call.gridDim.x == 0 || call.gridDim.x >> 31 != 0 ||
        call.sharedMemBytes > kernel.shared_limit)
      return std::nullopt;
    return {
        {call.gridDim.x, call.blockDim.x, call.sharedMemBytes, 1, kernel.bind(*call.kernelParams)}};
  }

  cudaError_t queue(cudaStream_t name, Task task) {
    CUstream_st& on = *stream(name);
    on.capture ? on.capture->tasks.push_back(std::move(task)) : on.tasks.push_back(std::move(task));
    return cudaSuccess;
  }
};

CUctx_st primary_context;
thread_local CUcontext thread_context = nullptr;
thread_local cudaStreamCaptureMode thread_mode = cudaStreamCaptureModeGlobal;

// The one device, for the length of a call. It outlives every static object that may free memory.
class Locked {
 public:
  // As the runtime does.
  Locked() { thread_context = &primary_context; }

  Device* operator->() const { return &state().device; }

  // Such a call would ruin a capture that is under way in the global mode.
  Locked& for_unsafe_call() {
    demand((*this)->strict_captures == 0 || thread_mode == cudaStreamCaptureModeRelaxed,
           "no thread allocates or waits during a capture, unless in the relaxed mode");
    return *this;
  }

 private:
  struct State {
    std::mutex mutex;
    Device device;
  };

  static State& state() {
    static auto* const one = new State;
    return *one;
  }

  std::scoped_lock<std::mutex> lock_{state().mutex};
};

template <class T>
cudaError_t give(T* to, T value) {
  *to = std::move(value);
  return cudaSuccess;
}

}  // namespace

const char* cudaGetErrorString(cudaError_t error) {
  return error == cudaErrorMemoryAllocation ? "out of memory" : "invalid call";
}

cudaError_t cudaDriverGetVersion(int* version) { return give(version, 12000); }
cudaError_t cudaGetDeviceCount(int* count) { return give(count, 1); }
cudaError_t cudaGetDevice(int* device) { return give(device, 0); }

cudaError_t cudaSetDevice(int device) {
  return device == 0 ? give(&thread_context, &primary_context) : cudaErrorInvalidValue;
}

CUresult cuCtxGetCurrent(CUcontext* context) {
  *context = thread_context;
  return CUDA_SUCCESS;
}

CUresult cuCtxSetCurrent(CUcontext context) {
  thread_context = context;
  return CUDA_SUCCESS;
}

cudaError_t cudaDeviceGetAttribute(int* value, cudaDeviceAttr /*attribute*/, int /*device*/) {
  return give(value, kMostShared);
}

cudaError_t cudaGetDeviceProperties(cudaDeviceProp* properties, int /*device*/) {
  return give(properties, {"emulated GPU", 9, 0, 4, 0});
}

cudaError_t cudaDeviceSynchronize() {
  Locked device;
  for (const auto& [name, stream] : device->streams)
    demand(!stream->capture, "no thread waits for the device during any capture");
  device->finish_all();
  return cudaSuccess;
}

cudaError_t cudaMalloc(void** data, size_t bytes) {
  if (bytes > kDeviceBytes) return cudaErrorMemoryAllocation;
  const size_t usable = (bytes + kPage - 1) / kPage * kPage;
  auto* const mapping = static_cast<std::byte*>(
      mmap(nullptr, usable + kPage, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0));
  if (mapping == MAP_FAILED) return cudaErrorMemoryAllocation;
  std::memset(mapping, 0xff, usable);
  mprotect(mapping, usable + kPage, PROT_NONE);
  std::byte* const start = mapping + (usable - bytes) / kAlignment * kAlignment;
  Locked().for_unsafe_call()->regions[start] = {bytes, cudaMemoryTypeDevice, mapping, usable};
  return give<void*>(data, start);
}

cudaError_t cudaFree(void* data) {
  Locked device;
  device.for_unsafe_call()->finish_all();
  const auto region = device->regions.extract(static_cast<std::byte*>(data));
  demand(data == nullptr || !region.empty(), "only allocated memory is freed");
  if (region && region.mapped().mapping != nullptr)
    munmap(region.mapped().mapping, region.mapped().usable + kPage);
  return cudaSuccess;
}

cudaError_t cudaHostRegister(void* data, size_t bytes, unsigned /*flags*/) {
  Locked()->regions[static_cast<std::byte*>(data)] = {bytes, cudaMemoryTypeHost};
  return cudaSuccess;
}

cudaError_t cudaHostUnregister(void* data) { return cudaFree(data); }

cudaError_t cudaPointerGetAttributes(cudaPointerAttributes* attributes, const void* data) {
  return give(attributes, {Locked()->type_of(data)});
}

cudaError_t cudaMemsetAsync(void* data, int value, size_t bytes, cudaStream_t stream) {
  return Locked()->queue(stream, [=] { std::memset(data, value, bytes); });
}

cudaError_t cudaMemcpyAsync(void* to, const void* from, size_t bytes, cudaMemcpyKind kind,
                            cudaStream_t stream) {
  const Locked device;
  if (device->type_of(kind == cudaMemcpyHostToDevice ? to : from) == cudaMemoryTypeUnregistered)
    return cudaErrorInvalidValue;
  return device->queue(stream, [=] { std::memcpy(to, from, bytes); });
}

cudaError_t cudaStreamCreateWithFlags(cudaStream_t* stream, unsigned /*flags*/) {
  const auto made = std::make_shared<CUstream_st>();
  Locked()->streams[made.get()] = made;
  return give(stream, made.get());
}

cudaError_t cudaStreamDestroy(cudaStream_t stream) {
  const Locked device;
  device->finish(*stream);
  device->streams.erase(stream);
  return cudaSuccess;
}

cudaError_t cudaStreamSynchronize(cudaStream_t stream) {
  Locked device;
  if (device->stream(stream)->capture) return cudaErrorCapture;
  device.for_unsafe_call()->finish(*device->stream(stream));
  return cudaSuccess;
}

cudaError_t cudaEventCreateWithFlags(cudaEvent_t* event, unsigned /*flags*/) {
  return give(event, new CUevent_st);
}

cudaError_t cudaEventDestroy(cudaEvent_t event) {
  delete event;
  return cudaSuccess;
}

cudaError_t cudaEventRecord(cudaEvent_t event, cudaStream_t stream) {
  const Locked device;
  return give(event, {device->stream(stream), device->stream(stream)->queued()});
}

cudaError_t cudaStreamWaitEvent(cudaStream_t stream, cudaEvent_t event, unsigned /*flags*/) {
  const Locked device;
  if (device->stream(stream)->capture) return cudaErrorCapture;
  return device->queue(stream, [awaited = *event] {
    if (const auto other = awaited.stream.lock()) other->run_until(awaited.count);
  });
}

cudaError_t cudaThreadExchangeStreamCaptureMode(cudaStreamCaptureMode* mode) {
  std::swap(*mode, thread_mode);
  return cudaSuccess;
}

cudaError_t cudaStreamIsCapturing(cudaStream_t stream, cudaStreamCaptureStatus* status) {
  return give(status, Locked()->stream(stream)->capture ? cudaStreamCaptureStatusActive
                                                        : cudaStreamCaptureStatusNone);
}

cudaError_t cudaStreamBeginCapture(cudaStream_t stream, cudaStreamCaptureMode mode) {
  const Locked device;
  if (stream == nullptr || stream == cudaStreamLegacy || stream->capture) return cudaErrorCapture;
  stream->capture.emplace();
  stream->strict = mode == cudaStreamCaptureModeGlobal;
  device->strict_captures += stream->strict ? 1 : 0;
  return cudaSuccess;
}

cudaError_t cudaStreamEndCapture(cudaStream_t stream, cudaGraph_t* graph) {
  const Locked device;
  device->strict_captures -= stream->strict ? 1 : 0;
  *graph = new CUgraph_st(std::move(stream->capture.value()));
  stream->capture.reset();
  return cudaSuccess;
}

cudaError_t cudaGraphCreate(cudaGraph_t* graph, unsigned /*flags*/) {
  return give(graph, new CUgraph_st);
}

cudaError_t cudaGraphAddKernelNode(cudaGraphNode_t* node, cudaGraph_t graph,
                                   const cudaGraphNode_t* /*dependencies*/, size_t /*count*/,
                                   const cudaKernelNodeParams* launch) {
  const auto bound = Locked()->bind(*launch);
  if (!bound) return cudaErrorInvalidValue;
  const auto made = graph->nodes.emplace_back(new CUgraphNode_st{*bound});
  graph->tasks.emplace_back([made] { run_grid(made->launch); });
  return give(node, made.get());
}

cudaError_t cudaGraphKernelNodeSetAttribute(cudaGraphNode_t node,
                                            cudaLaunchAttributeID /*attribute*/,
                                            const cudaLaunchAttributeValue* value) {
  return give(&node->launch.cluster, value->clusterDim.x);
}

cudaError_t cudaGraphAddDependencies(cudaGraph_t /*graph*/, const cudaGraphNode_t* from,
                                     const cudaGraphNode_t* to, const cudaGraphEdgeData* /*edges*/,
                                     size_t /*count*/) {
  return give<const CUgraphNode_st*>(&(*to)->after, *from);
}

cudaError_t cudaGraphInstantiateWithFlags(cudaGraphExec_t* executable, cudaGraph_t graph,
                                          unsigned long long /*flags*/) {
  for (size_t i = 1; i < graph->nodes.size(); ++i)
    demand(graph->nodes[i]->after == graph->nodes[i - 1].get(), "a graph's kernels are a chain");
  return give(executable, new CUgraph_st(*graph));
}

cudaError_t cudaGraphLaunch(cudaGraphExec_t executable, cudaStream_t stream) {
  const Locked device;
  for (const Task& task : executable->tasks) device->queue(stream, task);
  return cudaSuccess;
}

cudaError_t cudaGraphDestroy(cudaGraph_t graph) {
  delete graph;
  return cudaSuccess;
}

cudaError_t cudaGraphExecDestroy(cudaGraphExec_t executable) {
  return cudaGraphDestroy(executable);
}

void emulator::register_kernel(const void* kernel, Binder bind) {
  CUcontext context = thread_context;  // taking an address is no call of the runtime
  Locked()->kernels[kernel].bind = std::move(bind);
  thread_context = context;
}

cudaError_t cudaFuncGetAttributes(cudaFuncAttributes* attributes, const void* kernel) {
  return kernel != nullptr ? give(attributes, {90}) : cudaErrorInvalidValue;
}

cudaError_t cudaFuncSetAttribute(const void* kernel, cudaFuncAttribute /*attribute*/, int bytes) {
  Locked()->kernels.at(kernel).shared_limit = bytes;
  return bytes <= kMostShared ? cudaSuccess : cudaErrorInvalidValue;
}

cudaError_t cudaLaunchKernelExC(const cudaLaunchConfig_t* config, const void* kernel,
                                void** arguments) {
  const Locked device;
  auto launch = device->bind({const_cast<void*>(kernel), config->gridDim, config->blockDim,
                              static_cast<unsigned>(config->dynamicSmemBytes), arguments});
  if (!launch) return cudaErrorInvalidValue;
  for (const auto& [id, value] : std::span(config->attrs, config->numAttrs)) {
    if (id == cudaLaunchAttributeClusterDimension) launch->cluster = value.clusterDim.x;
  }
  return device->queue(config->stream, [=] { run_grid(*launch); });
}
