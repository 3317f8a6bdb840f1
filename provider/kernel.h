// A part of a graph as one node of ONNX Runtime's: a Tilework session that runs on its threads.
#pragma once

#include <unordered_map>

#include "serialise.h"

namespace provider {

class Kernel : public OrtNodeComputeInfo {
 public:
  // `threads` is the most that a step is cut for; 0 is the machine's cores.
  Kernel(const OrtGraph* graph, const OrtNode* fused, const Names& enforced, int threads);

  // For the kernels that this thread runs from now on. It may be null.
  static void watch(const OrtRunOptions* options);

 private:
  struct Run;

  struct Output {
    size_t index;
    const char* overwritable;  // the input that it may lie over, or null
  };

  void compute(OrtKernelContext* context) const;

  std::vector<std::pair<size_t, std::string>> inputs_;  // their positions in the fused node
  std::vector<infiniopDataLayout_t> types_;
  std::vector<std::string> output_names_;
  std::unordered_map<std::string_view, Output> outputs_;
  std::unique_ptr<infiniopSession, infiniopStatus_t (*)(infiniopSession_t)> session_{
      nullptr, infiniopDestroySession};
};

}  // namespace provider
