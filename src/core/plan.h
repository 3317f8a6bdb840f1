// A checked problem bound to one device's algorithm.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <string>

namespace tilework {

// The data of one run, in the order of the operator's prototype.
struct Call {
  std::array<const void*, 4> inputs{};
  std::array<void*, 3> outputs{};
  std::byte* workspace = nullptr;  // a plan gets it aligned to a cache line
  void* stream = nullptr;
  std::string_view origin;  // in a graph, the words that open a message about this step
};

// Immutable once made: any number of threads may run it, each with its own workspace.
class Plan {
 public:
  Plan() = default;
  Plan(const Plan&) = delete;
  Plan& operator=(const Plan&) = delete;
  virtual ~Plan() = default;

  // Allocates nothing. For bad values in the inputs, a CPU plan throws before it writes any
  // output; a GPU plan only queues its work, which raises the stream's flag.
  virtual void run(const Call& call) const = 0;

  virtual int64_t workspace_bytes() const { return 0; }

  virtual bool raises_flag() const { return false; }

  // One line: algorithm, instruction set, tiles, split over cores.
  virtual std::string describe() const = 0;
};

}  // namespace tilework
