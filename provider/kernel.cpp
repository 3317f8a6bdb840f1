#include "kernel.h"

#include <algorithm>
#include <cstring>
#include <optional>
#include <utility>

namespace provider {
namespace {

thread_local const OrtKernelContext* running = nullptr;
thread_local const char* terminate_flag = nullptr;

// ONNX Runtime looks at `terminate` only between its nodes, and has no call that reads it. So the
// byte is found that its two public calls set and clear.
std::optional<size_t> find_terminate_flag() {
  constexpr size_t kFarthest = 64;  // it follows two integers and a string
  OrtRunOptions* made = nullptr;
  check(ort->CreateRunOptions(&made));
  const std::unique_ptr<OrtRunOptions, void (*)(OrtRunOptions*)> options(made,
                                                                         ort->ReleaseRunOptions);
  const auto* const bytes = reinterpret_cast<const volatile char*>(made);
  for (size_t at = 0; at < kFarthest; ++at) {
    check(ort->RunOptionsSetTerminate(made));
    const bool is_set = bytes[at] == 1;
    check(ort->RunOptionsUnsetTerminate(made));
    if (is_set && bytes[at] == 0) return at;
  }
  return std::nullopt;
}

int is_terminated(void* /*context*/) { return __atomic_load_n(terminate_flag, __ATOMIC_RELAXED); }

// Outside a run, ONNX Runtime lends no threads.
void on_its_threads(void* /*context*/, uint64_t tasks, void (*task)(void*, uint64_t), void* data) {
  std::pair call(task, data);
  const auto each = [](void* given, size_t index) {
    const auto& [function, argument] = *static_cast<decltype(call)*>(given);
    function(argument, index);
  };
  if (running != nullptr) {
    OrtStatus* const status = ort->KernelContext_ParallelFor(running, each, tasks, 0, &call);
    if (status == nullptr) return;
    ort->ReleaseStatus(status);
  }
  for (uint64_t i = 0; i < tasks; ++i) task(data, i);
}

size_t bytes_of(const infiniopTensorDescriptor& tensor) {
  size_t bytes = tensor.dt.size;
  for (const uint64_t size : std::span(tensor.shape, tensor.ndim)) bytes *= size;
  return bytes;
}

}  // namespace

struct Kernel::Run {
  const Kernel& kernel;
  OrtKernelContext* context;
  std::vector<infiniopTensorDescriptor> tensors;
  std::vector<infiniopFeed_t> feeds;
  std::vector<std::pair<void*, std::vector<std::byte>>> aside;  // each with its destination
  std::exception_ptr failure;

