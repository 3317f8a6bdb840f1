// A thread's run of elements, moved in one access of up to 16 bytes where memory allows.
#pragma once

#include <array>

#include "core/portable.h"
#include "cuda/numbers.cuh"

namespace tilework::cuda {

inline constexpr int kPackBytes = 16;

template <class T>
inline constexpr int kPackCount = kPackBytes / sizeof(T);

// Held as whole words, so that no instruction waits for a load until an element is used.
template <class T, int Count = kPackCount<T>>
struct alignas(Count * sizeof(T) < kPackBytes ? Count * sizeof(T) : kPackBytes) Pack {
  static constexpr int kWidth = sizeof(T), kBytes = Count * kWidth;
  using Word = Unsigned<(sizeof(T) >= 4 ? sizeof(T) : kBytes < 4 ? kBytes : 4)>;
  static constexpr int kPerWord = sizeof(Word) / kWidth;

  Word words[Count / kPerWord];

  template <class Element>
  __device__ static Pack of(const Element& element) {
    Pack pack{};
    TILEWORK_UNROLL_ALL
    for (int i = 0; i < Count; ++i) {
      const T value = element(i);
      pack.words[i / kPerWord] |= static_cast<Word>(as<Unsigned<sizeof(T)>>(value))
                                  << i % kPerWord * 8 * kWidth;
    }
    return pack;
  }

  __device__ T operator[](int i) const {
    return from_bits<T>(words[i / kPerWord] >> i % kPerWord * 8 * kWidth);
  }
};

template <class T>
__device__ T load(const std::byte* from) {
  return *reinterpret_cast<const T*>(from);
}

template <class T>
__device__ void store(std::byte* to, const T& value) {
  *reinterpret_cast<T*>(to) = value;
}

// One predicated store to global memory, where the compiler would branch.
template <class T, int Count>
__device__ void store_if(std::byte* to, const Pack<T, Count>& pack, bool present) {
  constexpr size_t kBytes = sizeof pack, kWord = kBytes >= 4 ? 4 : 2;
  using Words = std::array<Unsigned<kWord>, kBytes / kWord>;
  store_words(to, as<Words>(pack), present);
}

__host__ __device__ inline bool is_aligned(const void* address, size_t unit = kPackBytes) {
  return reinterpret_cast<uintptr_t>(address) % unit == 0;
}

template <class T, int Count>
__device__ bool is_one_access(const std::byte* address, int64_t stride, int count) {
  return count == Count &&
         (Count == 1 || (stride == sizeof(T) && is_aligned(address, alignof(Pack<T, Count>))));
}

// The first `count` elements, `stride` bytes apart, and then `rest`.
template <class T, int Count>
__device__ Pack<T, Count> load_pack(const std::byte* from, int64_t stride, int count,
                                    T rest = T{}) {
  if (is_one_access<T, Count>(from, stride, count)) return load<Pack<T, Count>>(from);
  return Pack<T, Count>::of([&](int i) { return i < count ? load<T>(from + i * stride) : rest; });
}

template <class T, int Count>
__device__ void store_pack(std::byte* to, int64_t stride, int count, const Pack<T, Count>& pack) {
  if (is_one_access<T, Count>(to, stride, count)) return store(to, pack);
  TILEWORK_UNROLL_ALL
  for (int i = 0; i < Count; ++i) {
    if (i < count) store(to + i * stride, pack[i]);
  }
}

}  // namespace tilework::cuda
