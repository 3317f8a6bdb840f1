// Runs a kernel's threads, one at a time, each until it has to wait for others.
#pragma once

#include <cuda_runtime.h>

#include <vector>

namespace emulator {

struct Launch {
  unsigned blocks, threads, shared_bytes, cluster = 1;
  std::function<void()> body;  // of every thread
};

void run_grid(const Launch& launch);

// What would be undefined on a GPU ends the process.
void demand(bool holds, const char* rule);

void demand_shared(const std::byte* start, int bytes = 16);

// Suspends this thread for as long as the byte has that value.
void wait_while(const uint8_t& byte, uint8_t value);

// Does this once no thread can go on without it.
void defer(std::function<void()> delivery);

// Asynchronous work that a thread has started, in the groups that it waits for.
class Batches {
 public:
  void add(std::function<void()> work) { work_.emplace_back(closed_, std::move(work)); }
  void close() { ++closed_; }
  void finish_all_but(int pending);
  void finish_all() { finish_all_but(-1); }
  bool empty() const { return work_.empty(); }

 private:
  std::vector<std::pair<int, std::function<void()>>> work_;
  int closed_ = 0;
};

// This thread's.
Batches& copies();
Batches& products();

}  // namespace emulator
