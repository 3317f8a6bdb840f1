#include <array>
#include <cstdio>
#include <cstring>
#include <new>

#include "abi/boundary.h"

namespace tilework::abi {
namespace {

struct LastError {
  std::array<char, 1024> message{};  // fixed, so that running out of memory can be reported too
  size_t cause = 0;                  // its offset in the message
  bool is_bad_index = false;
};
thread_local LastError last_error;

infiniopStatus_t record(std::string_view subject, Status status, const char* message,
                        size_t prefix_size = 0, bool is_bad_index = false) {
  std::snprintf(last_error.message.data(), last_error.message.size(), "%.*s: %s",
                static_cast<int>(subject.size()), subject.data(), message);
  last_error.cause =
      std::min(subject.size() + 2 + prefix_size, std::strlen(last_error.message.data()));
  last_error.is_bad_index = is_bad_index;
  return static_cast<infiniopStatus_t>(status);
}

}  // namespace

infiniopStatus_t record_failure(std::string_view subject) noexcept {
  try {
    throw;
  } catch (const Error& error) {
    return record(subject, error.status(), error.what(), error.prefix_size(), error.is_bad_index());
  } catch (const std::bad_alloc&) {
    return record(subject, Status::kNoMemory, "out of memory");
  } catch (const std::exception& error) {
    return record(subject, Status::kExecutionFailed, error.what());
  } catch (...) {
    return record(subject, Status::kExecutionFailed, "unknown failure");
  }
}

}  // namespace tilework::abi

using tilework::abi::last_error;

const char* infiniopGetLastError() { return last_error.message.data(); }
const char* infiniopGetLastErrorCause() { return &last_error.message[last_error.cause]; }
int infiniopLastErrorIsBadIndex() { return last_error.is_bad_index ? 1 : 0; }
