#include "os/block_cache.h"

#include <new>
#include <utility>

#include "os/pages.h"

namespace tilework::os {
namespace {

// malloc reuses smaller blocks by itself. The upper bound is on all of a cache's blocks together.
constexpr int64_t kFewestCachedBytes = int64_t{64} << 10, kMostCachedBytes = int64_t{16} << 20;

thread_local BlockCache* innermost_cache = nullptr;

BlockCache* cache_for(int64_t bytes) {
  return bytes >= kFewestCachedBytes && bytes <= kMostCachedBytes ? innermost_cache : nullptr;
}

// Packed forms seldom fit the holes that plain weights leave in malloc's heap.
void release(BlockCache::Block block) {
  discard_pages(block.memory, block.bytes);
  operator delete(block.memory);
}

}  // namespace

BlockCache::BlockCache() : outer_(std::exchange(innermost_cache, this)) {}

BlockCache::~BlockCache() {
  innermost_cache = outer_;
  for (const Block& block : blocks_) release(block);
}

BlockCache::Block BlockCache::allocate(int64_t bytes) {
  if (BlockCache* const cache = cache_for(bytes)) {
    for (Block& block : cache->blocks_) {
      if (block.bytes >= bytes && block.bytes <= bytes + bytes / 16)
        return std::exchange(block, {});
    }
  }
  return {static_cast<std::byte*>(operator new(bytes)), bytes};
}

void BlockCache::free(Block block) {
  if (BlockCache* const cache = cache_for(block.bytes)) {
    // The blocks move back as far as a gap or a block of this size, which nothing has asked for.
    const int64_t bytes = block.bytes;
    for (Block& place : cache->blocks_) {
      std::swap(place, block);
      if (block.memory == nullptr || block.bytes == bytes) break;
    }
    int64_t total = 0;
    for (Block& kept : cache->blocks_) {
      total += kept.bytes;
      if (total > kMostCachedBytes) release(std::exchange(kept, {}));
    }
  }
  innermost_cache != nullptr ? release(block) : operator delete(block.memory);
}

}  // namespace tilework::os
