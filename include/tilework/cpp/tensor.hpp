// Tensors in the host's memory: a View borrows, and a Tensor owns.
#ifndef TILEWORK_CPP_TENSOR_HPP
#define TILEWORK_CPP_TENSOR_HPP

#include <algorithm>
#include <concepts>
#include <limits>
#include <span>
#include <utility>
#include <vector>

#include "tilework/cpp/host.hpp"

namespace tw {

using DataType = infiniopDataLayout_t;
using Shape = std::vector<int64_t>;

struct Float16 {
  uint16_t bits;
};
struct BFloat16 {
  uint16_t bits;
};

template <class T>
concept Element = std::integral<T> || std::same_as<T, float> || std::same_as<T, double> ||
                  std::same_as<T, Float16> || std::same_as<T, BFloat16>;

template <Element T>
DataType type_of() {
  if constexpr (std::same_as<T, bool>) {
    return INFINIOP_BOOL;
  } else if constexpr (std::integral<T>) {
    return {1, std::is_signed_v<T>, sizeof(T), std::numeric_limits<T>::digits, 0};
  } else if constexpr (std::floating_point<T>) {
    return sizeof(T) == 4 ? INFINIOP_F32 : INFINIOP_F64;
  } else {
    return std::same_as<T, Float16> ? INFINIOP_F16 : INFINIOP_BF16;
  }
}

// Such as "f32".
inline std::string name_of(DataType type) {
  if (type == INFINIOP_BOOL) return "bool";
  if (type == INFINIOP_BF16) return "bf16";
  return (type.exponent != 0 ? 'f' : type.sign != 0 ? 'i' : 'u') + std::to_string(8 * type.size);
}

namespace detail {

inline std::size_t count_elements(const Shape& shape) {
  constexpr int64_t kMost = int64_t{1} << 56;
  const bool is_empty = std::ranges::count(shape, 0) > 0;
  int64_t count = is_empty ? 0 : 1;
  for (const int64_t size : shape) {
    if (size < 0 || (!is_empty && size > kMost / count))
      throw Error(INFINIOP_STATUS_BAD_TENSOR_SHAPE,
                  "Tensor: an axis has size " + std::to_string(size) +
                      "; expected 0 or more, and at most 2^56 elements in all");
    count *= size;
  }
  return static_cast<std::size_t>(count);
}

}  // namespace detail

class View {
 public:
  // Strides count elements, and may be zero or negative. Without them it is contiguous.
  View(const void* data, DataType type, Shape shape, Shape strides = {})
      : data_(data), type_(type), shape_(std::move(shape)), strides_(std::move(strides)) {
    detail::count_elements(shape_);
    if (!strides_.empty() && strides_.size() != shape_.size())
      throw Error(INFINIOP_STATUS_BAD_TENSOR_STRIDES,
                  "View: there are " + std::to_string(strides_.size()) + " strides; expected " +
                      std::to_string(shape_.size()));
  }

  template <Element T>
  View(const T* data, Shape shape, Shape strides = {})
      : View(data, type_of<T>(), std::move(shape), std::move(strides)) {}

  const void* data() const noexcept { return data_; }
  DataType type() const noexcept { return type_; }
  const Shape& shape() const noexcept { return shape_; }
  const Shape& strides() const noexcept { return strides_; }

  // For the C interface, which only reads it. It lasts as long as the view.
  infiniopTensorDescriptor descriptor() const noexcept {
    return {type_, shape_.size(), reinterpret_cast<uint64_t*>(const_cast<int64_t*>(shape_.data())),
            strides_.empty() ? nullptr : const_cast<int64_t*>(strides_.data())};
  }

 private:
  const void* data_;
  DataType type_;
  Shape shape_, strides_;
};

// It is contiguous, and can be moved but not copied.
class Tensor {
 public:
  // The values are not initialised.
  Tensor(DataType type, Shape shape) : type_(type), shape_(std::move(shape)) {
    std::pmr::memory_resource* resource = detail::memory;
    if (resource == nullptr) resource = std::pmr::new_delete_resource();
    const std::size_t count = detail::count_elements(shape_);
    const std::size_t bytes = std::max<std::size_t>(count * type.size, 1);
    data_ = {resource->allocate(bytes, detail::kAlignment), Release{resource, bytes, count}};
  }

  DataType type() const noexcept { return type_; }
  const Shape& shape() const noexcept { return shape_; }
  std::size_t size() const noexcept { return data_ ? data_.get_deleter().count : 0; }
  void* data() noexcept { return data_.get(); }
  const void* data() const noexcept { return data_.get(); }

  // Both throw unless T is its type.
  template <Element T>
  std::span<T> values() {
    return {static_cast<T*>(data_as(type_of<T>())), size()};
  }
  template <Element T>
  std::span<const T> values() const {
    return {static_cast<const T*>(data_as(type_of<T>())), size()};
  }

  // NOLINTNEXTLINE(misc-explicit-constructor): a result is the next call's input
  operator View() const { return {data(), type_, shape_}; }

 private:
  struct Release {
    std::pmr::memory_resource* resource;
    std::size_t bytes, count;

    void operator()(void* data) const { resource->deallocate(data, bytes, detail::kAlignment); }
  };

  void* data_as(DataType wanted) const {
    if (wanted != type_)
      throw Error(INFINIOP_STATUS_BAD_TENSOR_DTYPE,
                  "Tensor: the values are " + name_of(type_) + ", not " + name_of(wanted));
    return data_.get();
  }

  DataType type_;
  Shape shape_;
  std::unique_ptr<void, Release> data_{nullptr, Release{}};
};

}  // namespace tw

#endif
