// Gpu, on CUDA's runtime.
#include <atomic>
#include <cstring>

#include "cuda/flag.cuh"
#include "cuda/launch.cuh"

namespace tilework::cuda {
namespace {

constexpr int kLeastMajorCapability = 8;
constexpr size_t kFlags = 1024;  // streams beyond this many share

// Short uploads travel as a kernel's parameters, which a CUDA graph keeps a copy of.
struct Letter {
  std::byte* to;
  int64_t count;
  std::byte bytes[2048];
};

__global__ void deliver(const __grid_constant__ Letter letter) {
  await_prior_kernels();
  for_each_item(letter.count, [&](int64_t i) { letter.to[i] = letter.bytes[i]; });
}

cudaStream_t stream_of(void* stream) { return static_cast<cudaStream_t>(stream); }

template <class Object>
std::shared_ptr<Object> owned(Object* object, cudaError_t (*destroy)(Object*), int device) {
  return {object, [=](Object* dying) {
            const OnDevice scope(device);
            destroy(dying);
          }};
}

auto make_stream(int device) {
  cudaStream_t stream = nullptr;
  check(cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking), "create a stream");
  return owned(stream, cudaStreamDestroy, device);
}

// Creates no context.
cudaDeviceProp properties_of_usable(int id) {
  int count = 0, driver = 0;
  const cudaError_t error = cudaGetDeviceCount(&count);
  cudaDriverGetVersion(&driver);
  require(error == cudaSuccess, Status::kBadDevice, "device is DevNvGpu, but no GPU can be used: ",
          driver == 0 ? "NVIDIA's driver is not installed" : cudaGetErrorString(error));
  require(id >= 0 && id < count, Status::kBadDevice, "device_id is ", id, "; expected it in [0, ",
          count, ")");
  cudaDeviceProp properties;
  check(cudaGetDeviceProperties(&properties, id), "read the device's properties");
  require(properties.major >= kLeastMajorCapability, Status::kBadDevice, "GPU ", id, " is a ",
          std::string(properties.name), " of compute capability ", properties.major, ".",
          properties.minor, "; expected 8.0 or later");
  return properties;
}

class EventFence final : public Fence {
 public:
  explicit EventFence(int device) : device_(device) {
    const OnDevice scope(device);
    cudaEvent_t event = nullptr;
    check(cudaEventCreateWithFlags(&event, cudaEventDisableTiming), "create an event");
    event_ = owned(event, cudaEventDestroy, device);
  }

  void signal(void* stream) override {
    const OnDevice scope(device_);
    check(cudaEventRecord(event_.get(), stream_of(stream)), "record an event");
  }

  void await(void* stream) override {
    const OnDevice scope(device_);
    check(cudaStreamWaitEvent(stream_of(stream), event_.get(), 0), "wait for an event");
  }

 private:
  int device_;
  std::shared_ptr<CUevent_st> event_;
};

class RuntimeGpu final : public Gpu {
 public:
  explicit RuntimeGpu(int device) {
    const cudaDeviceProp properties = properties_of_usable(device);
    const OnDevice scope(device);
    id = device;
    name = properties.name;
    capability = 10 * properties.major + properties.minor;
    multiprocessors = properties.multiProcessorCount;
    reaches_host_ = properties.pageableMemoryAccess != 0;
    stream_ = make_stream(id);
    deliver_ = {deliver, id, 256};
    flags_ = owned<void>(allocate(kFlags * sizeof(Flag)), cudaFree, id);
    check(cudaMemsetAsync(flags_.get(), 0, kFlags * sizeof(Flag), stream_.get()), "clear memory");
    wait(stream_.get());
  }

  std::byte* allocate(int64_t bytes) const override {
    const OnDevice scope(id);
    void* data = nullptr;
    check(cudaMalloc(&data, std::max<int64_t>(bytes, 1)), "allocate the GPU's memory");
    return static_cast<std::byte*>(data);
  }

  void free(void* data) const noexcept override {
    const OnDevice scope(id);
    cudaFree(data);
  }

  bool reaches(const void* data) const override {
    if (reaches_host_) return true;
    const OnDevice scope(id);
    cudaPointerAttributes attributes;
    // If the question fails, the launch gives the reason.
    return cudaPointerGetAttributes(&attributes, data) != cudaSuccess ||
           attributes.type != cudaMemoryTypeUnregistered;
  }

