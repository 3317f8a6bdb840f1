#include <link.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <climits>

#include "os/futex.h"
#include "os/process.h"

namespace tilework::os {
namespace {

// FUTEX_WAIT_PRIVATE and FUTEX_WAKE_PRIVATE, which musl has no header for.
constexpr int kFutexWait = 128, kFutexWake = 129;

}  // namespace

// std::atomic's own wait would first yield the core.
void sleep_while(std::atomic<uint32_t>& word, uint32_t value) {
  syscall(SYS_futex, &word, kFutexWait, value, nullptr);
}

void wake(std::atomic<uint32_t>& word) { syscall(SYS_futex, &word, kFutexWake, INT_MAX); }

unsigned long long count_loaded_libraries() {
  unsigned long long count = 0;
  const auto read = [](dl_phdr_info* first, size_t /*size*/, void* into) {
    *static_cast<unsigned long long*>(into) = first->dlpi_adds;
    return 1;
  };
  dl_iterate_phdr(read, &count);
  return count;
}

}  // namespace tilework::os
