// A plan reserves its scratch memory when it is made, so that running it allocates nothing.
#pragma once

#include <cstddef>
#include <memory>

#include "core/error.h"
#include "core/integer.h"

namespace tilework {

inline constexpr int64_t kCacheLine = 64;

// Uninitialised memory that starts a cache line. It is defined in os/allocate.cpp.
std::shared_ptr<std::byte> allocate_lines(int64_t bytes);

// A reserved array of T, found again from the start of the workspace.
template <class T>
struct Slot {
  int64_t offset = 0;
  T* in(std::byte* workspace) const { return reinterpret_cast<T*>(workspace + offset); }
  const T* in(const std::byte* data) const { return reinterpret_cast<const T*>(data + offset); }
};

class Reservation {
 public:
  // Reserves an array with the given dimensions on cache lines of its own.
  template <class T>
  Slot<T> reserve(std::initializer_list<int64_t> dimensions) {
    const Slot<T> slot{bytes_};
    bytes_ += round_up(saturating_product({saturating_product(dimensions), sizeof(T)}), kCacheLine);
    require(bytes_ <= kSizeLimit, Status::kBadShape,
            "the problem needs more than 2^56 bytes of working memory");
    return slot;
  }

  int64_t bytes() const { return bytes_; }

 private:
  int64_t bytes_ = 0;
};

}  // namespace tilework
