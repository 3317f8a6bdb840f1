// A common element is a solution of sum(stride * index) = goal with bounded indices, over the axes
// of both tensors: counted from a's lowest address upward, and from b's highest downward.
#include "core/overlap.h"

#include <array>
#include <cstdlib>
#include <functional>
#include <numeric>
#include <span>

namespace tilework {
namespace {

class IndexSearch {
 public:
  IndexSearch(const Tensor& a, const Tensor& b) {
    for (const Tensor* tensor : {&a, &b}) {
      for (int axis = 0; axis < tensor->rank(); ++axis)
        add(std::abs(tensor->byte_stride(axis)), tensor->shape[axis] - 1);
    }
    std::ranges::sort(std::span(terms_).first(count_), std::greater(), &Term::stride);
    for (size_t i = count_; i-- > 0;) {
      terms_[i].reach = terms_[i + 1].reach + terms_[i].stride * terms_[i].last;
      terms_[i].divisor = std::gcd(terms_[i + 1].divisor, terms_[i].stride);
    }
  }

  bool may_reach(int64_t goal, size_t first = 0) {  // NOLINT(misc-no-recursion)
    if (first == count_) return goal == 0;
    const Term& term = terms_[first];
    if (goal % term.divisor != 0) return false;
    const int64_t least =
        std::max<int64_t>(ceil_div(goal - terms_[first + 1].reach, term.stride), 0);
    for (int64_t i = least; i <= term.last && i * term.stride <= goal; ++i) {
      if (--steps_left_ < 0 || may_reach(goal - i * term.stride, first + 1)) return true;
    }
    return false;
  }

 private:
  struct Term {
    int64_t stride, last;
    int64_t reach, divisor;  // of this term and the later ones together
  };

  void add(int64_t stride, int64_t last) {
    if (stride == 0) return;
    size_t i = 0;
    while (i < count_ && terms_[i].stride != stride) ++i;
    terms_[i].stride = stride;
    terms_[i].last += last;
    count_ = std::max(count_, i + 1);
  }

  std::array<Term, 2 * kMaxRank + 1> terms_{};
  size_t count_ = 0;
  int64_t steps_left_ = 1 << 20;
};

}  // namespace

bool may_share_elements(const Tensor& a, const Tensor& b, int64_t distance) {
  const int64_t highest_of_b = distance + b.extent().end - size_of(b.type);
  return IndexSearch(a, b).may_reach(highest_of_b - a.extent().begin);
}

}  // namespace tilework
