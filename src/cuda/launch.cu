#include "cuda/launch.cuh"

#include "cuda/driver.cuh"

namespace tilework::cuda {
namespace {

thread_local GraphRecorder* recorder = nullptr;

cudaLaunchAttributeValue cluster_of(int blocks) {
  return {.clusterDim = {static_cast<unsigned>(blocks), 1, 1}};
}

}  // namespace

void check(cudaError_t error, const char* action) {
  if (error == cudaSuccess) return;
  cudaGetLastError();
  fail(error == cudaErrorMemoryAllocation ? Status::kNoMemory : Status::kExecutionFailed,
       "CUDA could not ", action, ": ", cudaGetErrorString(error));
}

// If one of these calls fails, so does the checked one that follows.
OnDevice::OnDevice(int id) noexcept {
  int current = -1;
  TILEWORK_DRIVER(cuCtxGetCurrent)(&previous_);
  if (previous_ != nullptr) cudaGetDevice(&current);
  switched_ = current != id;
  if (switched_) cudaSetDevice(id);
  cudaThreadExchangeStreamCaptureMode(&mode_);
}

OnDevice::~OnDevice() {
  cudaThreadExchangeStreamCaptureMode(&mode_);
  if (switched_) TILEWORK_DRIVER(cuCtxSetCurrent)(previous_);
}

GraphRecorder::GraphRecorder(cudaGraph_t graph) : graph_(graph) { recorder = this; }

GraphRecorder::~GraphRecorder() { recorder = nullptr; }

void GraphRecorder::add(const cudaKernelNodeParams& launch, int cluster,
                        [[maybe_unused]] bool starts_early) {
  constexpr const char* kAction = "add a kernel to a graph";
  cudaGraphNode_t node = nullptr;
  check(cudaGraphAddKernelNode(&node, graph_, nullptr, 0, &launch), kAction);
  const cudaLaunchAttributeValue size = cluster_of(cluster);
  if (cluster > 1)
    check(cudaGraphKernelNodeSetAttribute(node, cudaLaunchAttributeClusterDimension, &size),
          kAction);
  if (last_ != nullptr) {
#if CUDART_VERSION >= 13000
    const cudaGraphEdgeData early{.from_port = cudaGraphKernelNodePortProgrammatic,
                                  .type = cudaGraphDependencyTypeProgrammatic};
    check(cudaGraphAddDependencies(graph_, &last_, &node, starts_early ? &early : nullptr, 1),
          kAction);
#else
    check(cudaGraphAddDependencies(graph_, &last_, &node, 1), kAction);
#endif
  }
  last_ = node;
}

UntypedKernel::UntypedKernel(const void* function, int device, int threads, int shared_bytes,
                             int cluster)
    : function_(function),
      device_(device),
      threads_(threads),
      shared_bytes_(shared_bytes),
      cluster_(cluster) {
  const OnDevice scope(device);
  cudaFuncAttributes attributes;
  check(cudaFuncGetAttributes(&attributes, function), "load a kernel");
  // In code for an older GPU, await_prior_kernels() is empty.
  starts_early_ = attributes.ptxVersion >= 90;
  if (shared_bytes <= 48 * 1024) return;
  // The limit belongs to the function, which other plans launch with other sizes.
  int most = 0;
  check(cudaDeviceGetAttribute(&most, cudaDevAttrMaxSharedMemoryPerBlockOptin, device),
        "read the device's properties");
  check(cudaFuncSetAttribute(function, cudaFuncAttributeMaxDynamicSharedMemorySize, most),
        "give a kernel its shared memory");
}

void UntypedKernel::launch(int64_t blocks, const void* parameters, void* stream) const {
  if (blocks == 0) return;
  void* arguments = const_cast<void*>(parameters);
  const dim3 grid(static_cast<unsigned>(blocks)), block(threads_);
  const auto shared_bytes = static_cast<unsigned>(shared_bytes_);
  const OnDevice scope(device_);
  if (recorder != nullptr) {
    return recorder->add({const_cast<void*>(function_), grid, block, shared_bytes, &arguments},
                         cluster_, starts_early_);
  }
  std::array<cudaLaunchAttribute, 2> attributes{};
  unsigned count = 0;
  if (starts_early_) {
    attributes[count++] = {.id = cudaLaunchAttributeProgrammaticStreamSerialization,
                           .val = {.programmaticStreamSerializationAllowed = 1}};
  }
  if (cluster_ > 1)
    attributes[count++] = {.id = cudaLaunchAttributeClusterDimension, .val = cluster_of(cluster_)};
  const cudaLaunchConfig_t config{
      grid, block, shared_bytes, static_cast<cudaStream_t>(stream), attributes.data(), count};
  check(cudaLaunchKernelExC(&config, function_, &arguments), "launch a kernel");
}

}  // namespace tilework::cuda
