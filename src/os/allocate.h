// Where allocate_lines() takes its memory from.
#pragma once

#include <cstdint>
#include <optional>

namespace tilework::os {

struct HostAllocator {
  void* (*allocate)(void* context, uint64_t size, uint64_t alignment);
  void (*release)(void* context, void* data, uint64_t size);
  void* context;
};

// Without one it is operator new. A block goes back to whichever gave it.
void set_allocator(const std::optional<HostAllocator>& allocator);

// Says that a block will be freed unread, so that its pages can go back to the system.
void expect_free(const void* data, int64_t bytes);

}  // namespace tilework::os
