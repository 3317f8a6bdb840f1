// Random bits as a function of a key and a counter, so that any thread can draw any of them.
#pragma once

#include <cstdint>

namespace tilework {

// The constants are those of SplitMix64 (Steele, Lea and Flood, 2014), with Stafford's 13th mixer.
constexpr uint64_t mix_bits(uint64_t x) {
  x = (x ^ x >> 30) * 0xbf58476d1ce4e5b9;
  x = (x ^ x >> 27) * 0x94d049bb133111eb;
  return x ^ x >> 31;
}

constexpr uint64_t random_bits(uint64_t key, uint64_t counter) {
  return mix_bits(key + (counter + 1) * 0x9e3779b97f4a7c15);
}

}  // namespace tilework
