#include "core/shape.h"

#include <utility>

namespace tilework {

Shape::Shape(std::initializer_list<int64_t> values) : Shape(values.begin(), values.end()) {}

Shape::Shape(const Shape& other) : inline_(other.inline_), data_(inline_.data()) {
  if (other.is_on_heap()) [[unlikely]] {
    insert(end(), other.begin(), other.end());
  } else {
    size_ = other.size_;
  }
}

Shape::Shape(Shape&& other) noexcept : Shape() { *this = std::move(other); }

Shape& Shape::operator=(const Shape& other) {
  if (this == &other) return *this;
  if (is_on_heap() || other.is_on_heap()) {
    resize(other.size_);
    std::ranges::copy(other, data_);
  } else {
    inline_ = other.inline_;
    size_ = other.size_;
  }
  return *this;
}

Shape& Shape::operator=(Shape&& other) noexcept {
  if (this == &other) return *this;
  if (is_on_heap()) delete[] data_;
  inline_ = other.inline_;
  data_ = other.is_on_heap() ? std::exchange(other.data_, other.inline_.data()) : inline_.data();
  size_ = std::exchange(other.size_, 0);
  capacity_ = std::exchange(other.capacity_, kInlineCapacity);
  return *this;
}

void Shape::resize(size_t count, int64_t value) {
  if (count > size_) insert(end(), count - size_, value);
  size_ = count;
}

int64_t* Shape::erase(const int64_t* first, const int64_t* last) {
  int64_t* const place = data_ + (first - data_);
  std::shift_left(place, end(), last - first);
  size_ -= last - first;
  return place;
}

int64_t* Shape::open_gap(const int64_t* at, size_t count) {
  const ptrdiff_t index = at - data_;
  if (size_ + count > capacity_) {
    const size_t capacity = std::max(size_ + count, 2 * capacity_);
    auto* const larger = new int64_t[capacity];
    std::ranges::copy(*this, larger);
    if (is_on_heap()) delete[] data_;
    data_ = larger;
    capacity_ = capacity;
  }
  std::copy_backward(data_ + index, end(), end() + count);
  size_ += count;
  return data_ + index;
}

}  // namespace tilework
