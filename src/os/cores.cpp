#include "os/cores.h"

#include <bit>
#include <mutex>

#include "os/hardware.h"

namespace tilework::os {

void Processors::add(int processor) {
  if (processor >= 0 && processor < kMost) words_[processor / 64] |= uint64_t{1} << processor % 64;
}

int Processors::count_cores(const std::vector<int>& core_of) const {
  Processors cores;
  for (int word = 0; word < kMost / 64; ++word) {
    for (uint64_t left = words_[word]; left != 0; left &= left - 1) {
      const int processor = 64 * word + std::countr_zero(left);
      cores.add(processor < std::ssize(core_of) ? core_of[processor] : processor);
    }
  }
  int count = 0;
  for (const uint64_t word : cores.words_) count += word != 0 ? std::popcount(word) : 0;
  return count;
}

int count_cores(const Processors& processors) {
  static std::once_flag once;
  static const std::vector<int>* core_of = nullptr;  // kept for threads that outlive the statics
  try {
    std::call_once(once, [] { core_of = new std::vector(read_cores()); });
  } catch (const std::bad_alloc&) {
    return processors.count_cores({});
  }
  return processors.count_cores(*core_of);
}

}  // namespace tilework::os
