// Reads any bytes as an ONNX model, and runs what loads under a memory limit.
#include <deque>

#include "draw.h"

namespace fuzz {
namespace {

constexpr uint64_t kMemoryLimit = 1 << 20;
constexpr int kMostSteps = 2000;

// Open sizes are 2, and every byte of the data is 0 or 1.
struct Input {
  explicit Input(const infiniopTerminalInfo_t& info) : sizes(std::max<int64_t>(info.ndim, 0)) {
    double bytes = info.dt.size;
    for (size_t axis = 0; axis < sizes.size(); ++axis) {
      sizes[axis] = info.shape[axis] == INFINIOP_UNKNOWN ? 2 : info.shape[axis];
      bytes *= static_cast<double>(sizes[axis]);
    }
    tensor = {info.dt, sizes.size(), sizes.data(), nullptr};
    if (bytes <= kMemoryLimit) data.resize(static_cast<size_t>(bytes));
    for (size_t at = 0; at < data.size(); at += info.dt.size)
      data[at] = static_cast<char>(at % 3 != 1);
  }

  std::vector<uint64_t> sizes;
  infiniopTensorDescriptor tensor{};
  std::vector<char> data;  // none if it is too large, which the run refuses
};

void run(infiniopGraph_t graph) {
  uint64_t count = 0;
  infiniopTerminalInfo_t info{};
  accepted(infiniopGetGraphOutputCount(graph, &count));
  for (uint64_t i = 0; i < count; ++i)
    demand(accepted(infiniopGetGraphOutput(graph, i, &info)), "each output is listed");
  std::deque<Input> inputs;
  std::vector<infiniopFeed_t> feeds;
  accepted(infiniopGetGraphInputCount(graph, &count));
  for (uint64_t i = 0; i < std::min<uint64_t>(count, 64); ++i) {
    demand(accepted(infiniopGetGraphInput(graph, i, &info)), "each input is listed");
    Input& input = inputs.emplace_back(info);
    feeds.push_back({info.name, &input.tensor, input.data.data()});
  }
  infiniopSession_t session = nullptr;
  if (!accepted(infiniopCreateSession(handle(), &session, graph, kMemoryLimit))) return;
  // A loop may have no end.
  static int steps = 0;
  steps = 0;
  Outputs outputs;
  const infiniopStatus_t status = infiniopRunSessionUntilStopped(
      session, feeds.data(), feeds.size(), allocate_output, nullptr,
      [](void*) { return ++steps > kMostSteps ? 1 : 0; }, &outputs, nullptr);
  if (steps <= kMostSteps) accepted(status);
  infiniopDestroySession(session);
}

}  // namespace
}  // namespace fuzz

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  infiniopSetNumThreads(1);
  infiniopGraph_t graph = nullptr;
  if (fuzz::accepted(infiniopLoadOnnxBytes(&graph, data, size, fuzz::kMemoryLimit)))
    fuzz::run(graph);
  infiniopDestroyGraph(graph);
  return 0;
}
