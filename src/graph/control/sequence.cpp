#include "graph/control/sequence.h"

#include <cstring>

#include "core/workspace.h"
#include "cpu/map.h"

namespace tilework::graph {

Sequence::Sequence(std::vector<Item> items)
    : items_(std::make_shared<std::vector<Item>>(std::move(items))), size_(items_->size()) {}

Sequence Sequence::absent() {
  Sequence none;
  none.is_absent_ = true;
  return none;
}

Sequence Sequence::with(size_t position, Item item) const {
  const bool shares = items_ && position == items_->size();
  Sequence longer = shares ? *this : Sequence({items().begin(), items().end()});
  longer.items_->insert(longer.items_->begin() + static_cast<ptrdiff_t>(position), std::move(item));
  ++longer.size_;
  return longer;
}

Sequence Sequence::without(size_t position) const {
  std::vector<Item> rest(items().begin(), items().end());
  rest.erase(rest.begin() + static_cast<ptrdiff_t>(position));
  return Sequence(std::move(rest));
}

std::shared_ptr<std::byte> Heap::allocate(int64_t bytes, int64_t items, const Budget& budget) {
  const int64_t counted = bytes + saturating_product({items, kItemBytes});
  budget.check(bytes_ + counted);
  std::shared_ptr<std::byte> memory = allocate_lines(bytes);
  std::byte* const data = memory.get();
  bytes_ += counted;
  return {data,
          [this, counted, memory = std::move(memory)](std::byte* /*data*/) { bytes_ -= counted; }};
}

void copy_elements(const Tensor& to, void* destination, const Tensor& from, const void* source,
                   const cpu::Machine& machine) {
  constexpr int64_t kBytesWorthAPlan = 1 << 18;
  const int64_t bytes = to.elements() * size_of(to.type);
  if (bytes == 0) return;
  if (bytes < kBytesWorthAPlan && to.is_contiguous() && from.is_contiguous()) {
    std::memcpy(destination, source, bytes);
  } else {
    cpu::plan_copy(to, from, machine)->run({{source}, {destination}});
  }
}

}  // namespace tilework::graph
