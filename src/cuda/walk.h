// A loop as a kernel takes it: its innermost axis is cut into packs, and any pack is found from
// its number alone. Numbers and offsets have 64 bits, which costs a kernel that waits for memory
// nothing; a loop of one axis does not divide at all.
#pragma once

#include "core/fold.h"
#include "cuda/divisor.h"

namespace tilework::cuda {

template <int Operands>
class Walk {
 public:
  struct Place {
    int64_t offsets[Operands];
    int count;  // of the pack's elements, which is fewer at the end of a row
  };

  Walk() = default;

  Walk(Loop loop, int pack_count) : pack_count_(pack_count) {
    const LoopAxis row = loop.take_innermost();
    row_size_ = row.size;
    packs_per_row_ = Divisor<int64_t>(ceil_div(row.size, pack_count));
    packs_ = loop.elements() * ceil_div(row.size, pack_count);
    std::copy_n(row.strides.begin(), Operands, strides_);
    std::copy_n(loop.origin.begin(), Operands, origin_);
    for (; !loop.axes.empty(); ++rank_) {
      const LoopAxis axis = loop.take_innermost();
      axes_[rank_].size = Divisor<int64_t>(axis.size);
      std::copy_n(axis.strides.begin(), Operands, axes_[rank_].strides);
    }
  }

  TILEWORK_HOST_DEVICE int64_t packs() const { return packs_; }

  // Between the elements of a pack.
  TILEWORK_HOST_DEVICE int64_t stride(int operand) const { return strides_[operand]; }

  TILEWORK_HOST_DEVICE Place locate(int64_t pack) const {
    Divisor<int64_t>::Result at{0, pack};
    if (rank_ > 0) at = packs_per_row_.divide(pack);
    const int64_t first = at.remainder * pack_count_, left = row_size_ - first;
    Place place{.count = left < pack_count_ ? static_cast<int>(left) : pack_count_};
    for (int i = 0; i < Operands; ++i) place.offsets[i] = origin_[i] + first * strides_[i];
    TILEWORK_UNROLL_NONE
    for (int axis = 0; axis < rank_; ++axis) {
      at = axis + 1 < rank_ ? axes_[axis].size.divide(at.quotient)
                            : Divisor<int64_t>::Result{0, at.quotient};
      for (int i = 0; i < Operands; ++i) place.offsets[i] += at.remainder * axes_[axis].strides[i];
    }
    return place;
  }

 private:
  struct Axis {
    Divisor<int64_t> size;
    int64_t strides[Operands]{};
  };

  int pack_count_ = 1, rank_ = 0;
  int64_t packs_ = 0, row_size_ = 0;
  Divisor<int64_t> packs_per_row_;
  int64_t origin_[Operands]{}, strides_[Operands]{};
  Axis axes_[kMaxRank];  // outside the row, innermost first
};

}  // namespace tilework::cuda
