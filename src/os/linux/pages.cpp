#include "os/pages.h"

#include <sys/mman.h>
#include <unistd.h>

namespace tilework::os {
namespace {

// For the whole pages of this size that the block has.
void advise_within(const void* data, int64_t bytes, int64_t page, int advice) {
  const int64_t before = -reinterpret_cast<intptr_t>(data) & (page - 1);
  madvise(static_cast<char*>(const_cast<void*>(data)) + before, (bytes - before) / page * page,
          advice);
}

}  // namespace

void populate_pages(void* data, int64_t bytes) {
  constexpr int kPopulateWrite = 23;  // of Linux 5.14, which older headers lack
  if (bytes < int64_t{32} << 10) return;
  const int64_t before = reinterpret_cast<intptr_t>(data) & (sysconf(_SC_PAGESIZE) - 1);
  madvise(static_cast<char*>(data) - before, bytes + before, kPopulateWrite);
}

void prefer_huge_pages(void* data, int64_t bytes) {
  constexpr int64_t kHugePage = int64_t{2} << 20;
  if (bytes >= 2 * kHugePage) advise_within(data, bytes, kHugePage, MADV_HUGEPAGE);
}

void discard_pages(const void* data, int64_t bytes) {
  if (bytes >= int64_t{64} << 10) advise_within(data, bytes, sysconf(_SC_PAGESIZE), MADV_DONTNEED);
}

}  // namespace tilework::os
