// Test tensors, in memory that shows any access outside them.
#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <random>

#include "core/shape.h"
#include "support/numbers.h"

namespace tests {

using tilework::Shape;

// The same numbers with every standard library, unlike <random>'s distributions.
class Random {
 public:
  explicit Random(uint64_t seed) : engine_(seed) {}

  int64_t between(int64_t low, int64_t high) {
    return low + static_cast<int64_t>(engine_() % static_cast<uint64_t>(high - low + 1));
  }
  bool one_in(int64_t count) { return between(1, count) == 1; }
  double uniform() { return static_cast<double>(engine_() >> 11) * 0x1p-53; }
  double bell() { return 2 * (uniform() + uniform() + uniform()) - 3; }

  template <class T>
  T pick(std::initializer_list<T> choices) {
    return choices.begin()[between(0, std::ssize(choices) - 1)];
  }

 private:
  std::mt19937_64 engine_;
};

// Bytes of 0xff, a NaN in every float type, that begin or end at an unreadable page.
class Buffer {
 public:
  explicit Buffer(size_t size, bool at_end = true);

  std::byte* data() const { return data_; }
  size_t size() const { return size_; }
  std::vector<std::byte> bytes() const;

 private:
  std::shared_ptr<std::byte> mapping_;
  std::byte* data_;
  size_t size_;
};

int64_t count_of(const Shape& shape);
Shape contiguous_strides(const Shape& shape);
Shape channels_last_strides(const Shape& shape);

// Permuted, padded, stepped and reversed axes, and repeated ones unless `writable`.
Shape random_strides(Random& random, const Shape& shape, bool writable);

// Copies share their memory.
class Array {
 public:
  Array(DT type, const Shape& shape, const Shape& strides = {}, bool at_end = true);

  DT type() const { return type_; }
  const Shape& shape() const { return shape_; }
  const Shape& strides() const { return strides_; }
  std::byte* data() const { return origin_; }
  const Buffer& buffer() const { return buffer_; }
  infiniopTensorDescriptor_t descriptor() const { return descriptor_.get(); }

  // These go through the elements in row-major order.
  Array& fill(const std::function<double()>& next);
  Array& assign(const Values& values);
  Values values() const;
  std::vector<std::byte> element_bytes() const;

  // Whether the bytes between the elements are still 0xff.
  bool gaps_untouched() const;

  // A view of one index of the first axis, which keeps that axis.
  Array sample(int64_t index) const;

 private:
  void for_each(const std::function<void(std::byte*)>& visit) const;
  void describe();

  DT type_;
  Shape shape_, strides_;
  Buffer buffer_;
  std::byte* origin_;
  std::shared_ptr<infiniopTensorDescriptor> descriptor_;
};

inline infiniopTensorDescriptor_t descriptor_of(const std::optional<Array>& array) {
  return array ? array->descriptor() : nullptr;
}
inline void* data_of(const std::optional<Array>& array) { return array ? array->data() : nullptr; }

// Half of the time none, and else any of the constants.
inline int32_t draw_activation(Random& random) {
  return static_cast<int32_t>(std::max<int64_t>(random.between(-8, INFINIOP_ACTIVATION_TANH), 0));
}

}  // namespace tests