  // A caller may bind an output over an input. Unless the session allows that, it is written aside.
  void* allocate(const char* name, const infiniopTensorDescriptor& tensor) {
    const Output& output = kernel.outputs_.at(name);
    OrtValue* value = nullptr;
    void* data = nullptr;
    check(ort->KernelContext_GetOutput(context, output.index,
                                       reinterpret_cast<const int64_t*>(tensor.shape), tensor.ndim,
                                       &value));
    const size_t bytes = bytes_of(tensor);
    if (value != nullptr) check(ort->GetTensorMutableData(value, &data));
    const auto is_in_the_way = [&](const infiniopFeed_t& feed) {
      const auto from = reinterpret_cast<uintptr_t>(feed.data),
                 to = reinterpret_cast<uintptr_t>(data);
      if (from >= to + bytes || to >= from + bytes_of(*feed.tensor)) return false;
      return output.overwritable == nullptr || std::strcmp(output.overwritable, feed.name) != 0 ||
             from != to || bytes != bytes_of(*feed.tensor);
    };
    if (bytes == 0 || (data != nullptr && std::ranges::none_of(feeds, is_in_the_way))) return data;
    return aside.emplace_back(data, bytes).second.data();
  }
};

Kernel::Kernel(const OrtGraph* graph, const OrtNode* fused, const Names& enforced, int threads)
    : OrtNodeComputeInfo{kApiVersion} {
  const Part part{graph, nodes_of(graph), inputs_of(fused), outputs_of(fused)};
  const Graph loaded = load(part, enforced, /*with_weights=*/true);
  for (size_t i = 0; i < part.inputs.size(); ++i) {
    if (is_constant(part.inputs[i])) continue;
    infiniopTerminalInfo_t info;
    check(infiniopGetGraphInput(loaded.get(), inputs_.size(), &info));
    inputs_.emplace_back(i, info.name);
    types_.push_back(info.dt);
  }

  infiniopHandle_t handle = nullptr;
  check(infiniopCreateHandle(&handle, INFINIOP_DEVICE_CPU, 0));
  infiniopSessionOptions_t options = INFINIOP_SESSION_OPTIONS_INIT;
  options.threads = threads;
  options.parallel_for = on_its_threads;
  infiniopSession_t session = nullptr;
  const infiniopStatus_t status =
      infiniopCreateSessionWithOptions(handle, &session, loaded.get(), &options);
  infiniopDestroyHandle(handle);
  check(status);
  session_.reset(session);

  for (const OrtValueInfo* output : part.outputs) output_names_.emplace_back(name_of(output));
  for (size_t i = 0; i < output_names_.size(); ++i) {
    Output& output = outputs_[output_names_[i]] = {i};
    check(infiniopGetOverwritableInput(session, output_names_[i].c_str(), &output.overwritable));
  }

  CreateState = [](OrtNodeComputeInfo*, OrtNodeComputeContext*, void** state) -> OrtStatus* {
    *state = nullptr;
    return nullptr;
  };
  ReleaseState = [](OrtNodeComputeInfo*, void*) {};
  Compute = [](OrtNodeComputeInfo* self, void*, OrtKernelContext* context) {
    return guard([&] { static_cast<Kernel*>(self)->compute(context); });
  };
}

void Kernel::watch(const OrtRunOptions* options) {
  static const std::optional<size_t> kOffset = find_terminate_flag();
  terminate_flag =
      options != nullptr && kOffset ? reinterpret_cast<const char*>(options) + *kOffset : nullptr;
}

void Kernel::compute(OrtKernelContext* context) const {
  Run run{*this, context, std::vector<infiniopTensorDescriptor>(inputs_.size())};
  run.feeds.reserve(inputs_.size());
  for (size_t i = 0; i < inputs_.size(); ++i) {
    const OrtValue* value = nullptr;
    check(ort->KernelContext_GetInput(context, inputs_[i].first, &value));
    ONNXTensorElementDataType type{};
    const int64_t* shape = nullptr;
    size_t rank = 0;
    check(ort->GetTensorElementTypeAndShapeDataReference(value, &type, &shape, &rank));
    run.tensors[i] = {types_[i], rank, reinterpret_cast<uint64_t*>(const_cast<int64_t*>(shape)),
                      nullptr};
    run.feeds.push_back(
        {inputs_[i].second.c_str(), &run.tensors[i], get(ort->GetTensorData, value)});
  }
  const auto allocate = [](void* self, const char* name,
                           infiniopTensorDescriptor_t tensor) -> void* {
    try {
      return static_cast<Run*>(self)->allocate(name, *tensor);
    } catch (const std::exception&) {
      static_cast<Run*>(self)->failure = std::current_exception();
      return nullptr;
    }
  };
  const OrtKernelContext* const outer = std::exchange(running, context);
  const infiniopStatus_t status = infiniopRunSessionUntilStopped(
      session_.get(), run.feeds.data(), run.feeds.size(), allocate, nullptr,
      terminate_flag != nullptr ? is_terminated : nullptr, &run, nullptr);
  running = outer;
  if (run.failure) std::rethrow_exception(run.failure);
  if (status != INFINIOP_STATUS_SUCCESS && terminate_flag != nullptr && is_terminated(nullptr) != 0)
    throw Failure(ORT_FAIL,
                  "Exiting due to terminate flag being set to true.");  // as programs know it
  check(status);
  for (const auto& [destination, bytes] : run.aside) {
    if (destination != nullptr) std::memcpy(destination, bytes.data(), bytes.size());
  }
}

}  // namespace provider
