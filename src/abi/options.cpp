#include "abi/options.h"

#include "tilework/graph.h"

namespace tilework::abi {

Activation read_activation(int32_t constant, float clip_min, float clip_max, double slope) {
  require(infiniopGetActivationName(constant) != nullptr, Status::kBadParam, "activation is ",
          constant, "; expected one of the INFINIOP_ACTIVATION constants");
  if (constant == INFINIOP_ACTIVATION_NONE) return {};
  if (constant == INFINIOP_ACTIVATION_RELU) return Activation::clip(0);
  if (constant == INFINIOP_ACTIVATION_CLIP) return Activation::clip(clip_min, clip_max);
  return curve(constant - INFINIOP_ACTIVATION_CLIP, slope);
}

bool read_algorithm(int32_t algorithm) {
  require(algorithm == INFINIOP_CONV2D_AUTO || algorithm == INFINIOP_CONV2D_DIRECT,
          Status::kBadParam, "algorithm is ", algorithm,
          "; expected INFINIOP_CONV2D_AUTO or _DIRECT");
  return algorithm == INFINIOP_CONV2D_DIRECT;
}

int64_t read_memory_limit(uint64_t limit, int64_t device_bytes) {
  if (limit == INFINIOP_MACHINE_MEMORY_LIMIT) limit = infiniopGetMachineMemory() + device_bytes;
  return static_cast<int64_t>(std::min<uint64_t>(limit, kSizeLimit));
}

bool read_flag(int64_t value, std::string_view name) {
  require(value == 0 || value == 1, Status::kBadParam, name, " is ", value, "; expected 0 or 1");
  return value == 1;
}

}  // namespace tilework::abi

const char* infiniopGetActivationName(int32_t activation) {
  if (activation == INFINIOP_ACTIVATION_NONE) return "none";
  if (activation == INFINIOP_ACTIVATION_RELU) return "relu";
  const auto function = static_cast<size_t>(int64_t{activation} - INFINIOP_ACTIVATION_CLIP);
  return function < tilework::kActivationNames.size() ? tilework::kActivationNames[function].data()
                                                      : nullptr;
}
