#include "cpu/team.h"

#include <bit>
#include <chrono>
#include <span>

#include "os/futex.h"

namespace tilework::cpu {
namespace {

using Clock = std::chrono::steady_clock;
using namespace std::chrono_literals;

// Longer than the gaps between the calls of a model, since waking a thread takes tens of
// microseconds.
constexpr auto kSpinTime = 500us;

// Spins for a microsecond or so, and returns whether the condition came to hold.
template <class Condition>
bool spin(const Condition& holds) {
  for (int i = 0; i < 32; ++i) {
    if (holds()) return true;
#if defined(__x86_64__)
    __builtin_ia32_pause();
#elif defined(__aarch64__)
    asm volatile("isb");
#endif
  }
  return false;
}

}  // namespace

Team::~Team() {
  stopping_ = true;
  notify_workers(kMaxThreads + 1);
  for (std::thread& worker : workers_) worker.join();
}

void Team::run(Job& job) {
  const int index = acquire_slot();
  if (index == kSlots) {
    job.work(0);
    return;
  }
  const int helpers = job.helpers(), requested = requested_workers_ += helpers;
  if (requested > worker_count_) {
    const int free_cores = cores_ - std::popcount(busy_slots_.load());
    spawn_workers(std::max(helpers, std::min(requested, free_cores)));
  }
  JobSlot& slot = slots_[index];
  slot.job = &job;
  slot.state.store(kOpen, std::memory_order_release);
  notify_workers(requested);
  const Clock::time_point start = Clock::now();
  const int64_t done = job.work(0);
  if (slot.state.fetch_sub(kOpen) != kOpen) {
    // A worker that takes much longer over an item than the caller did has lost its core. It can
    // have this one.
    const Clock::time_point now = Clock::now();
    wait_for_workers(slot, now + 50us + 2 * (now - start) / std::max<int64_t>(done, 1));
  }
  requested_workers_ -= helpers;
  busy_slots_ &= ~(uint64_t{1} << index);
}

void Team::wait_for_workers(JobSlot& slot, Clock::time_point spin_until) {
  while (Clock::now() < spin_until) {
    if (spin([&] { return slot.state == 0; })) return;
  }
  for (uint32_t state = slot.state |= kCallerSleeps; state >= kWorker; state = slot.state)
    os::sleep_while(slot.state, state);
}

// kSlots if none is free.
int Team::acquire_slot() {
  uint64_t busy = busy_slots_;
  int index = std::countr_one(busy);
  while (index < kSlots && !busy_slots_.compare_exchange_weak(busy, busy | uint64_t{1} << index))
    index = std::countr_one(busy);
  return index;
}

void Team::spawn_workers(int count) try {
  if (count <= worker_count_) return;
  const std::scoped_lock lock(spawn_mutex_);
  for (int worker = worker_count_; worker < count; worker_count_ = ++worker)
    workers_.emplace_back(
        [this, worker, seen = tier_of(worker).epoch.load()] { worker_loop(worker, seen); });
} catch (const std::exception&) {  // NOLINT(bugprone-empty-catch)
}

void Team::notify_workers(int count) {
  for (Tier& tier : std::span(tiers_.data(), &tier_of(count - 1) + 1)) {
    ++tier.epoch;
    if (tier.sleepers > 0) os::wake(tier.epoch);
  }
}

// Only as many workers as the jobs want look at them, so a lone caller always has the same ones.
// Each begins at a slot of its own.
void Team::worker_loop(int worker, uint32_t seen) {
  while (!stopping_) {
    seen = tier_of(worker).wait(seen);
    if (worker >= requested_workers_) continue;
    const int slots = kSlots - std::countl_zero(busy_slots_.load());
    for (int i = 0; i < slots; ++i) {
      JobSlot& slot = slots_[(worker + i) % slots];
      if (!slot.enter()) continue;
      if (const int thread = slot.job->claim_thread(worker); thread != 0) slot.job->help(thread);
      slot.leave();
    }
  }
}

uint32_t Team::Tier::wait(uint32_t seen) {
  const auto has_advanced = [&] { return epoch != seen; };
  const Clock::time_point deadline = Clock::now() + kSpinTime;
  do {
    std::this_thread::yield();
    if (spin(has_advanced)) return epoch;
  } while (Clock::now() < deadline);
  ++sleepers;
  while (!has_advanced()) os::sleep_while(epoch, seen);
  --sleepers;
  return epoch;
}

bool Team::JobSlot::enter() {
  uint32_t found = state;
  while ((found & kOpen) != 0) {
    if (state.compare_exchange_weak(found, found + kWorker)) return true;
  }
  return false;
}

void Team::JobSlot::leave() {
  if (state.fetch_sub(kWorker) == kWorker + kCallerSleeps) os::wake(state);
}

}  // namespace tilework::cpu
