#include "core/tensor.h"

#include <cstdlib>
#include <utility>

#include "core/error.h"

namespace tilework {

Tensor Tensor::make(std::string_view name, DataType type, Shape shape, Shape strides) {
  const int rank = static_cast<int>(shape.size());
  require(rank <= kMaxRank, Status::kBadShape, name, " has rank ", rank, "; expected at most ",
          kMaxRank);

  const bool is_contiguous = strides.empty();
  if (is_contiguous) strides = shape;
  int64_t count = 1;
  for (int axis = rank - 1; axis >= 0; --axis) {
    if (is_contiguous) strides[axis] = count;
    count = saturating_product({count, std::max<int64_t>(shape[axis], 1)});
  }
  require(saturating_product({count, size_of(type)}) <= kSizeLimit, Status::kBadShape, name,
          " has shape ", shape, "; expected at most 2^56 bytes");

  Tensor tensor{type, std::move(shape), std::move(strides)};
  const bool empty = tensor.elements() == 0;
  int64_t span = 0;
  for (int axis = 0; axis < rank; ++axis) {
    int64_t& stride = tensor.strides[axis];
    if (empty || tensor.shape[axis] == 1) stride = 0;
    if (stride == 0) continue;
    const int64_t distance = std::abs(std::max(stride, -kSizeLimit - 1));
    span += saturating_product({distance, tensor.shape[axis] - 1, size_of(type)});
  }
  require(span <= kSizeLimit, Status::kBadStrides, name, " has strides ", tensor.strides,
          "; expected them to span at most 2^56 bytes");
  return tensor;
}

int64_t Tensor::elements() const {
  int64_t count = 1;
  for (const int64_t size : shape) count *= size;
  return count;
}

Range Tensor::extent() const {
  if (elements() == 0) return {};
  Range bytes{0, size_of(type)};
  for (int axis = 0; axis < rank(); ++axis) {
    const int64_t reach = byte_stride(axis) * (shape[axis] - 1);
    (reach < 0 ? bytes.begin : bytes.end) += reach;
  }
  return bytes;
}

bool Tensor::is_contiguous() const {
  int64_t stride = 1;
  for (int axis = rank(); axis-- > 0; stride *= shape[axis]) {
    if (shape[axis] > 1 && strides[axis] != stride) return false;
  }
  return true;
}

Tensor Tensor::without_repeats() const {
  Tensor distinct = *this;
  for (int axis = 0; axis < rank(); ++axis) {
    if (strides[axis] == 0) distinct.shape[axis] = std::min<int64_t>(shape[axis], 1);
  }
  return distinct;
}

bool Tensor::may_overlap_itself() const {
  if (elements() == 0) return false;
  std::vector<std::pair<int64_t, int64_t>> axes;
  axes.reserve(rank());
  for (int axis = 0; axis < rank(); ++axis) {
    if (shape[axis] > 1) axes.emplace_back(std::abs(strides[axis]), shape[axis]);
  }
  std::ranges::sort(axes);
  int64_t reach = 0;
  for (const auto& [stride, size] : axes) {
    if (stride <= reach) return true;
    reach += stride * (size - 1);
  }
  return false;
}

}  // namespace tilework
