// Shape beside the std::vector that it stands in for, on both sides of its move to the heap.
#include "support/array.h"

#include <gtest/gtest.h>

#include <vector>

namespace tests {
namespace {

using Reference = std::vector<int64_t>;

template <class List>
void edit_list(List& list, List& other, uint64_t draw) {
  const size_t count = draw / 16 % 9;
  const auto at = list.begin() + draw / 256 % (list.size() + 1);
  const auto value = static_cast<int64_t>(draw);
  switch (draw % 10) {
    case 0:
      return list.push_back(value);
    case 1:
      return list.resize(count, value);
    case 2:
      list.insert(at, count, value);
      return;
    case 3:
      list.insert(at, other.begin(), other.end());
      return;
    case 4:
      list.erase(at, at + std::min<ptrdiff_t>(count, list.end() - at));
      return;
    case 5:
      list = other;
      return;
    case 6:
      list = List(other);
      return;
    case 7:
      list = {value, -1, 3};
      return;
    default:
      return std::swap(list, other);
  }
}

TEST(Shape, ActsAsAVector) {
  Random random(1);
  Shape a, b;
  Reference expected_a, expected_b;
  for (int step = 0; step < 5000; ++step) {
    const uint64_t draw = random.between(0, int64_t{1} << 40);
    edit_list(a, b, draw);
    edit_list(expected_a, expected_b, draw);
    ASSERT_EQ(Reference(a.begin(), a.end()), expected_a) << step;
    ASSERT_EQ(Reference(b.rbegin(), b.rend()), Reference(expected_b.rbegin(), expected_b.rend()))
        << step;
    ASSERT_EQ(a == b, expected_a == expected_b) << step;
    ASSERT_EQ(a < b, expected_a < expected_b) << step;
  }
}

}  // namespace
}  // namespace tests
