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

// What a caller may want to tell apart within a status.
enum class Fault : uint8_t {
  kOther,
  kBadIndex,     // an input holds an index out of range
  kUnsupported,  // a model is valid, but has something that we lack
};

class Error : public std::runtime_error {
 public:
  Error(Status status, const std::string& cause, Fault fault = Fault::kOther)
      : runtime_error(cause), status_(status), fault_(fault) {}

  // The same failure, with a prefix that says where it happened.
  Error(std::string_view prefix, const Error& inner)
      : Error(inner.status_, text(prefix, inner.what()), inner.fault_) {
    prefix_size_ = prefix.size() + inner.prefix_size_;
  }

  Status status() const { return status_; }
  Fault fault() const { return fault_; }
  size_t prefix_size() const { return prefix_size_; }

 private:
  Status status_;
  Fault fault_;
  size_t prefix_size_ = 0;
};

[[noreturn, gnu::cold]] void fail_with_parts(Status status, std::initializer_list<TextPart> parts);

// The message names the argument, what came and what was expected. The ABI prefixes the operator.
template <class... Parts>
[[noreturn, gnu::cold, gnu::noinline]] void fail(Status status, const Parts&... parts) {
  fail_with_parts(status, {TextPart(parts)...});
}

template <class... Parts>
void require(bool holds, Status status, const Parts&... parts) {
  if (!holds) [[unlikely]] {
    fail(status, parts...);
  }
}

}  // namespace tilework
