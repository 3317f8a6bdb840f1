#include "signals.h"

#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>
#include <chrono>
#include <ctime>

#include "errors.h"

namespace native {
namespace {

using namespace std::chrono_literals;
using std::chrono::nanoseconds;

// Only a thread that has the GIL can ask for signals, so a run asks no more often than this.
constexpr nanoseconds kBetweenChecks = 10ms;

thread_local nanoseconds next_check{};

// It advances by milliseconds, and is several times as cheap as the precise clock.
nanoseconds coarse_now() {
  timespec now;
  clock_gettime(CLOCK_MONOTONIC_COARSE, &now);
  return std::chrono::seconds(now.tv_sec) + nanoseconds(now.tv_nsec);
}

}  // namespace

void watch_for_signals() { next_check = std::max(next_check, coarse_now() + kBetweenChecks); }

int signal_has_raised(void* /*context*/) {
  if (coarse_now() < next_check) return 0;
  // Python runs handlers on the main thread alone.
  if (syscall(SYS_gettid) != getpid()) {
    next_check = coarse_now() + 1s;
    return 0;
  }
  const auto start = std::chrono::steady_clock::now();
  const nb::gil_scoped_acquire locked;
  // Where other threads keep the GIL busy, waiting for it may take a percent of the time.
  const nanoseconds waited = std::chrono::steady_clock::now() - start;
  next_check = coarse_now() + std::clamp<nanoseconds>(100 * waited, kBetweenChecks, 500ms);
  return PyErr_Occurred() != nullptr || PyErr_CheckSignals() != 0 ? 1 : 0;
}

}  // namespace native