  void upload(void* to, const void* from, int64_t bytes, void* stream) const override {
    if (bytes == 0) return;
    Letter letter{static_cast<std::byte*>(to), bytes};
    if (bytes > std::ssize(letter.bytes))
      return copy(to, from, bytes, cudaMemcpyHostToDevice, stream);
    std::memcpy(letter.bytes, from, bytes);
    deliver_.launch(1, letter, stream);
  }

  void download(void* to, const void* from, int64_t bytes, void* stream) const override {
    if (bytes > 0) copy(to, from, bytes, cudaMemcpyDeviceToHost, stream);
  }

  void* own_stream() const override { return stream_.get(); }

  bool is_capturing(void* stream) const override {
    const OnDevice scope(id);
    cudaStreamCaptureStatus status{};
    check(cudaStreamIsCapturing(stream_of(stream), &status), "query a stream");
    return status != cudaStreamCaptureStatusNone;
  }

  void wait(void* stream) const override {
    refuse_capture(stream);
    const OnDevice scope(id);
    check(cudaStreamSynchronize(stream_of(stream)), "finish a stream's work");
  }

  std::unique_ptr<Fence> make_fence() const override { return std::make_unique<EventFence>(id); }

  Work record(const Work& work) const override {
    const OnDevice scope(id);
    cudaGraph_t empty = nullptr;
    check(cudaGraphCreate(&empty, 0), "create a graph");
    const auto graph = owned(empty, cudaGraphDestroy, id);
    const GraphRecorder recorder(graph.get());
    work(own_stream());
    cudaGraphExec_t made = nullptr;
    check(cudaGraphInstantiateWithFlags(&made, graph.get(), 0), "instantiate a graph");
    return [device = id, executable = owned(made, cudaGraphExecDestroy, id)](void* on) {
      const OnDevice replaying(device);
      check(cudaGraphLaunch(executable.get(), stream_of(on)), "launch a graph");
    };
  }

  Flag* flag_of(void* stream) const override {
    // Null is another name of the legacy stream, and one name stands for each thread's own.
    static thread_local char this_thread;
    void* const key = stream == nullptr               ? cudaStreamLegacy
                      : stream == cudaStreamPerThread ? &this_thread
                                                      : stream;
    size_t slot = reinterpret_cast<uintptr_t>(key) * 0x9e3779b97f4a7c15 >> 32;
    for (const size_t end = slot + kFlags; slot < end; ++slot) {
      void* owner = nullptr;
      if (owners_[slot % kFlags].compare_exchange_strong(owner, key) || owner == key) break;
    }
    return static_cast<Flag*>(flags_.get()) + slot % kFlags;
  }

  std::optional<BadValue> take_bad_value(void* stream) const override {
    Flag flag;
    download(&flag, flag_of(stream), sizeof flag, stream);
    if (flag.call == 0) return std::nullopt;
    const OnDevice scope(id);
    check(cudaMemsetAsync(flag_of(stream), 0, sizeof flag, stream_of(stream)), "clear memory");
    return flag.describe();
  }

 private:
  void refuse_capture(void* stream) const {
    require(!is_capturing(stream), Status::kBadParam,
            "the stream is being captured; expected one that this call can wait for");
  }

  void copy(void* to, const void* from, int64_t bytes, cudaMemcpyKind kind, void* stream) const {
    refuse_capture(stream);
    const OnDevice scope(id);
    check(cudaMemcpyAsync(to, from, bytes, kind, stream_of(stream)), "copy memory");
    wait(stream);
  }

  bool reaches_host_ = false;
  std::shared_ptr<CUstream_st> stream_;
  Kernel<Letter> deliver_;
  std::shared_ptr<void> flags_;
  mutable std::array<std::atomic<void*>, kFlags> owners_{};  // the stream of each flag
};

}  // namespace

int count_gpus() {
  int count = 0;
  return cudaGetDeviceCount(&count) == cudaSuccess ? count : 0;
}

std::string name_gpu(int id) { return properties_of_usable(id).name; }

std::shared_ptr<Gpu> open_gpu(int id) { return std::make_shared<RuntimeGpu>(id); }

}  // namespace tilework::cuda
