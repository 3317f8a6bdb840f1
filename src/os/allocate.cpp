#include <sys/mman.h>

#include <new>

#include "core/workspace.h"

namespace tilework {

std::shared_ptr<std::byte> allocate_lines(int64_t bytes) {
  // Aligned here, since glibc cannot reuse a freed block for an aligned request of the same size.
  auto* const block = static_cast<std::byte*>(operator new(bytes + kCacheLine - 1));
  std::byte* const data = block + (-reinterpret_cast<intptr_t>(block) & (kCacheLine - 1));
  // Streaming through small pages waits for the page tables, the more so in a virtual machine.
  constexpr int64_t kHugePage = int64_t{2} << 20, kLeastBytes = 2 * kHugePage;
  const int64_t before = -reinterpret_cast<intptr_t>(data) & (kHugePage - 1);
  if (bytes >= kLeastBytes)
    madvise(data + before, (bytes - before) / kHugePage * kHugePage, MADV_HUGEPAGE);
  return {data, [=](std::byte* /*data*/) { operator delete(block); }};
}

}  // namespace tilework
