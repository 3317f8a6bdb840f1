// Replaces operator new to count its calls, and to make one fail.
#include <atomic>
#include <cstdlib>
#include <new>

#include "support/fixtures.h"
#include "support/system.h"

namespace {

std::atomic<int64_t> count{0}, doomed{-1};

void* allocate(size_t size, size_t alignment) {
  if (count++ == doomed) throw std::bad_alloc();
  void* const memory = tests::allocate_aligned(std::max<size_t>(size, 1), alignment);
  if (memory == nullptr) throw std::bad_alloc();
  return memory;
}

}  // namespace

int64_t tests::allocations() { return count; }
void tests::fail_allocation_after(int64_t granted) { doomed = granted < 0 ? -1 : count + granted; }

void* operator new(size_t size) { return allocate(size, alignof(std::max_align_t)); }
void* operator new(size_t size, std::align_val_t unit) {
  return allocate(size, static_cast<size_t>(unit));
}
void* operator new(size_t size, const std::nothrow_t& /*tag*/) noexcept {
  return tests::allocate_aligned(size, alignof(std::max_align_t));
}
void operator delete(void* memory) noexcept { tests::free_aligned(memory); }
void operator delete(void* memory, size_t /*size*/) noexcept { tests::free_aligned(memory); }
void operator delete(void* memory, std::align_val_t /*unit*/) noexcept {
  tests::free_aligned(memory);
}
void operator delete(void* memory, size_t /*size*/, std::align_val_t /*unit*/) noexcept {
  tests::free_aligned(memory);
}
