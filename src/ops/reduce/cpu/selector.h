// The first few elements of a slice, in order.
#pragma once

#include "core/quicksort.h"
#include "core/scalar.h"
#include "ops/reduce/cpu/order_kernels.h"

namespace tilework::order {

// The lowest comes first.
struct Candidate {
  uint64_t key;
  int64_t step;  // at which the pass met it

  bool operator<(const Candidate& other) const { return rank() < other.rank(); }
  unsigned __int128 rank() const {
    return static_cast<unsigned __int128>(key) << 64 | static_cast<uint64_t>(step);
  }
};

// One pass keeps the elements that beat the last of the best so far. When it has twice as many as
// are wanted, it drops the worse half.
template <class Bits>
class Selector {
 public:
  Selector(DataType type, const Slices& slices, Order order, cpu::Isa isa)
      : length_(slices.length),
        inner_(slices.inner),
        order_(order),
        fields_(type),
        skip_(kFloats.contains(type) && inner_ == 1 && !order.latest
                  ? TILEWORK_FOR_ISA(isa, skip_kernel)(type)
                  : nullptr) {}

  int64_t room_for(int64_t count) const { return std::min(2 * count + 32, length_ + 1); }
  int64_t index_at(int64_t step) const { return order_.latest ? length_ - 1 - step : step; }

  // Leaves them at `first`, which has room_for(count).
  void select(const Bits* x, int64_t count, Candidate* first) const {
    const int64_t room = room_for(count);
    Candidate *const nth = first + count - 1, *end = first;
    uint64_t bar = ~uint64_t{0};
    const Bits* at_bar = nullptr;
    for (int64_t step = 0; step < length_; ++step) {
      if (at_bar != nullptr && step % kWidestVector == 0) {
        step += skip_(x + step, length_ - step, at_bar, order_.largest);
        if (step == length_) break;
      }
      const uint64_t key = key_of(x[index_at(step) * inner_]);
      if (key >= bar && step >= room) continue;
      *end++ = {key, step};
      if (end < first + room) continue;
      sort_part(first, end, nth, nth + 1);
      end = nth + 1;
      bar = nth->key;
      if (skip_ != nullptr) at_bar = x + nth->step;
    }
    sort_part(first, end, first, nth + 1);
  }

 private:
  static constexpr int64_t kWidestVector = 16;

  uint64_t key_of(uint64_t bits) const {
    if (fields_.is_nan(bits)) return order_.nan_first ? 0 : ~uint64_t{0};
    const uint64_t size = bits & ~fields_.sign;
    const uint64_t rising = !fields_.is_float() ? bits ^ fields_.sign
                            : size == bits      ? fields_.sign + size
                                                : fields_.sign - size;
    return order_.largest ? ~rising : rising;
  }

  int64_t length_, inner_;
  Order order_;
  BitFields fields_;
  SkipKernel skip_;
};

}  // namespace tilework::order
