#include "graph/session/state.h"

#include <cstring>

#include "core/cache.h"
#include "core/workspace.h"

namespace tilework::graph {
namespace {

int64_t bytes_of(DataType type, const Shape& shape) {
  return Tensor::make("a carried tensor", type, shape).extent().end;
}

Block allocate_block(int64_t bytes) { return {allocate_lines(bytes), bytes}; }

}  // namespace

State::Use::Use(const State& state, bool writes) : users_(state.users_), share_(writes ? -1 : 1) {
  int found = users_;
  do {
    require(found == 0 || (found > 0 && !writes), Status::kBadParam,
            "the state is in use; expected one thread at a time, or a copy for each");
  } while (!users_.compare_exchange_weak(found, found + share_));
}

State::State(uint64_t session, std::vector<Link> links, const std::vector<Carry>& carries)
    : session_(session), links_(std::move(links)) {
  for (const Carry& carry : carries) held_.push_back({carry});
}

State::State(const State& other) : session_(other.session_), links_(other.links_) {
  const Use use(other, /*writes=*/false);
  has_run_ = other.has_run_;
  for (const Held& from : other.held_) {
    Held& held = held_.emplace_back(Held{from.carry});
    if (!has_run_) continue;
    held.shape = from.shape;
    held.capacity = from.capacity;
    if (held.carry.axis) {
      move_cache(held, from.memory, held.capacity);
    } else {
      held.memory = allocate_block(bytes_of(held.carry.type, held.shape));
      std::copy_n(from.memory.data.get(), held.memory.bytes, held.memory.data.get());
    }
  }
}

// By whole pages, within which a paged cache has its own order.
void State::move_cache(Held& held, const Block& from, int64_t capacity) {
  const int axis = *held.carry.axis;
  Shape whole = held.shape;
  whole[axis] = capacity;
  Block to = allocate_block(bytes_of(held.carry.type, whole));
  Shape strides = Tensor::make("a cache", held.carry.type, whole).strides;
  const std::span sizes(held.shape);
  const int64_t position = product_of(sizes.subspan(axis + 1)) * size_of(held.carry.type);
  const int64_t live = round_up(held.shape[axis], kCachePage) * position;
  for (int64_t i = 0, count = product_of(sizes.first(axis)); live > 0 && i < count; ++i) {
    std::memcpy(to.data.get() + i * capacity * position,
                from.data.get() + i * held.capacity * position, live);
  }
  held.memory = std::move(to);
  held.strides = std::move(strides);
  held.capacity = capacity;
}

int64_t State::longest() const {
  int64_t length = 0;
  for (const Held& held : held_) {
    if (has_run_ && held.carry.axis) length = std::max(length, held.shape[*held.carry.axis]);
  }
  return length;
}

int64_t State::length() const {
  const Use use(*this, /*writes=*/false);
  return longest();
}

void State::truncate(int64_t length) {
  const Use use(*this, /*writes=*/true);
  require(length >= 0 && length <= longest(), Status::kBadParam, "length is ", length,
          "; expected 0 to the ", longest(), " positions that the state holds");
  if (length == longest() && length > 0) return;
  if (length == 0) {
    has_run_ = false;
    return;
  }
  for (const Held& held : held_) {
    require(held.carry.axis && held.shape[*held.carry.axis] == longest(), Status::kBadParam,
            "length is ", length, "; expected 0, as not all that the state carries are caches of ",
            longest(), " positions");
  }
  for (Held& held : held_) held.shape[*held.carry.axis] = length;
}

void State::begin(int64_t batch) {
  if (has_run_) return;
  for (Held& held : held_) {
    Shape shape = held.carry.first_shape;
    std::ranges::replace(shape, kUnknown, batch);
    if (held.carry.axis && held.shape.size() == shape.size()) {
      held.shape[*held.carry.axis] = 0;
      if (held.shape == shape) continue;  // it keeps its memory
    }
    Block zeros = allocate_block(bytes_of(held.carry.type, shape));
    std::fill_n(zeros.data.get(), zeros.bytes, std::byte{0});
    held = {held.carry, std::move(shape), {}, std::move(zeros)};
  }
}

void State::feed(std::span<Feed> feeds) const {
  for (const Held& held : held_) {
    Feed& feed = feeds[held.carry.input];
    feed = {feed.name, held.carry.type, held.shape, held.strides, held.memory.data.get()};
  }
}

void State::make_room(std::span<const Tensor> outputs, std::vector<void*>& addresses) {
  for (size_t i = 0; i < held_.size(); ++i) {
    Held& held = held_[i];
    if (!held.carry.axis) {
      held.next.reserve(outputs[i].extent().end, {});
      addresses.push_back(held.next.data.get());
      continue;
    }
    const int64_t capacity = cache_capacity(outputs[i].shape[*held.carry.axis]);
    if (capacity != held.capacity) move_cache(held, held.memory, capacity);
    addresses.push_back(held.memory.data.get());
  }
}

void State::commit(std::span<const Tensor> outputs) {
  for (size_t i = 0; i < held_.size(); ++i) {
    held_[i].shape = outputs[i].shape;
    if (!held_[i].carry.axis) std::swap(held_[i].memory, held_[i].next);
  }
  has_run_ = true;
}

}  // namespace tilework::graph
