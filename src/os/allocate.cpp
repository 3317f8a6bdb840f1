#include "os/allocate.h"

#include <atomic>
#include <new>

#include "core/workspace.h"
#include "os/block_cache.h"
#include "os/fork_safe_mutex.h"
#include "os/pages.h"

namespace tilework {
namespace {

#if defined(__SANITIZE_ADDRESS__)
constexpr bool kChecksAddresses = true;
#elif defined(__has_feature)
constexpr bool kChecksAddresses = __has_feature(address_sanitizer);
#else
constexpr bool kChecksAddresses = false;
#endif

std::atomic<bool> has_host_allocator{false};
std::optional<os::HostAllocator> host_allocator;  // under innermost_mutex

std::optional<os::HostAllocator> find_host_allocator() {
  if (!has_host_allocator) return std::nullopt;
  const std::scoped_lock lock(innermost_mutex);
  return host_allocator;
}

std::shared_ptr<std::byte> allocate_from(const os::HostAllocator& host, int64_t bytes) {
  const uint64_t size = round_up(std::max<int64_t>(bytes, 1), kCacheLine);
  auto* const memory = static_cast<std::byte*>(host.allocate(host.context, size, kCacheLine));
  if (memory == nullptr) throw std::bad_alloc();
  std::shared_ptr<std::byte> block(
      memory, [=](std::byte* data) { host.release(host.context, data, size); });
  require(reinterpret_cast<intptr_t>(memory) % kCacheLine == 0, Status::kBadParam,
          "the allocator gave a misaligned block; expected a multiple of ", kCacheLine);
  return block;
}

}  // namespace

void os::set_allocator(const std::optional<HostAllocator>& allocator) {
  const std::scoped_lock lock(innermost_mutex);
  host_allocator = allocator;
  has_host_allocator = allocator.has_value();
}

// A host may well want to keep its pages.
void os::expect_free(const void* data, int64_t bytes) {
  if (!has_host_allocator) discard_pages(data, bytes);
}

std::shared_ptr<std::byte> allocate_lines(int64_t bytes) {
  if (const auto host = find_host_allocator()) return allocate_from(*host, bytes);
  if constexpr (kChecksAddresses) {  // spare bytes around the block would hide a small overrun
    constexpr std::align_val_t kAlignment{kCacheLine};
    return {static_cast<std::byte*>(operator new(bytes, kAlignment)),
            [=](std::byte* data) { operator delete(data, kAlignment); }};
  }
  // Aligned here, since glibc cannot reuse a freed block for an aligned request of the same size.
  const os::BlockCache::Block block = os::BlockCache::allocate(bytes + kCacheLine - 1);
  std::byte* const data =
      block.memory + (-reinterpret_cast<intptr_t>(block.memory) & (kCacheLine - 1));
  os::prefer_huge_pages(data, bytes);
  return {data, [=](std::byte* /*data*/) { os::BlockCache::free(block); }};
}

}  // namespace tilework
