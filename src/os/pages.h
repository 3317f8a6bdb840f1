// Takes memory from the system, and gives it back.
#pragma once

#include <sys/mman.h>
#include <unistd.h>

#include <cstdint>

namespace tilework::os {

// Maps all of a fresh block at once, which is quicker than a fault for each page. It is only a
// hint.
inline void populate_pages([[maybe_unused]] void* data, [[maybe_unused]] int64_t bytes) {
#ifdef MADV_POPULATE_WRITE
  constexpr int64_t kFewestBytes = int64_t{32} << 10;
  if (bytes < kFewestBytes) return;
  const int64_t before = reinterpret_cast<intptr_t>(data) & (sysconf(_SC_PAGESIZE) - 1);
  madvise(static_cast<char*>(data) - before, bytes + before, MADV_POPULATE_WRITE);
#endif
}

// For a block that is about to be freed. malloc would keep the pages of one of up to 32 MB, in a
// heap for each thread.
inline void discard_pages(const void* data, int64_t bytes) {
  constexpr int64_t kFewestBytes = int64_t{1} << 20;
  if (bytes < kFewestBytes) return;
  const int64_t page = sysconf(_SC_PAGESIZE);
  const int64_t before = -reinterpret_cast<intptr_t>(data) & (page - 1);
  madvise(static_cast<char*>(const_cast<void*>(data)) + before, (bytes - before) / page * page,
          MADV_DONTNEED);
}

}  // namespace tilework::os
