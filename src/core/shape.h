// A list of sizes, strides or other integers, with the part of std::vector's interface that we use.
//
// Planning copies thousands of them, so short ones lie within the object. Unlike a vector's, their
// elements therefore move with it.
#pragma once

#include <algorithm>
#include <array>
#include <cassert>
#include <cstdint>
#include <initializer_list>
#include <iterator>

namespace tilework {

class Shape {
 public:
  using value_type = int64_t;

  Shape() noexcept : data_(inline_.data()) {}
  explicit Shape(size_t count, int64_t value = 0) : Shape() { resize(count, value); }
  Shape(std::initializer_list<int64_t> values);
  template <std::forward_iterator Iterator>
  Shape(const Iterator& first, const Iterator& last) : Shape() {
    insert(end(), first, last);
  }

  Shape(const Shape& other);
  Shape(Shape&& other) noexcept;
  Shape& operator=(const Shape& other);
  Shape& operator=(Shape&& other) noexcept;
  ~Shape() {
    if (is_on_heap()) delete[] data_;
  }

  size_t size() const { return size_; }
  bool empty() const { return size_ == 0; }

  int64_t* data() { return data_; }
  int64_t* begin() { return data_; }
  int64_t* end() { return data_ + size_; }
  auto rbegin() { return std::reverse_iterator(end()); }
  auto rend() { return std::reverse_iterator(begin()); }
  int64_t& operator[](size_t i) { return *address_of(i); }
  int64_t& back() { return *address_of(size_ - 1); }

  const int64_t* data() const { return data_; }
  const int64_t* begin() const { return data_; }
  const int64_t* end() const { return data_ + size_; }
  auto rbegin() const { return std::reverse_iterator(end()); }
  auto rend() const { return std::reverse_iterator(begin()); }
  const int64_t& operator[](size_t i) const { return *address_of(i); }
  const int64_t& front() const { return *address_of(0); }
  const int64_t& back() const { return *address_of(size_ - 1); }

  void resize(size_t count, int64_t value = 0);
  void push_back(int64_t value) { *open_gap(end(), 1) = value; }
  int64_t& emplace_back() { return *open_gap(end(), 1) = 0; }
  void pop_back() { --size_; }

  void insert(const int64_t* at, int64_t value) { *open_gap(at, 1) = value; }
  void insert(const int64_t* at, size_t count, int64_t value) {
    std::fill_n(open_gap(at, count), count, value);
  }
  void insert(const int64_t* at, std::initializer_list<int64_t> values) {
    insert(at, values.begin(), values.end());
  }
  // The range must be another list's.
  template <std::forward_iterator Iterator>
  void insert(const int64_t* at, const Iterator& first, const Iterator& last) {
    std::copy(first, last, open_gap(at, std::distance(first, last)));
  }

  int64_t* erase(const int64_t* at) { return erase(at, at + 1); }
  int64_t* erase(const int64_t* first, const int64_t* last);

  bool operator==(const Shape& other) const { return std::ranges::equal(*this, other); }
  auto operator<=>(const Shape& other) const {
    return std::lexicographical_compare_three_way(begin(), end(), other.begin(), other.end());
  }

 private:
  static constexpr size_t kInlineCapacity = 5;

  bool is_on_heap() const { return capacity_ > kInlineCapacity; }
  int64_t* open_gap(const int64_t* at, size_t count);

  // AddressSanitizer cannot see an index that is too large but stays within the object.
  int64_t* address_of(size_t i) const {
    assert(i < size_);
    return data_ + i;
  }

  std::array<int64_t, kInlineCapacity> inline_{};
  int64_t* data_;
  size_t size_ = 0, capacity_ = kInlineCapacity;
};

}  // namespace tilework
