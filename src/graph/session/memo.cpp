#include "graph/session/memo.h"

#include <cstring>

namespace tilework::graph {

void Key::grow(size_t count) { words_.resize(2 * size_ + count + 16); }

Key& Key::add(std::span<const std::byte> bytes) {
  add(std::ssize(bytes));
  if (bytes.empty()) return *this;
  int64_t* const words = extend(ceil_div(std::ssize(bytes), 8));
  words_[size_ - 1] = 0;
  std::memcpy(words, bytes.data(), bytes.size());
  return *this;
}

uint32_t KeyTable::insert(const Key& key) {
  const auto first_free = [](std::vector<Slot>& slots, uint32_t hash,
                             const auto& is_found) -> Slot& {
    for (size_t at = hash;; ++at) {
      Slot& slot = slots[at & (slots.size() - 1)];
      if (slot.number == kNone || is_found(slot)) return slot;
    }
  };
  if (2 * size() >= slots_.size()) {
    std::vector<Slot> more(std::max<size_t>(2 * slots_.size(), 16));
    for (const Slot& slot : slots_) {
      if (slot.number != kNone)
        first_free(more, slot.hash, [](const Slot&) { return false; }) = slot;
    }
    slots_ = std::move(more);
  }
  const std::span<const int64_t> words = key.words();
  const auto hash = static_cast<uint32_t>(std::hash<std::string_view>()(
      {reinterpret_cast<const char*>(words.data()), words.size_bytes()}));
  Slot& slot = first_free(slots_, hash, [&](const Slot& used) {
    return used.hash == hash && has_at(used.number, key);
  });
  if (slot.number == kNone) {
    words_.resize(ends_.back());  // in case the last insertion ran out of memory
    words_.insert(words_.end(), words.begin(), words.end());
    ends_.push_back(words_.size());
    slot = {hash, static_cast<uint32_t>(size() - 1)};
  }
  return slot.number;
}

void KeyTable::clear() {
  words_.clear();
  ends_.resize(1);
  std::ranges::fill(slots_, Slot{});
}

std::vector<int64_t> number_kinds(const Graph& graph) {
  std::vector<int64_t> numbers;
  numbers.reserve(graph.nodes.size());
  KeyTable kinds;
  Key key;
  const auto add_attribute = [&]<class Given>(const Given& given) {
    if constexpr (std::is_arithmetic_v<Given>) {
      key.add(std::as_bytes(std::span(&given, 1)));
    } else {
      key.add(std::as_bytes(std::span(given)));
    }
  };
  for (const Node& node : graph.nodes) {
    key.start(std::ssize(node.outputs)).add(node.op);
    for (const std::string_view name : node.attributes.names()) {
      const Attribute& attribute = node.attributes[name];
      key.add(name.data()).add(static_cast<int64_t>(attribute.index()));
      std::visit(add_attribute, attribute);
    }
    numbers.push_back(kinds.insert(key));
  }
  return numbers;
}

}  // namespace tilework::graph
