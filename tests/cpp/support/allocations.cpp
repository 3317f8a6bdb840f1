// Replaces operator new to count its calls.
#include <atomic>
#include <cstdlib>
#include <new>

#include "support/fixtures.h"

namespace {

std::atomic<int64_t> count{0};

void* allocate(size_t size, size_t alignment) {
  ++count;
  void* memory = nullptr;
  if (posix_memalign(&memory, alignment, size + 1) != 0) throw std::bad_alloc();
  return memory;
}

}  // namespace

int64_t tests::allocations() { return count; }

void* operator new(size_t size) { return allocate(size, alignof(std::max_align_t)); }
void* operator new(size_t size, std::align_val_t unit) {
  return allocate(size, static_cast<size_t>(unit));
}
void operator delete(void* memory) noexcept { std::free(memory); }
void operator delete(void* memory, size_t /*size*/) noexcept { std::free(memory); }
void operator delete(void* memory, std::align_val_t /*unit*/) noexcept { std::free(memory); }
