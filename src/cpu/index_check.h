// The pass that checks index values before an operator writes anything.
#pragma once

#include <atomic>

#include "cpu/map.h"

namespace tilework::cpu {

class IndexCheck {
 public:
  // Every value of `indices` must lie in [-size, size).
  IndexCheck(std::string_view name, const Tensor& indices, int64_t size, const Machine& machine);

  // Throws, naming the first bad value and its position.
  void run(const void* data) const;

 private:
  [[noreturn]] void report(const std::byte* data) const;

  std::string_view name_;
  Tensor distinct_;  // without the axes along which it only repeats
  int64_t size_;
  Map map_;
  MapKernel kernel_;
};

struct IndexRange {
  int64_t size;
  std::atomic<bool>* violated;
};

TILEWORK_DECLARE_PER_ISA(MapKernel index_check_kernel(int64_t width);)

}  // namespace tilework::cpu
