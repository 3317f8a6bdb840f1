#include "os/hardware.h"

#include <sched.h>
#include <sys/auxv.h>
#include <sys/sysinfo.h>
#include <unistd.h>

#include "core/integer.h"
#include "os/cores.h"
#include "os/linux/files.h"
#include "os/quota.h"

namespace tilework::os {

Processors Processors::of_this_thread() {
  Processors mask;
  sched_getaffinity(0, sizeof mask.words_, reinterpret_cast<cpu_set_t*>(mask.words_.data()));
  return mask;
}

std::vector<int> read_cores() {
  return read_cores("", static_cast<int>(sysconf(_SC_NPROCESSORS_CONF)));
}

int processor_quota() { return read_quota(""); }

int64_t read_memory() {
  struct sysinfo machine{};
  if (sysinfo(&machine) != 0) return kSizeLimit;
  return read_memory_quota("", static_cast<int64_t>(machine.totalram * machine.mem_unit),
                           static_cast<int64_t>(machine.totalswap * machine.mem_unit));
}

int64_t read_cache_bytes([[maybe_unused]] int level) {
#ifdef _SC_LEVEL2_CACHE_SIZE
  return sysconf(level == 2 ? _SC_LEVEL2_CACHE_SIZE : _SC_LEVEL3_CACHE_SIZE);
#else
  return 0;
#endif
}

bool has_dot_products() {
#ifdef __aarch64__
  return (getauxval(AT_HWCAP) & HWCAP_ASIMDDP) != 0;
#else
  return false;
#endif
}

}  // namespace tilework::os
