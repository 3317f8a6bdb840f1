// What macOS does otherwise than Linux, within POSIX.
#include <mach-o/dyld.h>
#include <sys/sysctl.h>

#include "core/integer.h"
#include "os/cores.h"
#include "os/futex.h"
#include "os/hardware.h"
#include "os/pages.h"
#include "os/process.h"
#include "os/quota.h"

namespace tilework::os {
namespace {

// 0 if there is no such setting. Some have 32 bits, which come first.
int64_t read_setting(const char* name) {
  int64_t value = 0;
  size_t size = sizeof value;
  return sysctlbyname(name, &value, &size, nullptr, 0) == 0 ? value : 0;
}

// Efficiency cores are several times slower, and each call would wait for their last items.
int count_fast_cores() {
  const int64_t fast = read_setting("hw.perflevel0.physicalcpu");
  return static_cast<int>(fast > 0 ? fast : read_setting("hw.physicalcpu"));
}

}  // namespace

// There are no affinity masks, so the cores stand for the processors.
Processors Processors::of_this_thread() {
  Processors all;
  for (int core = count_fast_cores(); core-- > 0;) all.add(core);
  return all;
}

std::vector<int> read_cores() { return {}; }

int processor_quota() { return kMostCores; }

// Swap grows on demand, and compressed memory comes before it.
int64_t read_memory() {
  const int64_t bytes = read_setting("hw.memsize");
  return bytes > 0 ? 2 * bytes : kSizeLimit;
}

int64_t read_cache_bytes(int level) {
  const int64_t shared = read_setting("hw.perflevel0.l2cachesize");
  if (shared == 0) return read_setting(level == 2 ? "hw.l2cachesize" : "hw.l3cachesize");
  return level == 2 ? shared / std::max<int64_t>(read_setting("hw.perflevel0.cpusperl2"), 1)
                    : shared;
}

bool has_dot_products() { return read_setting("hw.optional.arm.FEAT_DotProd") != 0; }

// The system's own calls for these are private before macOS 14.4.
void sleep_while(std::atomic<uint32_t>& word, uint32_t value) { word.wait(value); }
void wake(std::atomic<uint32_t>& word) { word.notify_all(); }

unsigned long long count_loaded_libraries() { return _dyld_image_count(); }

void populate_pages(void* /*data*/, int64_t /*bytes*/) {}
void prefer_huge_pages(void* /*data*/, int64_t /*bytes*/) {}
void discard_pages(const void* /*data*/, int64_t /*bytes*/) {}

}  // namespace tilework::os
