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
  Error(Status status, const std::string& cause, bool is_bad_index = false)
      : runtime_error(cause), status_(status), is_bad_index_(is_bad_index) {}

  // The same failure, with a prefix that says where it happened.
  Error(std::string_view prefix, const Error& inner)
      : Error(inner.status_, text(prefix, inner.what()), inner.is_bad_index_) {
    prefix_size_ = prefix.size() + inner.prefix_size_;
  }

  Status status() const { return status_; }
  size_t prefix_size() const { return prefix_size_; }
  bool is_bad_index() const { return is_bad_index_; }  // an input holds an index out of range

 private:
  Status status_;
  bool is_bad_index_;
  size_t prefix_size_ = 0;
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
