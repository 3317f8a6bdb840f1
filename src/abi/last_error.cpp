#include <array>
#include <cstdio>
#include <cstring>
#include <new>

#include "abi/boundary.h"
#include "tilework/onnx.h"

namespace tilework::abi {
namespace {

struct LastError {
  std::array<char, 8192> message{};  // fixed, so that running out of memory can be reported too
  size_t cause = 0;                  // its offset in the message
  Fault fault = Fault::kOther;
};
thread_local LastError last_error;

infiniopStatus_t record(std::string_view subject, Status status, const char* message,
                        size_t prefix_size = 0, Fault fault = Fault::kOther) {
  std::snprintf(last_error.message.data(), last_error.message.size(), "%.*s: %s",
                static_cast<int>(subject.size()), subject.data(), message);
  last_error.cause =
      std::min(subject.size() + 2 + prefix_size, std::strlen(last_error.message.data()));
  last_error.fault = fault;
  return static_cast<infiniopStatus_t>(status);
}

}  // namespace

infiniopStatus_t record_failure(std::string_view subject) noexcept {
  try {
    throw;
  } catch (const Error& error) {
    return record(subject, error.status(), error.what(), error.prefix_size(), error.fault());
  } catch (const std::bad_alloc&) {
    return record(subject, Status::kNoMemory, "out of memory");
  } catch (const std::exception& error) {
    return record(subject, Status::kExecutionFailed, error.what());
  } catch (...) {
    return record(subject, Status::kExecutionFailed, "unknown failure");
  }
}

}  // namespace tilework::abi

using tilework::Fault, tilework::abi::last_error;

const char* infiniopGetLastError() { return last_error.message.data(); }
const char* infiniopGetLastErrorCause() { return &last_error.message[last_error.cause]; }
int infiniopLastErrorIsBadIndex() { return last_error.fault == Fault::kBadIndex ? 1 : 0; }
int infiniopLastErrorIsUnsupported() { return last_error.fault == Fault::kUnsupported ? 1 : 0; }
