// Gives memory back to the system.
#pragma once

#include <sys/mman.h>
#include <unistd.h>

#include <cstdint>

namespace tilework::os {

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
