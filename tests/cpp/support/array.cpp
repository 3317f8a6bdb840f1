#include "support/array.h"

#include <algorithm>
#include <cstring>
#include <numeric>

#include "support/device.h"
#include "support/system.h"

namespace tests {

int64_t count_of(const Shape& shape) {
  return std::accumulate(shape.begin(), shape.end(), int64_t{1}, std::multiplies<>());
}

namespace {

// How many elements the tensor reaches beyond element zero, forwards or backwards.
int64_t reach(const Shape& shape, const Shape& strides, int direction) {
  int64_t total = 0;
  for (size_t axis = 0; axis < shape.size() && count_of(shape) > 0; ++axis) {
    total += std::max<int64_t>(direction * strides[axis], 0) * (shape[axis] - 1);
  }
  return total;
}

}  // namespace

Buffer::Buffer(size_t size, bool at_end) : size_(size) {
  const size_t page = page_size();
  // QEMU 7 faults on the lanes that a masked load leaves out, as no processor does.
  static const size_t slack = std::getenv("TILEWORK_TEST_QEMU_ISA") != nullptr ? 32 : 0;
  const size_t usable = (size + slack + page - 1) / page * page;
  const size_t total = usable + 2 * page;
  const bool shared = on_gpu() && usable > 0;
  mapping_.reset(reserve_pages(total), [=](std::byte* at) {
    if (shared) take_from_gpu(at + page);
    release_pages(at, total);
  });
  data_ = mapping_.get() + page;
  open_pages(data_, usable);
  std::memset(data_, 0xff, usable);
  if (shared) share_with_gpu(data_, usable);
  if (at_end) data_ += usable - size - slack;
}

std::vector<std::byte> Buffer::bytes() const {
  if (on_gpu()) wait_for_gpu();
  return {data_, data_ + size_};
}

Shape contiguous_strides(const Shape& shape) {
  Shape strides(shape.size(), 1);
  for (size_t axis = shape.size(); axis-- > 1;) strides[axis - 1] = strides[axis] * shape[axis];
  return strides;
}

Shape channels_last_strides(const Shape& shape) {
  return {shape[1] * shape[2] * shape[3], 1, shape[1] * shape[3], shape[1]};
}

Shape random_strides(Random& random, const Shape& shape, bool writable) {
  std::vector<size_t> order(shape.size());
  std::iota(order.begin(), order.end(), 0);
  for (size_t i = 1; i < order.size(); ++i) {
    if (random.one_in(2)) std::swap(order[i], order[random.between(0, static_cast<int64_t>(i))]);
  }
  Shape strides(shape.size());
  int64_t next = random.one_in(4) ? 2 : 1;
  for (size_t i = order.size(); i-- > 0;) {
    const size_t axis = order[i];
    strides[axis] = !writable && random.one_in(12) ? 0 : random.one_in(5) ? -next : next;
    next = next * std::max<int64_t>(shape[axis], 1) + (random.one_in(2) ? random.between(1, 3) : 0);
  }
  return strides;
}

Array::Array(DT type, const Shape& shape, const Shape& strides, bool at_end)
    : type_(type),
      shape_(shape),
      strides_(strides.empty() ? contiguous_strides(shape) : strides),
      buffer_((reach(shape_, strides_, 1) + reach(shape_, strides_, -1) +
               (count_of(shape) > 0 ? 1 : 0)) *
                  type.size,
              at_end),
      origin_(buffer_.data() + reach(shape_, strides_, -1) * type.size) {
  describe();
}

void Array::describe() {
  const std::vector<uint64_t> sizes(shape_.begin(), shape_.end());
  infiniopTensorDescriptor_t made = nullptr;
  EXPECT_EQ(
      infiniopCreateTensorDescriptor(&made, sizes.size(), sizes.data(), strides_.data(), type_),
      STATUS_SUCCESS);
  descriptor_.reset(made, infiniopDestroyTensorDescriptor);
}

void Array::for_each(const std::function<void(std::byte*)>& visit) const {
  if (on_gpu()) wait_for_gpu();
  Shape index(shape_.size());
  int64_t offset = 0;
  for (int64_t left = count_of(shape_); left > 0; --left) {
    visit(origin_ + offset * type_.size);
    for (size_t axis = shape_.size(); axis-- > 0;) {
      offset += strides_[axis];
      if (++index[axis] < shape_[axis]) break;
      offset -= strides_[axis] * shape_[axis];
      index[axis] = 0;
    }
  }
}

Array& Array::fill(const std::function<double()>& next) {
  for_each([&](std::byte* at) { encode(type_, next(), at); });
  return *this;
}

Array& Array::assign(const Values& values) {
  return fill([&values, i = size_t{0}]() mutable { return values.at(i++); });
}

Values Array::values() const {
  Values values;
  for_each([&](std::byte* at) { values.push_back(decode(type_, at)); });
  return values;
}

std::vector<std::byte> Array::element_bytes() const {
  std::vector<std::byte> bytes(count_of(shape_) * type_.size);
  std::byte* next = bytes.data();
  for_each([&](std::byte* at) { next = std::copy_n(at, type_.size, next); });
  return bytes;
}

bool Array::gaps_untouched() const {
  std::vector<std::byte> copy = buffer_.bytes();
  for_each([&](std::byte* at) { std::memset(&copy[at - buffer_.data()], 0xff, type_.size); });
  return std::ranges::all_of(copy, [](std::byte b) { return b == std::byte{0xff}; });
}

Array Array::sample(int64_t index) const {
  Array view = *this;
  view.shape_[0] = 1;
  view.origin_ += index * strides_[0] * type_.size;
  view.describe();
  return view;
}

}  // namespace tests
