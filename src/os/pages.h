// Hints about the pages of a block of memory. A system may ignore them.
#pragma once

#include <cstdint>

namespace tilework::os {

// Maps all of a fresh block at once, which is quicker than a fault for each page.
void populate_pages(void* data, int64_t bytes);

// Streaming through small pages waits for the page tables, the more so in a virtual machine.
void prefer_huge_pages(void* data, int64_t bytes);

// For a block that is about to be freed. malloc would keep the pages of one of up to 32 MB, in a
// heap for each thread.
void discard_pages(const void* data, int64_t bytes);

}  // namespace tilework::os
