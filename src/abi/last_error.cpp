#include <array>
#include <cstdio>
#include <new>

#include "abi/boundary.h"

namespace tilework::abi {
namespace {

// A fixed buffer, so that running out of memory can be reported too.
thread_local std::array<char, 1024> last_error{};

infiniopStatus_t record(std::string_view subject, Status status, const char* message) {
  std::snprintf(last_error.data(), last_error.size(), "%.*s: %s", static_cast<int>(subject.size()),
                subject.data(), message);
  return static_cast<infiniopStatus_t>(status);
}

}  // namespace

infiniopStatus_t record_failure(std::string_view subject) noexcept {
  try {
    throw;
  } catch (const Error& error) {
    return record(subject, error.status(), error.what());
  } catch (const std::bad_alloc&) {
    return record(subject, Status::kNoMemory, "out of memory");
  } catch (const std::exception& error) {
    return record(subject, Status::kExecutionFailed, error.what());
  } catch (...) {
    return record(subject, Status::kExecutionFailed, "unknown failure");
  }
}

}  // namespace tilework::abi

const char* infiniopGetLastError() { return tilework::abi::last_error.data(); }
