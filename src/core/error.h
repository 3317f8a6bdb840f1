// Failures travel as exceptions inside the library and become statuses at the C ABI.
#pragma once

#include <stdexcept>

#include "core/text.h"

namespace tilework {

// The values are those of infiniopStatus_t.
enum class Status : uint8_t {
  kExecutionFailed = 1,
  kBadParam = 2,
  kBadType = 3,
  kBadShape = 4,
  kBadStrides = 5,
  kNoMemory = 6,
  kSmallWorkspace = 7,
  kBadDevice = 8,
};

class Error : public std::runtime_error {
 public:
  Error(Status status, const std::string& message) : runtime_error(message), status_(status) {}
  Status status() const { return status_; }

 private:
  Status status_;
};

// The message names the argument, what came and what was expected. The ABI prefixes the operator.
template <class... Parts>
[[noreturn, gnu::cold, gnu::noinline]] void fail(Status status, const Parts&... parts) {
  throw Error(status, text(parts...));
}

template <class... Parts>
void require(bool holds, Status status, const Parts&... parts) {
  if (!holds) [[unlikely]] {
    fail(status, parts...);
  }
}

}  // namespace tilework
