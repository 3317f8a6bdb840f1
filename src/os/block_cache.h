// Reuses large blocks of memory while weights are packed.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>

namespace tilework::os {

// While a cache is alive, it keeps a few of the blocks from allocate_lines() that its thread frees,
// and gives them to that thread's next requests of about the same size. Packing frees one weight
// just before it allocates the next, and writing to pages that are already mapped is several times
// as fast as faulting in new ones. The destructor frees what is left.
class BlockCache {
 public:
  struct Block {
    std::byte* memory = nullptr;  // from operator new
    int64_t bytes = 0;
  };

  BlockCache();
  BlockCache(const BlockCache&) = delete;
  BlockCache& operator=(const BlockCache&) = delete;
  ~BlockCache();

  // Both use the calling thread's innermost cache, if it has one.
  static Block allocate(int64_t bytes);
  static void free(Block block);

 private:
  BlockCache* outer_;
  std::array<Block, 4> blocks_{};  // the latest first
};

}  // namespace tilework::os
