#include "plans.h"

#include <sys/mman.h>

#include <bit>
#include <ctime>
#include <list>
#include <unordered_map>
#include <utility>

namespace native {
namespace {

constexpr size_t kMostPlans = 1024;
constexpr uint64_t kLargestKeptWorkspace = uint64_t{64} << 20;

struct Entry {
  std::string key;
  std::shared_ptr<const Plan> plan;
};

std::list<Entry> by_recency;
std::unordered_map<std::string_view, std::list<Entry>::iterator> by_key;

thread_local std::shared_ptr<const Plan> latest;

// Reading the count takes a system call, so a thread does that once in each tick of the kernel's
// clock.
thread_local struct {
  int64_t tick = -1;
  int count = 0;
  bool follows_torch = false;
} known_threads;

// Address space for a thread's workspace. Its pages come as they are touched and then stay, so a
// larger workspace pays only for those that it adds.
class Reserve {
 public:
  Reserve() = default;
  Reserve(const Reserve&) = delete;
  Reserve& operator=(const Reserve&) = delete;
  ~Reserve() {
    if (mapping_ != MAP_FAILED) munmap(mapping_, kLargestKeptWorkspace);
  }

  // Null if there is no room for it.
  void* data() {
    if (mapping_ == MAP_FAILED) {
      mapping_ = mmap(nullptr, kLargestKeptWorkspace, PROT_READ | PROT_WRITE,
                      MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    }
    return mapping_ != MAP_FAILED ? mapping_ : nullptr;
  }

 private:
  void* mapping_ = MAP_FAILED;
};

thread_local Reserve reserve;

// PyTorch passes its count on to a thread's OpenMP settings only when that thread first asks for
// it.
void follow_torch() {
  if (known_threads.follows_torch) return;
  const nb::handle module = PyDict_GetItemString(PyImport_GetModuleDict(), "torch");
  // Its dictionary, since it may be halfway through its import.
  if (!module.is_valid() || !PyModule_Check(module.ptr())) return;
  const nb::handle ask = PyDict_GetItemString(PyModule_GetDict(module.ptr()), "get_num_threads");
  if (!ask.is_valid()) return;
  known_threads.follows_torch = true;
  ask();
}

}  // namespace

int read_thread_count() {
  follow_torch();
  return known_threads.count = infiniopGetNumThreads();
}

int recent_thread_count() {
  timespec now;
  clock_gettime(CLOCK_MONOTONIC_COARSE, &now);
  auto& known = known_threads;
  return std::exchange(known.tick, now.tv_nsec) != now.tv_nsec ? read_thread_count() : known.count;
}

Key::Key(const char* op) {
  add_word(reinterpret_cast<intptr_t>(op));
  add_word(recent_thread_count());
}

void Key::add_layout(const Layout* layout) {
  if (layout == nullptr) return add_word(-1);
  add_word(int64_t{std::bit_cast<uint32_t>(layout->type)} << 8 | layout->rank);
  for (int axis = 0; axis < layout->rank; ++axis) {
    add_word(layout->shape[axis]);
    add_word(layout->strides[axis]);
  }
}

std::shared_ptr<const Plan> find_plan(const Key& key) {
  const auto found = by_key.find(key.bytes());
  if (found == by_key.end()) return nullptr;
  by_recency.splice(by_recency.begin(), by_recency, found->second);
  return latest = found->second->plan;
}

std::shared_ptr<const Plan> remember_plan(const Key& key, Plan plan) {
  if (auto known = find_plan(key)) return known;
  if (by_recency.size() == kMostPlans) {
    by_key.erase(by_recency.back().key);
    by_recency.pop_back();
  }
  by_recency.push_front({std::string(key.bytes()), std::make_shared<const Plan>(std::move(plan))});
  by_key.emplace(by_recency.front().key, by_recency.begin());
  return latest = by_recency.front().plan;
}

const char* latest_plan() {
  const char* text = nullptr;
  if (latest) check(infiniopDescribePlan(latest->desc.get(), &text));
  return text;
}

uint64_t latest_workspace_size() { return latest ? latest->workspace_size : 0; }

size_t cached_plans() { return by_recency.size(); }

Workspace::Workspace(uint64_t size, const Array& like) {
  if (size == 0) return;
  if (like.device != kCpu) {
    const Array bytes = allocate_bytes(static_cast<int64_t>(size), like);
    on_gpu_ = bytes.given;
    data_ = bytes.data;
    return;
  }
  if (size <= kLargestKeptWorkspace) data_ = reserve.data();
  if (data_ != nullptr) return;
  own_ = std::make_unique_for_overwrite<std::byte[]>(size);
  data_ = own_.get();
}

}  // namespace native
