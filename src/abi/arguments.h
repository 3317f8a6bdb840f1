// The C forms of a node's arguments and of a run's feeds.
#pragma once

#include "abi/boundary.h"
#include "graph/builder.h"
#include "graph/session/session.h"
#include "tilework/graph.h"

namespace tilework::abi {

inline std::string_view read_text(const char* text, std::string_view name) {
  return &non_null(text, name);
}

// For names that are literals, and so end in a null.
inline const char* c_string(std::string_view name) { return name.data(); }  // NOLINT(*-data-usage)

template <class T>
std::span<const T> read_list(const void* data, uint64_t count, std::string_view name) {
  constexpr uint64_t kLongest = 1 << 24;
  require(count <= kLongest, Status::kBadParam, name, " has ", count,
          " items; expected at most 2^24");
  require(count == 0 || data != nullptr, Status::kBadParam, name, " is null; expected ", count,
          " items");
  return {static_cast<const T*>(data), count};
}

template <class List>
const auto& item_at(const List& items, uint64_t index) {
  require(index < items.size(), Status::kBadParam, "index is ", index, "; expected less than ",
          items.size());
  return items[index];
}

std::vector<graph::Argument> read_arguments(const infiniopArgument_t* arguments, uint64_t count);

graph::Allocator read_allocator(infiniopAllocateOutput_t allocate, void* context);

// The list's memory is kept from call to call, but a callback that runs a session gets its own.
class Feeds {
 public:
  Feeds(const infiniopFeed_t* feeds, uint64_t count) : list_(std::move(spare_)) {
    list_.clear();
    for (const infiniopFeed_t& feed : read_list<infiniopFeed_t>(feeds, count, "feeds")) {
      if (feed.tensor == nullptr) {
        list_.push_back({.name = read_text(feed.name, "a feed's name"), .has_tensor = false});
        continue;
      }
      const infiniopTensorDescriptor& tensor = *feed.tensor;
      const auto [type, shape] = read_header("a feed", tensor);
      list_.push_back({read_text(feed.name, "a feed's name"),
                       type,
                       shape,
                       {tensor.strides, tensor.strides != nullptr ? shape.size() : 0},
                       feed.data});
    }
  }
  Feeds(const Feeds&) = delete;
  Feeds& operator=(const Feeds&) = delete;
  ~Feeds() { spare_ = std::move(list_); }

  std::span<const graph::Feed> list() const { return list_; }

 private:
  static inline thread_local std::vector<graph::Feed> spare_;
  std::vector<graph::Feed> list_;
};

}  // namespace tilework::abi
