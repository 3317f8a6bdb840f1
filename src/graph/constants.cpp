#include "graph/constants.h"

#include <atomic>
#include <cstring>
#include <mutex>

#include "graph/weight.h"
#include "os/allocate.h"
#include "os/fork_safe_mutex.h"

namespace tilework::graph {
namespace {

constexpr int64_t kFewestInternedBytes = 4096;

// The deleter of memory that is the caller's.
struct Borrowed {
  void operator()(const std::byte* /*data*/) const {}
};

// An order needs no hash: unequal blocks mostly differ in their first bytes.
struct ByContent {
  bool operator()(std::span<const std::byte> a, std::span<const std::byte> b) const {
    if (a.size() != b.size()) return a.size() < b.size();
    return a.data() != b.data() && std::memcmp(a.data(), b.data(), a.size()) < 0;
  }
};
using Pool = std::map<std::span<const std::byte>, std::weak_ptr<const std::byte>, ByContent>;

// Never destroyed, since a session may outlive this file's statics.
Pool* pool = nullptr;  // under innermost_mutex

// The deleter of an interned block, which leaves the pool before its memory is freed.
struct Interned {
  Bytes memory;
  int64_t bytes;
  std::optional<Pool::iterator> place;
  std::map<std::string, std::weak_ptr<const void>> derived;  // under the pool's lock

  void operator()(const std::byte* data) {
    if (place) {
      const std::scoped_lock lock(innermost_mutex);
      pool->erase(*place);
    }
    if (memory.use_count() == 1) {
      std::atomic_thread_fence(std::memory_order_acquire);  // after the other owners' last reads
      os::expect_free(data, bytes);
    }
    memory = nullptr;
  }
};

// What tells the memory of a stored value from that of others.
const void* storage_of(const Value& value) {
  return value.weight ? value.weight->storage().get() : value.data.get();
}

}  // namespace

Bytes borrow(const void* data) { return {static_cast<const std::byte*>(data), Borrowed{}}; }

bool is_borrowed(const Bytes& data) { return std::get_deleter<Borrowed>(data) != nullptr; }

bool is_interned(const Bytes& data) { return std::get_deleter<Interned>(data) != nullptr; }

Bytes intern(Bytes data, int64_t bytes) {
  if (bytes < kFewestInternedBytes || is_borrowed(data) || is_interned(data)) return data;
  const std::span content(data.get(), static_cast<size_t>(bytes));
  Bytes candidate(content.data(), Interned{std::move(data), bytes});
  const std::scoped_lock lock(innermost_mutex);
  if (pool == nullptr) pool = new Pool;
  const auto [place, is_new] = pool->try_emplace(content, candidate);
  if (is_new) {
    std::get_deleter<Interned>(candidate)->place = place;
  } else if (Bytes equal = place->second.lock()) {  // unless its last owner is just letting go
    return equal;
  }
  return candidate;
}

void intern_constants(Graph& graph) {
  for (Value& value : graph.values) {
    if (value.data) value.data = intern(std::move(value.data), value.bytes());
  }
}

Derived derive(const Bytes& data, const std::string& key, const std::function<Derived()>& make) {
  auto* const block = std::get_deleter<Interned>(data);
  if (block == nullptr) return make();
  {
    const std::scoped_lock lock(innermost_mutex);
    if (Derived found = block->derived[key].lock()) return found;
  }
  Derived made = make();
  const std::scoped_lock lock(innermost_mutex);
  std::weak_ptr<const void>& shared = block->derived[key];
  if (Derived made_meanwhile = shared.lock()) return made_meanwhile;
  shared = made;
  return made;
}

int64_t held_bytes(const Value& value) {
  if (!value.is_stored()) return 0;
  return is_borrowed(value.weight ? value.weight->kept() : value.data) ? 0 : value.bytes();
}

int64_t held_bytes(const Graph& graph) {
  int64_t total = 0;
  std::map<const void*, int64_t> large;
  for (const Value& value : graph.values) {
    const int64_t bytes = held_bytes(value);
    if (bytes < kFewestInternedBytes || large.emplace(storage_of(value), bytes).second)
      total += bytes;
  }
  return total;
}

void drop_constant(Value& value, Budget& budget) {
  if (!value.data) return;
  budget.release(held_bytes(value));
  value.data = nullptr;
}

}  // namespace tilework::graph
