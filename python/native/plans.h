// The bounded cache of operator descriptors, and each thread's workspace. The GIL guards the cache.
#pragma once

#include <functional>
#include <vector>

#include "array.h"

namespace native {

struct Plan {
  std::shared_ptr<void> desc;
  uint64_t workspace_size = 0;
  Layout result;  // of every output

  template <class Desc>
  void adopt(Desc made, infiniopStatus_t (*destroy)(Desc)) {
    desc.reset(made, destroy);
  }
  template <class Desc>
  Desc as() const {
    return static_cast<Desc>(desc.get());
  }
};

// Also brings the count that keys hold up to date.
int read_thread_count();

// The calling thread's count, as it was a few milliseconds ago at most.
int recent_thread_count();

// Everything that a plan depends on, as a string of words.
class Key {
 public:
  explicit Key(const char* op);  // told apart by its address

  void add_word(int64_t word) { words_[size_++] = word; }
  void add_layout(const Layout* layout);

  template <class Plain>  // without padding
  void add_bytes(const Plain& value) {
    words_[size_ + (sizeof value - 1) / 8] = 0;
    std::memcpy(&words_[size_], &value, sizeof value);
    size_ += (sizeof value + 7) / 8;
  }

  std::string_view bytes() const {
    return {reinterpret_cast<const char*>(words_.data()), size_ * 8};
  }

 private:
  std::array<int64_t, 256> words_;  // five tensors of rank 16, and attributes
  size_t size_ = 0;
};

// Both note the plan as the calling thread's latest.
std::shared_ptr<const Plan> find_plan(const Key& key);
std::shared_ptr<const Plan> remember_plan(const Key& key, Plan plan);

const char* latest_plan();
uint64_t latest_workspace_size();
size_t cached_plans();

// Scratch memory for one call. On the CPU, up to a limit, the thread keeps it for the next.
class Workspace {
 public:
  Workspace(uint64_t size, const Array& like);

  void* data() const { return data_; }

 private:
  void* data_ = nullptr;
  std::unique_ptr<std::byte[]> own_;
  nb::object on_gpu_;
};

}  // namespace native
