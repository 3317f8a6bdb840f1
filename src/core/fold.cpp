#include "core/fold.h"

namespace tilework {
namespace {

bool continues(const LoopAxis& outer, const LoopAxis& inner) {
  for (size_t i = 0; i < kMaxOperands; ++i) {
    if (outer.strides[i] != inner.strides[i] * inner.size) return false;
  }
  return true;
}

}  // namespace

Loop Loop::over(std::span<const Tensor* const> tensors) {
  Loop loop;
  for (int axis = 0; axis < tensors[0]->rank(); ++axis) {
    LoopAxis& added = loop.axes.emplace_back();
    added.size = tensors[0]->shape[axis];
    for (size_t i = 0; i < tensors.size(); ++i) added.strides[i] = tensors[i]->byte_stride(axis);
  }
  return loop;
}

int64_t Loop::elements() const {
  int64_t count = 1;
  for (const LoopAxis& axis : axes) count *= axis.size;
  return count;
}

LoopAxis Loop::take_innermost() {
  if (axes.empty()) return {};
  const LoopAxis innermost = axes.back();
  axes.pop_back();
  return innermost;
}

Loop fold(Loop loop, bool pin_last) {
  if (loop.elements() == 0) return {.axes = {{.size = 0}}};
  const LoopAxis pinned = pin_last ? loop.take_innermost() : LoopAxis{};
  for (LoopAxis& axis : loop.axes) {
    if (axis.strides[0] >= 0) continue;
    for (size_t i = 0; i < kMaxOperands; ++i) {
      loop.origin[i] += axis.strides[i] * (axis.size - 1);
      axis.strides[i] = -axis.strides[i];
    }
  }
  std::ranges::sort(loop.axes, std::ranges::greater(), [](const LoopAxis& axis) {
    return axis.strides[0] == 0 ? kSizeLimit + 1 : axis.strides[0];
  });
  loop.axes.push_back(pinned);

  Loop folded{.origin = loop.origin};
  for (const LoopAxis& axis : loop.axes) {
    if (axis.size == 1) continue;
    if (!folded.axes.empty() && continues(folded.axes.back(), axis)) {
      folded.axes.back() = {folded.axes.back().size * axis.size, axis.strides};
    } else {
      folded.axes.push_back(axis);
    }
  }
  return folded;
}

Odometer::Odometer(const Loop& loop, int64_t position) : axes_(loop.axes), offsets_(loop.origin) {
  for (size_t axis = axes_.size(); axis-- > 0;) {
    indices_[axis] = 0;
    if (position == 0) continue;
    indices_[axis] = position % axes_[axis].size;
    position /= axes_[axis].size;
    for (size_t i = 0; i < kMaxOperands; ++i)
      offsets_[i] += indices_[axis] * axes_[axis].strides[i];
  }
}

}  // namespace tilework
