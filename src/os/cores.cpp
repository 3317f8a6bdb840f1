#include "os/cores.h"

#include <sched.h>
#include <unistd.h>

#include <bit>
#include <fstream>
#include <mutex>

#include "core/text.h"

namespace tilework::os {

Processors Processors::of_this_thread() {
  Processors mask;
  sched_getaffinity(0, sizeof mask.words_, reinterpret_cast<cpu_set_t*>(mask.words_.data()));
  return mask;
}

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

std::vector<int> read_cores(const std::string& root, int count) {
  std::vector<int> core_of;
  for (int processor = 0; processor < count; ++processor) {
    // A list such as "3,67" or "2-3", in rising order.
    std::ifstream siblings(
        text(root, "/sys/devices/system/cpu/cpu", processor, "/topology/thread_siblings_list"));
    int first = 0;
    core_of.push_back(siblings >> first ? first : processor);
  }
  return core_of;
}

int count_cores(const Processors& processors) {
  static std::once_flag once;
  static const std::vector<int>* core_of = nullptr;  // kept for threads that outlive the statics
  try {
    std::call_once(once, [] {
      core_of = new std::vector(read_cores("", static_cast<int>(sysconf(_SC_NPROCESSORS_CONF))));
    });
  } catch (const std::bad_alloc&) {
    return processors.count_cores({});
  }
  return processors.count_cores(*core_of);
}

}  // namespace tilework::os
