// The processors that a thread may run on, and the cores that they belong to.
#pragma once

#include <array>
#include <cstdint>
#include <vector>

namespace tilework::os {

// Logical processors, by the system's numbers.
class Processors {
 public:
  static constexpr int kMost = 8192;

  // The calling thread's affinity mask; empty if the system does not tell it.
  static Processors of_this_thread();

  void add(int processor);
  bool operator==(const Processors&) const = default;

  // `core_of` is from read_cores. A processor past its end is a core of its own.
  int count_cores(const std::vector<int>& core_of) const;

 private:
  std::array<uint64_t, kMost / 64> words_{};
};

// On this machine.
int count_cores(const Processors& processors);

}  // namespace tilework::os
