// Sleeps on a word, and wakes those who do.
#pragma once

#include <atomic>
#include <cstdint>

namespace tilework::os {

// It may return early.
void sleep_while(std::atomic<uint32_t>& word, uint32_t value);
void wake(std::atomic<uint32_t>& word);

}  // namespace tilework::os
