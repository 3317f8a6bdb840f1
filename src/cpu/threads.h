// How many threads a call has, and which.
#pragma once

#include <cstdint>
#include <string>

namespace tilework::cpu {

inline constexpr int kMaxThreads = 1024;

int thread_count();

// 0 is the default: OMP_NUM_THREADS, or else the cores of the affinity mask, within the cgroup's
// quota and the count of any OpenMP runtime that the process has.
void set_thread_count(int threads);

// Threads that the program around the library has. `run` calls task(data, i) once for each i below
// `tasks`, on any threads, and returns when all have ended.
struct HostPool {
  void (*run)(void* context, uint64_t tasks, void (*task)(void* data, uint64_t index),
              void* data) = nullptr;
  void* context = nullptr;
};

// For every call without a pool of its own.
void set_host_pool(HostPool pool);

// While one lives, this thread's calls ignore the process's count in favour of `threads`, if not 0,
// and use the host's pool, if there is one.
class ThreadScope {
 public:
  explicit ThreadScope(int threads, HostPool pool = {});
  ThreadScope(const ThreadScope&) = delete;
  ThreadScope& operator=(const ThreadScope&) = delete;
  ~ThreadScope();

 private:
  int previous_threads_;
  HostPool previous_pool_;
};

// For a thread that runs OpenMP regions between its calls, as PyTorch does. OpenMP's threads then
// spin on the other cores, so it is better to use them than to compete with them.
void share_openmp_threads(bool share);

// The calls that a thread has offered to others while a TallyScope lived.
struct Tally {
  int64_t calls = 0, items = 0;
  double seconds = 0;
  int64_t branches = 0;  // if not 0, the work was instead part of one of so many items
};

class TallyScope {
 public:
  explicit TallyScope(Tally& tally);
  TallyScope(const TallyScope&) = delete;
  TallyScope& operator=(const TallyScope&) = delete;
  ~TallyScope();

 private:
  Tally* previous_;
};

// "8 items on 2 threads"
std::string describe_split(int64_t items, int threads);

using ItemFunction = void (*)(const void* context, int64_t item, int thread);
void run_items(int threads, int64_t items, ItemFunction function, const void* context);

// Calls body(item, thread) once for each item, with thread < threads. `body` must not throw, and
// may call this again only within a ThreadScope of one thread.
template <class Body>
void parallel_for(int threads, int64_t items, const Body& body) {
  const ItemFunction call = [](const void* context, int64_t item, int thread) {
    (*static_cast<const Body*>(context))(item, thread);
  };
  run_items(threads, items, call, &body);
}

}  // namespace tilework::cpu
