// Remembers the results of pure functions. Equal layers have equal arguments, so the first one to
// meet a new shape does the work for all.
#pragma once

#include "graph/graph.h"

namespace tilework::graph {

// A function's arguments, as words. A list goes with its length, so that no two keys run together.
class Key {
 public:
  Key& start(int64_t word) {
    size_ = 0;
    return add(word);
  }
  Key& add(int64_t word) {
    *extend(1) = word;
    return *this;
  }
  Key& add(const void* object) { return add(reinterpret_cast<intptr_t>(object)); }
  Key& add(const Shape& list) {
    std::ranges::copy(list, add(std::ssize(list)).extend(list.size()));
    return *this;
  }
  Key& add(std::span<const std::byte> bytes);

  std::span<const int64_t> words() const { return {words_.data(), size_}; }

 private:
  int64_t* extend(size_t count) {
    if (size_ + count > words_.size()) [[unlikely]]
      grow(count);
    size_ += count;
    return words_.data() + size_ - count;
  }
  void grow(size_t count);

  std::vector<int64_t> words_;
  size_t size_ = 0;
};

// Numbers distinct keys from 0. Planning finds its data out of the cache, after a run's weights
// have passed through, so the keys lie side by side, and clearing keeps the memory.
class KeyTable {
 public:
  static constexpr uint32_t kNone = UINT32_MAX;

  size_t size() const { return ends_.size() - 1; }

  bool has_at(uint32_t number, const Key& key) const {
    if (number >= size() || ends_[number + 1] - ends_[number] != key.words().size()) return false;
    const int64_t* stored = &words_[ends_[number]];
    return std::ranges::all_of(key.words(), [&](int64_t word) { return word == *stored++; });
  }

  // The key's number, which is the next one if the key is new.
  uint32_t insert(const Key& key);
  void clear();

 private:
  struct Slot {
    uint32_t hash, number = kNone;
  };

  std::vector<int64_t> words_;
  std::vector<size_t> ends_{0};  // of each key in words_, after a 0
  std::vector<Slot> slots_;      // a power of two, at most half full, probed in order
};

// A result keeps its address until clear().
template <class Result>
class Memo {
 public:
  // `hint` is where the caller last found its result, or any number. It spares the search when the
  // arguments are the same. `make` may change `key`.
  template <class Make>
  Result& find(const Key& key, uint32_t& hint, const Make& make) {
    if (!keys_.has_at(hint, key)) {
      if (size() == kInBlock * blocks_.size()) blocks_.push_back(std::make_unique<Block>());
      hint = keys_.insert(key);
    }
    std::optional<Result>& result = at(hint);
    return result ? *result : result.emplace(make());
  }

  template <class Make>
  Result& find(const Key& key, const Make& make) {
    uint32_t none = KeyTable::kNone;
    return find(key, none, make);
  }

  size_t size() const { return keys_.size(); }
  void clear() {
    for (size_t i = 0; i < size(); ++i) at(i).reset();
    keys_.clear();
  }

 private:
  static constexpr size_t kInBlock = 16;
  using Block = std::array<std::optional<Result>, kInBlock>;  // empty where `make` has thrown

  std::optional<Result>& at(size_t number) {
    return (*blocks_[number / kInBlock])[number % kInBlock];
  }

  KeyTable keys_;
  std::vector<std::unique_ptr<Block>> blocks_;
};

// Bounds memos by twice what one run needs of them. They are then cleared, and filled anew.
class MemoLimit {
 public:
  bool is_exceeded(size_t entries) {
    if (entries > most_) most_ = 0;
    return most_ == 0;
  }
  void after_run(size_t entries) {
    if (most_ == 0) most_ = std::max<size_t>(2 * entries, 1024);
  }

 private:
  size_t most_ = 0;  // 0 until a run has filled the memos
};

// A number for each node, which is the same for those with one operator, equal attributes and as
// many outputs.
std::vector<int64_t> number_kinds(const Graph& graph);

}  // namespace tilework::graph
