#include "cpu/team.h"

#include <bit>
#include <chrono>

#include "os/futex.h"

namespace tilework::cpu {
namespace {

using Clock = std::chrono::steady_clock;
using namespace std::chrono_literals;

// Longer than the gaps between the calls of a model, since waking a thread takes tens of these.
constexpr auto kPolling = 500us;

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
  dismissed_ = true;
  announce();
  for (std::thread& worker : workers_) worker.join();
}

void Team::run(Job& job) {
  const int index = claim_gate();
  if (index == kGates) {
    job.work(0);
    return;
  }
  const int helpers = job.threads() - 1, wanted = wanted_ += helpers;
  if (wanted > worker_count_) {
    const int free_cores = cores_ - std::popcount(claimed_.load());
    start_workers(std::max(helpers, std::min(wanted, free_cores)));
  }
  Gate& gate = gates_[index];
  gate.job = &job;
  gate.state.store(kOpen, std::memory_order_release);
  announce();
  const Clock::time_point start = Clock::now();
  const int64_t done = job.work(0);
  if (gate.state.fetch_sub(kOpen) != kOpen) {
    // A worker that takes much longer over an item than the caller did has lost its core. It can
    // have this one.
    const Clock::time_point now = Clock::now();
    await_workers(gate, now + 50us + 2 * (now - start) / std::max<int64_t>(done, 1));
  }
  wanted_ -= helpers;
  claimed_ &= ~(uint64_t{1} << index);
}

void Team::await_workers(Gate& gate, Clock::time_point spin_until) {
  while (Clock::now() < spin_until) {
    if (spin([&] { return gate.state == 0; })) return;
  }
  for (uint32_t state = gate.state |= kCallerSleeps; state >= kWorker; state = gate.state)
    os::sleep_while(gate.state, state);
}

// kGates if none is free.
int Team::claim_gate() {
  uint64_t claimed = claimed_;
  int index = std::countr_one(claimed);
  while (index < kGates && !claimed_.compare_exchange_weak(claimed, claimed | uint64_t{1} << index))
    index = std::countr_one(claimed);
  return index;
}

void Team::start_workers(int count) try {
  if (count <= worker_count_) return;
  const std::scoped_lock lock(starting_);
  for (int worker = worker_count_; worker < count; worker_count_ = ++worker)
    workers_.emplace_back([this, worker, seen = announcements_.load()] { serve(worker, seen); });
} catch (const std::exception&) {  // NOLINT(bugprone-empty-catch)
}

void Team::announce() {
  ++announcements_;
  if (sleepers_ > 0) os::wake(announcements_);
}

// Only as many workers as the jobs want look at them, so a lone caller always has the same ones.
// Each begins at a gate of its own.
void Team::serve(int worker, uint32_t seen) {
  while (!dismissed_) {
    seen = await_news(seen);
    if (worker >= wanted_) continue;
    const int gates = kGates - std::countl_zero(claimed_.load());
    for (int i = 0; i < gates; ++i) {
      Gate& gate = gates_[(worker + i) % gates];
      if (!gate.enter()) continue;
      if (const int thread = gate.job->claim_thread(worker); thread != 0) gate.job->help(thread);
      gate.leave();
    }
  }
}

uint32_t Team::await_news(uint32_t seen) {
  const auto has_news = [&] { return announcements_ != seen; };
  const Clock::time_point deadline = Clock::now() + kPolling;
  do {
    std::this_thread::yield();
    if (spin(has_news)) return announcements_;
  } while (Clock::now() < deadline);
  ++sleepers_;
  while (!has_news()) os::sleep_while(announcements_, seen);
  --sleepers_;
  return announcements_;
}

bool Team::Gate::enter() {
  uint32_t found = state;
  while ((found & kOpen) != 0) {
    if (state.compare_exchange_weak(found, found + kWorker)) return true;
  }
  return false;
}

void Team::Gate::leave() {
  if (state.fetch_sub(kWorker) == kWorker + kCallerSleeps) os::wake(state);
}

}  // namespace tilework::cpu
