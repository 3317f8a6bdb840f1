#include "core/workspace.h"

#include <sys/mman.h>

#include <new>

namespace tilework {

std::shared_ptr<std::byte> allocate_lines(int64_t bytes) {
  constexpr std::align_val_t kAlignment{kCacheLine};
  auto* const data = static_cast<std::byte*>(operator new(bytes, kAlignment));
  // Streaming through small pages waits for the page tables, the more so in a virtual machine.
  // What fits the caches gains nothing from huge ones, and would only take more memory.
  constexpr int64_t kHugePage = int64_t{2} << 20, kLeastBytes = 8 * kHugePage;
  const int64_t before = -reinterpret_cast<intptr_t>(data) & (kHugePage - 1);
  if (bytes >= kLeastBytes)
    madvise(data + before, (bytes - before) / kHugePage * kHugePage, MADV_HUGEPAGE);
  return {data, [=](std::byte* memory) { operator delete(memory, kAlignment); }};
}

}  // namespace tilework
