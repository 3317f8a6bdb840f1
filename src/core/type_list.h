// Tables whose rows are types, held as a std::tuple.
#pragma once

#include <cstddef>
#include <tuple>
#include <type_traits>

#include "core/portable.h"

namespace tilework {

// The position of T in the list, or the list's size if it is not there.
template <class T, class List>
inline constexpr size_t kPositionIn = 0;
template <class T, class First, class... Rest>
inline constexpr size_t kPositionIn<T, std::tuple<First, Rest...>> =
    std::is_same_v<T, First> ? 0 : 1 + kPositionIn<T, std::tuple<Rest...>>;

// Calls body(Type{}) for the type at `position`, if that is First or later.
template <class List, size_t First = 0, class Body>
TILEWORK_MATH void with_type_at(size_t position, const Body& body) {
  if constexpr (First < std::tuple_size_v<List>) {
    if (position == First) return body(std::tuple_element_t<First, List>{});
    with_type_at<List, First + 1>(position, body);
  }
}

}  // namespace tilework
