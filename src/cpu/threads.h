// Work items spread over OpenMP's threads.
#pragma once

#include <cstdint>
#include <string>

namespace tilework::cpu {

inline constexpr int kMaxThreads = 1024;

int thread_count();
void set_thread_count(int threads);  // 0 follows OpenMP

// "8 items on 2 threads"
std::string describe_split(int64_t items, int threads);

using ItemFunction = void (*)(const void* context, int64_t item, int thread);
void run_items(int threads, int64_t items, ItemFunction function, const void* context);

// Calls body(item, thread) once for each item, with thread < threads. `body` must not throw.
template <class Body>
void parallel_for(int threads, int64_t items, const Body& body) {
  const ItemFunction call = [](const void* context, int64_t item, int thread) {
    (*static_cast<const Body*>(context))(item, thread);
  };
  run_items(threads, items, call, &body);
}

}  // namespace tilework::cpu
