// Tensors and sequences that come to be during a run, and the memory that they take.
#pragma once

#include "core/budget.h"
#include "cpu/machine.h"
#include "graph/graph.h"

namespace tilework::graph {

struct Item {
  Tensor tensor;
  const std::byte* data = nullptr;
  std::shared_ptr<const void> owner;  // null where the memory outlasts the run
};

// A list of tensors that never changes. It also stands for an optional, which may be absent, and
// else has the one tensor or all of the sequence's. One thread at a time may use a sequence and
// those that were made from it.
class Sequence {
 public:
  Sequence() = default;
  explicit Sequence(std::vector<Item> items);
  static Sequence absent();

  bool is_absent() const { return is_absent_; }
  std::span<const Item> items() const { return {size_ > 0 ? items_->data() : nullptr, size_}; }

  // Appending takes constant time, unless something has been appended to this sequence before.
  Sequence with(size_t position, Item item) const;
  Sequence without(size_t position) const;

 private:
  std::shared_ptr<std::vector<Item>> items_;  // the first size_ are ours
  size_t size_ = 0;
  bool is_absent_ = false;
};

// Counts a run's items against its memory limit, for as long as they live. It must outlive them.
class Heap {
 public:
  // What an item takes beside its elements, in a sequence that may be growing.
  static constexpr int64_t kItemBytes = 4 * sizeof(Item);

  int64_t bytes() const { return bytes_; }

  // `budget` has spent what the run needs besides.
  std::shared_ptr<std::byte> allocate(int64_t bytes, int64_t items, const Budget& budget);

 private:
  int64_t bytes_ = 0;
};

// Between tensors of one shape and type.
void copy_elements(const Tensor& to, void* destination, const Tensor& from, const void* source,
                   const cpu::Machine& machine);

}  // namespace tilework::graph
