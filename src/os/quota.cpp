#include "os/quota.h"

#include <mutex>

#include "os/hardware.h"

namespace tilework::os {

int64_t machine_memory() noexcept try {
  static std::once_flag once;
  static int64_t bytes = 0;
  std::call_once(once, [] { bytes = read_memory(); });
  return bytes;
} catch (const std::exception&) {
  return 0;  // there was no memory even to ask
}

}  // namespace tilework::os
