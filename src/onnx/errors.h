// What the reader refuses, and the limits that it refuses past.
#pragma once

#include "core/error.h"

namespace tilework::onnx {

inline constexpr int64_t kLargestModel = int64_t{1} << 31;  // bytes, without external weights
inline constexpr int64_t kMostNodes = 1 << 18;              // with functions inlined
inline constexpr int64_t kMostItems = 1 << 22;  // names, attributes, their values, and tensors
inline constexpr int kDeepestNesting = 32;      // of subgraphs and calls

// Valid in ONNX, but not here. The message completes "Tilework does not support".
struct Unsupported : std::runtime_error {
  template <class... Parts>
  explicit Unsupported(std::string_view what, const Parts&... more)
      : runtime_error(text(what, more...)) {}
};

template <class... Parts>
void require_valid(bool holds, const Parts&... parts) {
  require(holds, Status::kBadParam, parts...);
}

// A name from the model, for a message.
struct Named {
  std::string_view name;
};
inline void append(std::string& out, Named named) { out += quoted(named.name, 160, '\''); }

}  // namespace tilework::onnx
