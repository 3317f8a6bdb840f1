// Turns a fuzzer's bytes into arguments that are mostly plausible and now and then extreme.
#pragma once

#include <algorithm>
#include <array>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <deque>
#include <memory>
#include <span>
#include <vector>

#include "infini_operators.h"

namespace fuzz {

using Shape = std::vector<int64_t>;

// What is accepted is run if it is no larger than this.
inline constexpr double kMostBytes = 1 << 22, kMostWork = 1 << 22;

class Draw {
 public:
  Draw(const uint8_t* data, size_t size) : rest_(data, size) {}

  bool empty() const { return rest_.empty(); }

  // Zeros follow the last byte.
  int below(int count) {
    if (rest_.empty()) return 0;
    const int value = rest_.front() % count;
    rest_ = rest_.subspan(1);
    return value;
  }

  bool rarely() { return below(16) == 15; }

  template <class Items>
  auto pick(const Items& items) {
    return items[below(static_cast<int>(std::size(items)))];
  }

  // Near `least`, or else near a power of two of either sign.
  int64_t integer(int least = 0) {
    const int kind = below(32);
    if (kind < 24) return least + kind % 4;
    if (kind < 29) return below(80) - 4;
    const uint64_t near = (uint64_t{1} << below(64)) + below(3) - 1;
    return static_cast<int64_t>(kind == 31 ? -near : near);
  }

  float number() {
    return pick(std::array{1.0f, 0.0f, 2.0f, 0.5f, -1.0f, 1e-40f, 3e38f, __builtin_inff(),
                           -__builtin_inff(), __builtin_nanf("")});
  }

  DT type() {
    if (rarely()) return {1, 1, static_cast<unsigned short>(below(128)), 7, 8};
    return pick(std::array{F32, F16, BF16, I64, I32, U64, F32, F16, BF16, F64, I8, I16, U8, U16,
                           U32, INFINIOP_BOOL});
  }

  Shape shape(int rank = -1) {
    Shape sizes(rank >= 0 && !rarely() ? rank : below(rarely() ? 19 : 5));
    for (int64_t& size : sizes) size = integer(1);
    return sizes;
  }

 private:
  std::span<const uint8_t> rest_;
};

inline void demand(bool holds, const char* promise) {
  if (holds) return;
  std::fprintf(stderr, "Broken: %s. The last error was: %s\n", promise, infiniopGetLastError());
  std::abort();
}

// A refusal must be a proper one, and never the internal failure.
inline bool accepted(infiniopStatus_t status) {
  if (status == STATUS_SUCCESS) return true;
  const std::string_view message = infiniopGetLastError();
  demand(status != STATUS_EXECUTION_FAILED, "bad input is not an internal failure");
  demand(message.find(": ") != std::string_view::npos, "a message names its subject");
  const bool is_list = infiniopLastErrorIsUnsupported() != 0;
  demand(std::ranges::all_of(
             message, [=](char c) { return (c >= ' ' && c <= '~') || (is_list && c == '\n'); }),
         "a message is printable, and one line unless it is a list");
  return false;
}

inline infiniopHandle_t handle() {
  static infiniopHandle_t made = nullptr;
  if (made == nullptr) demand(accepted(infiniopCreateHandle(&made, DevCpu, 0)), "there is a CPU");
  return made;
}

using Outputs = std::deque<std::vector<char>>;

inline void* allocate_output(void* outputs, const char* /*name*/,
                             infiniopTensorDescriptor_t tensor) {
  if (tensor == nullptr) return nullptr;  // a sequence begins
  size_t bytes = tensor->dt.size;
  for (uint64_t axis = 0; axis < tensor->ndim; ++axis) bytes *= tensor->shape[axis];
  return static_cast<Outputs*>(outputs)->emplace_back(bytes).data();
}

// A descriptor that no check has seen, and exactly the memory that it spans.
class Tensor {
 public:
  Tensor(Draw& draw, DT type, const Shape& shape)
      : sizes_(shape.begin(), shape.end()), strides_(shape.size()), type_(type) {
    const int kind = draw.below(8);
    std::vector<size_t> order;
    for (size_t axis = shape.size(); axis-- > 0;) order.push_back(axis);
    if (kind >= 4 && shape.size() == 4) order = {1, 3, 2, 0};
    uint64_t next = 1;
    for (const size_t axis : order) {
      strides_[axis] = static_cast<int64_t>(kind == 3 && draw.below(2) == 1 ? -next : next);
      if (kind == 7 && draw.below(2) == 1) strides_[axis] = draw.integer();
      next *= sizes_[axis] + (kind == 3 ? draw.below(2) : 0);
    }
  }

  infiniopTensorDescriptor_t descriptor() {
    descriptor_ = {type_, sizes_.size(), sizes_.data(), strides_.data()};
    return &descriptor_;
  }

  double elements() const {
    double count = 1;
    for (const uint64_t size : sizes_)
      count = size == 0 ? 0 : std::min(count * static_cast<double>(size), 1e30);
    return count;
  }

  // False if it is too large. Each byte is `fill`.
  bool allocate(int fill) {
    if (elements() == 0) return true;
    double before = 0, after = 1;
    for (size_t axis = 0; axis < sizes_.size(); ++axis) {
      const double reach =
          static_cast<double>(strides_[axis]) * static_cast<double>(sizes_[axis] - 1);
      (reach < 0 ? before : after) += std::abs(reach);
    }
    if ((before + after) * std::max<int>(type_.size, 1) > kMostBytes || elements() > kMostWork)
      return false;
    memory_.assign(static_cast<size_t>(before + after) * type_.size, static_cast<char>(fill));
    origin_ = static_cast<size_t>(before) * type_.size;
    return true;
  }

  // Gives floats of either sign and of middling size, in any of the formats.
  void make_uneven() {
    for (size_t i = 0; i < memory_.size(); ++i)
      memory_[i] = static_cast<char>(i % 2 == 0 ? i * 37 : 0x3e + i % 3 + (i % 7 < 3 ? 0x80 : 0));
  }

  void* data() { return memory_.empty() ? nullptr : memory_.data() + origin_; }

 private:
  std::vector<uint64_t> sizes_;
  Shape strides_;
  DT type_;
  infiniopTensorDescriptor descriptor_{};
  std::vector<char> memory_;
  size_t origin_ = 0;
};

}  // namespace fuzz
