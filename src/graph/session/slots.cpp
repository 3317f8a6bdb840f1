#include "graph/session/slots.h"

#include "os/allocate.h"

namespace tilework::graph {

int64_t Slot::bytes() const {
  int64_t total = frame.arena.bytes;
  for (const Block& each : carried) total += each.bytes;
  return total;
}

SlotPool::Lease::Lease(SlotPool& pool, bool is_captured) : pool_(pool), is_captured_(is_captured) {
  if (!is_captured) {
    const std::scoped_lock lock(pool.mutex_);
    if (!pool.idle_.empty()) held_.splice(held_.begin(), pool.idle_, pool.idle_.begin());
  }
  if (held_.empty()) held_.emplace_back();
  ++pool.running_;
}

SlotPool::Lease::~Lease() {
  if (!is_finished_) --pool_.running_;
  if (!pool_.on_host_) return;
  for (const Slot& dropped : held_) {
    os::expect_free(dropped.frame.arena.data.get(), dropped.frame.arena.bytes);
    for (const auto& [data, bytes] : dropped.carried) os::expect_free(data.get(), bytes);
  }
}

// What is left in held_ is freed by the destructor, outside the lock.
void SlotPool::Lease::finish(int64_t used_bytes) {
  Slot& mine = slot();
  if (!is_captured_) mine.programs.clear();
  mine.sequences.clear();
  for (std::vector<Result>& results : mine.results) results.clear();
  const bool is_small = mine.bytes() > std::max(kSpareBytes, 2 * used_bytes);
  mine.small_runs = is_small ? mine.small_runs + 1 : 0;

  const std::scoped_lock lock(pool_.mutex_);
  is_finished_ = true;
  const int others = --pool_.running_;
  if (is_captured_) return pool_.captured_.splice(pool_.captured_.begin(), held_);
  std::list<Slot>& idle = pool_.idle_;
  if (mine.small_runs < kMostSmallRuns) idle.splice(idle.begin(), held_);
  auto surplus = std::ranges::next(idle.begin(), others + 1, idle.end());
  for (int64_t spare = 0; surplus != idle.end(); ++surplus) {
    spare += surplus->bytes();
    if (spare > kSpareBytes) break;
  }
  held_.splice(held_.end(), idle, surplus, idle.end());
}

}  // namespace tilework::graph
