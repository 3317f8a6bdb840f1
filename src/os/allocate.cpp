#include <sys/mman.h>

#include <new>

#include "core/workspace.h"
#include "os/block_cache.h"

namespace tilework {
namespace {

#if defined(__SANITIZE_ADDRESS__)
constexpr bool kChecksAddresses = true;
#elif defined(__has_feature)
constexpr bool kChecksAddresses = __has_feature(address_sanitizer);
#else
constexpr bool kChecksAddresses = false;
#endif

}  // namespace

std::shared_ptr<std::byte> allocate_lines(int64_t bytes) {
  if constexpr (kChecksAddresses) {  // spare bytes around the block would hide a small overrun
    constexpr std::align_val_t kAlignment{kCacheLine};
    return {static_cast<std::byte*>(operator new(bytes, kAlignment)),
            [=](std::byte* data) { operator delete(data, kAlignment); }};
  }
  // Aligned here, since glibc cannot reuse a freed block for an aligned request of the same size.
  const os::BlockCache::Block block = os::BlockCache::allocate(bytes + kCacheLine - 1);
  std::byte* const data =
      block.memory + (-reinterpret_cast<intptr_t>(block.memory) & (kCacheLine - 1));
  // Streaming through small pages waits for the page tables, the more so in a virtual machine.
  constexpr int64_t kHugePage = int64_t{2} << 20, kLeastBytes = 2 * kHugePage;
  const int64_t before = -reinterpret_cast<intptr_t>(data) & (kHugePage - 1);
  if (bytes >= kLeastBytes)
    madvise(data + before, (bytes - before) / kHugePage * kHugePage, MADV_HUGEPAGE);
  return {data, [=](std::byte* /*data*/) { os::BlockCache::free(block); }};
}

}  // namespace tilework
