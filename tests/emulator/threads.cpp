// The schedule is as hostile as the rules allow, so that a missing barrier or wait gives a wrong
// result. A warp runs all the way to the next barrier before another starts; blocks, warps and
// lanes go forwards or backwards by turns; shared memory starts as NaN; and an asynchronous copy
// spoils its destination at once, but delivers only when it is waited for.
#include "threads.h"

#include <sys/mman.h>

#include <cstdio>
#include <cstdlib>
#include <vector>

#include "cuda/instructions.cuh"

// Saves the registers that a call preserves and the stack pointer, and resumes another stack.
extern "C" void emulator_switch(void** save, void* resume);
asm(R"(
  .pushsection .text
  .hidden emulator_switch
  .globl emulator_switch
emulator_switch:
  .irp r, rbp, rbx, r12, r13, r14, r15
  push %\r
  .endr
  mov %rsp, (%rdi)
  mov %rsi, %rsp
  .irp r, r15, r14, r13, r12, rbx, rbp
  pop %\r
  .endr
  pop %rax
  jmp *%rax
  .popsection
)");

namespace emulator {
namespace {

constexpr size_t kMostThreads = 256, kStackBytes = 65536 + 192, kSharedRoom = 1 << 17, kPage = 4096;

enum class State : uint8_t { kAtWarp, kAtBarrier, kDone };

struct Copy {
  std::byte* to;
  std::array<std::byte, 16> bytes;
  int group;
};

struct Thread {
  void* stack_pointer;
  State state;
  int exchanges, groups;
  std::vector<Copy> copies;
};

std::array<Thread, kMostThreads> threads;
Thread* current = nullptr;
void* scheduler = nullptr;
const std::function<void()>* body = nullptr;
std::byte *shared_begin = nullptr, *shared_end = nullptr;

std::byte* map_before_a_guard(size_t bytes) {
  auto* start = static_cast<std::byte*>(
      mmap(nullptr, bytes + kPage, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0));
  demand(start != MAP_FAILED && mprotect(start + bytes, kPage, PROT_NONE) == 0, "there is memory");
  return start;
}

void pause(State state) {
  current->state = state;
  emulator_switch(&current->stack_pointer, scheduler);
}

// A stack that has finished one thread goes on to the next.
void run_threads() {
  for (;;) {
    (*body)();
    demand(current->copies.empty(), "a thread waits for its copies before it ends");
    pause(State::kDone);
  }
}

bool make_stacks() {
  std::byte* top = map_before_a_guard(kMostThreads * kStackBytes);
  for (Thread& thread : threads) {
    top += kStackBytes;
    void** const words = reinterpret_cast<void**>(top);
    words[-2] = reinterpret_cast<void*>(run_threads);
    thread.stack_pointer = top - 8 * sizeof(void*);  // below six registers and where to resume
  }
  return true;
}

// Returns whether any of its threads is at a barrier.
bool run_warp(unsigned first, unsigned flip) {
  for (;;) {
    std::array<int, 3> counts{};
    for (unsigned i = 0; i < kLanes; ++i) {
      threadIdx.x = first + (i ^ flip);
      current = &threads[threadIdx.x];
      if (current->state != State::kDone) emulator_switch(&scheduler, current->stack_pointer);
      ++counts[static_cast<size_t>(current->state)];
    }
    if (counts[0] == 0) return counts[1] > 0;
    demand(counts[0] == kLanes, "all lanes take part in a warp's operation");
  }
}

void run_block(bool backwards) {
  std::memset(shared_begin, 0xff, shared_end - shared_begin);
  for (unsigned i = 0; i < blockDim.x; ++i) {
    threads[i].state = State::kAtBarrier;
    threads[i].exchanges = threads[i].groups = 0;
  }
  for (bool waiting = true; waiting;) {
    waiting = false;
    for (unsigned i = 0; i < blockDim.x; i += kLanes)
      waiting |= backwards ? run_warp(blockDim.x - kLanes - i, kLanes - 1) : run_warp(i, 0);
    for (unsigned i = 0; waiting && i < blockDim.x; ++i)
      demand(threads[i].state == State::kAtBarrier, "all threads of a block reach a barrier");
  }
}

}  // namespace

void demand(bool holds, const char* rule) {
  if (holds) return;
  std::fprintf(stderr, "A rule of the GPU is broken: %s.\n", rule);
  std::abort();
}

void demand_shared(const std::byte* sixteen_bytes) {
  demand(sixteen_bytes >= shared_begin && sixteen_bytes + 16 <= shared_end &&
             (sixteen_bytes - shared_begin) % 16 == 0,
         "16 bytes of shared memory are aligned and within the block's");
}

void run_grid(const cudaLaunchConfig_t& config, const std::function<void()>& thread) {
  static std::byte* const shared = map_before_a_guard(kSharedRoom);
  static bool backwards = make_stacks();
  demand(config.blockDim.x <= kMostThreads && config.blockDim.x % kLanes == 0 &&
             config.dynamicSmemBytes % 128 == 0,
         "a block is up to 8 whole warps, with whole rows of shared memory");
  shared_end = shared + kSharedRoom;
  shared_begin = shared_end - config.dynamicSmemBytes;
  blockDim = config.blockDim;
  gridDim = config.gridDim;
  body = &thread;
  backwards = !backwards;
  for (unsigned i = 0; i < gridDim.x; ++i) {
    blockIdx.x = backwards ? gridDim.x - 1 - i : i;
    run_block(backwards != (i % 2 == 1));
  }
}

const void* exchange(const void* mine, size_t bytes) {
  // Two, since a lane may put in its next value before the others have read this one.
  alignas(16) static std::array<std::array<std::byte, size_t{64} * kLanes>, 2> tables;
  std::byte* const table = tables[current->exchanges++ % 2].data();
  std::memcpy(table + lane() * bytes, mine, bytes);
  pause(State::kAtWarp);
  return table;
}

std::byte* shared_memory() { return shared_begin; }

void copy_async(std::byte* to, const std::byte* from, bool present) {
  demand_shared(to);
  demand(reinterpret_cast<uintptr_t>(from) % 16 == 0, "a copy's source is aligned");
  Copy& copy = current->copies.emplace_back(Copy{to, {}, current->groups});
  if (present) std::memcpy(copy.bytes.data(), from, 16);
  std::memset(to, 0xff, 16);
}

void commit_copies() { ++current->groups; }

void await_copies(int pending) {
  std::erase_if(current->copies, [=](const Copy& copy) {
    const bool due = copy.group < current->groups - pending;
    if (due) std::memcpy(copy.to, copy.bytes.data(), 16);
    return due;
  });
}

}  // namespace emulator

void __syncthreads() {
  emulator::pause(emulator::State::kAtBarrier);
}  // NOLINT(bugprone-reserved-identifier)
