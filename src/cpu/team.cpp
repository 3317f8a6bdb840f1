#include "cpu/team.h"

#include <linux/futex.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <chrono>
#include <climits>

namespace tilework::cpu {
namespace {

using Clock = std::chrono::steady_clock;
using namespace std::chrono_literals;

// Longer than the gaps between the calls of a model, since waking a thread takes tens of these.
constexpr auto kPolling = 500us;

// std::atomic's own wait would first yield the core.
void sleep_while(std::atomic<uint32_t>& word, uint32_t value) {
  syscall(SYS_futex, &word, FUTEX_WAIT_PRIVATE, value, nullptr);
}

void wake(std::atomic<uint32_t>& word) { syscall(SYS_futex, &word, FUTEX_WAKE_PRIVATE, INT_MAX); }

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
  hire(job.threads() - 1);
  job_ = &job;
  gate_.store(kOpen, std::memory_order_release);
  announce();
  const Clock::time_point start = Clock::now();
  const int64_t done = job.work(0);
  if (gate_.fetch_sub(kOpen) == kOpen) return;

  // A worker that takes much longer over an item than the caller did has lost its core. It can
  // have this one.
  const Clock::time_point now = Clock::now();
  const Clock::time_point deadline = now + 50us + 2 * (now - start) / std::max<int64_t>(done, 1);
  while (Clock::now() < deadline) {
    if (spin([&] { return gate_ == 0; })) return;
  }
  for (uint32_t gate = gate_ |= kCallerSleeps; gate >= kWorker; gate = gate_)
    sleep_while(gate_, gate);
}

void Team::hire(int count) try {
  while (std::ssize(workers_) < count) {
    workers_.emplace_back([this, thread = static_cast<int>(workers_.size()) + 1,
                           seen = announcements_.load()] { serve(thread, seen); });
  }
} catch (const std::exception&) {  // NOLINT(bugprone-empty-catch)
}

void Team::announce() {
  ++announcements_;
  if (sleepers_ > 0) wake(announcements_);
}

void Team::serve(int thread, uint32_t seen) {
  while (!dismissed_) {
    seen = await_news(seen);
    if (!enter()) continue;
    if (thread < job_->threads()) job_->work(thread);
    if (gate_.fetch_sub(kWorker) == kWorker + kCallerSleeps) wake(gate_);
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
  while (!has_news()) sleep_while(announcements_, seen);
  --sleepers_;
  return announcements_;
}

bool Team::enter() {
  uint32_t gate = gate_;
  while ((gate & kOpen) != 0) {
    if (gate_.compare_exchange_weak(gate, gate + kWorker)) return true;
  }
  return false;
}

}  // namespace tilework::cpu
