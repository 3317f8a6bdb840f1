// Selects and sorts distinct values without a branch on any comparison. On scores, the standard
// library's versions lose most of their time to branches that cannot be predicted.
#pragma once

#include <algorithm>
#include <bit>
#include <cstdint>

namespace tilework {
namespace quicksort {

inline constexpr int64_t kFew = 8;

// Around the median of three, whose place it returns.
template <class T>
T* partition(T* first, T* last) {
  const auto order = [](T& a, T& b) {
    const bool swaps = b < a;
    const T pair[]{a, b};
    a = pair[swaps];
    b = pair[!swaps];
  };
  T &middle = first[(last - first) / 2], &back = last[-1];
  order(*first, middle);
  order(*first, back);
  order(back, middle);
  const T pivot = back;
  T* boundary = first;
  for (T* at = first; at < last - 1; ++at) {
    const T value = *at;
    *at = *boundary;
    *boundary = value;
    boundary += value < pivot;
  }
  std::swap(*boundary, back);
  return boundary;
}

// Each value goes to the place that is the number of those below it.
template <class T>
void sort_few(T* first, T* last) {
  T values[kFew];
  const T* const end = std::copy(first, last, values);
  for (const T* value = values; value < end; ++value) {
    int64_t below = 0;
    for (const T* other = values; other < end; ++other) below += *other < *value;
    first[below] = *value;
  }
}

// Gives those from `from` up to `to` their places. After `rounds` the pivots have been too poor.
template <class T>
// NOLINTNEXTLINE(misc-no-recursion): `rounds` bounds the depth
void settle(T* first, T* last, const T* from, const T* to, int rounds) {
  while (first < to && from < last) {
    if (last - first <= kFew) return sort_few(first, last);
    if (rounds-- == 0) return std::sort(first, last);
    T* const pivot = partition(first, last);
    settle(first, pivot, from, to, rounds);
    first = pivot + 1;
  }
}

}  // namespace quicksort

// Gives [from, to) the values that it would have if all of [first, last) were sorted, and leaves
// the lesser ones before it. No two values may be equal.
template <class T>
void sort_part(T* first, T* last, const T* from, const T* to) {
  const auto levels = static_cast<int>(std::bit_width(static_cast<uint64_t>(last - first)));
  quicksort::settle(first, last, from, to, 2 * levels);
}

}  // namespace tilework
