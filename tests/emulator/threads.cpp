// The schedule is as hostile as the rules allow, so that a missing barrier or wait gives a wrong
// result. A warp runs all the way to the next barrier before another starts; blocks, warps and
// lanes go forwards or backwards by turns; shared memory starts as NaN; and an asynchronous copy
// spoils its destination at once, but delivers only when it is waited for.
#include "threads.h"

#include <sys/mman.h>

#include <cstdio>
#include <cstdlib>
#include <list>
#include <span>
#include <utility>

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

constexpr size_t kMostThreads = 512, kMostBlocks = 8;  // of a block, and of a cluster
constexpr size_t kStackBytes = 65536 + 192, kSharedRoom = 1 << 18, kPage = 4096;

enum class State : uint8_t { kReady, kAtWarp, kWaiting, kDone };

struct Barrier {
  unsigned arrived = 0;
  uint8_t round = 0;

  void open_at(unsigned count) {
    if (arrived == 0 || arrived < count) return;
    arrived = 0;
    ++round;
  }

  void pass(unsigned count) {
    const uint8_t mine = round;
    ++arrived;
    open_at(count);
    wait_while(round, mine);
  }
};

struct Thread {
  void* stack_pointer;
  State state;
  const uint8_t* awaited;
  uint8_t unless;
  int exchanges;
  bool has_awaited_prior_kernels;
  Batches copies, products;
};

struct Block {
  std::array<Thread, kMostThreads> threads;
  std::byte *shared_begin, *shared_end;
  std::array<Barrier, 1 + kMostThreads / 128> barriers;  // the block's, and each warpgroup's
  unsigned alive;
  // For each warp; two, since a lane may put in its next value before the others have read this.
  alignas(
      16) std::array<std::array<std::byte, size_t{64} * kLanes>, 2 * kMostThreads / kLanes> tables;
};

std::array<Block, kMostBlocks> blocks;
Block* block = nullptr;
Thread* current = nullptr;
void* scheduler = nullptr;
const Launch* running = nullptr;
Barrier cluster_barrier;
unsigned alive = 0;  // in the cluster
std::list<std::function<void()>> deliveries;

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

void spoil_shared(const Block& of) {
  std::memset(of.shared_begin, 0xff, of.shared_end - of.shared_begin);
}

// A stack that has finished one thread goes on to the next.
void run_threads() {
  for (;;) {
    running->body();
    demand(current->copies.empty() && current->products.empty(),
           "a thread waits for its copies and products before it ends");
    demand(current->has_awaited_prior_kernels, "every thread waits for the prior kernels");
    if (--block->alive == 0) spoil_shared(*block);
    cluster_barrier.open_at(--alive);
    pause(State::kDone);
  }
}

void set_up(Block& fresh) {
  fresh.shared_end = map_before_a_guard(kSharedRoom) + kSharedRoom;
  std::byte* top = map_before_a_guard(kMostThreads * kStackBytes);
  for (Thread& thread : fresh.threads) {
    top += kStackBytes;
    void** const words = reinterpret_cast<void**>(top);
    words[-2] = reinterpret_cast<void*>(run_threads);
    thread.stack_pointer = top - 8 * sizeof(void*);  // below six registers and where to resume
  }
}

// Returns whether any of its threads could go on.
bool run_warp(unsigned first, unsigned flip) {
  for (bool moved = false;; moved = true) {
    int resumed = 0, met = 0;
    for (unsigned i = 0; i < kLanes; ++i) {
      threadIdx.x = first + (i ^ flip);
      current = &block->threads[threadIdx.x];
      if (current->state == State::kReady ||
          (current->state == State::kWaiting && *current->awaited != current->unless)) {
        emulator_switch(&scheduler, current->stack_pointer);
        ++resumed;
      }
      met += current->state == State::kAtWarp ? 1 : 0;
    }
    for (unsigned i = 0; met == kLanes && i < kLanes; ++i)
      block->threads[first + i].state = State::kReady;
    if (resumed == 0) return moved;
  }
}

void run_cluster(unsigned first_block, bool backwards) {
  const auto in_turn = [=](unsigned i, unsigned count) { return backwards ? count - 1 - i : i; };
  const unsigned warps = running->threads / kLanes;
  for (Block& each : std::span(blocks).first(running->cluster)) {
    if (each.shared_end == nullptr) set_up(each);
    each.shared_begin = each.shared_end - running->shared_bytes;
    each.alive = running->threads;
    spoil_shared(each);
    for (Thread& thread : std::span(each.threads).first(running->threads)) {
      thread.state = State::kReady;
      thread.exchanges = 0;
      thread.has_awaited_prior_kernels = false;
    }
  }
  for (alive = running->cluster * running->threads; alive > 0;) {
    bool moved = false;
    for (unsigned i = 0; i < running->cluster * warps; ++i) {
      const unsigned warp = in_turn(i, running->cluster * warps);
      block = &blocks[warp / warps];
      blockIdx.x = first_block + warp / warps;
      moved |= run_warp(warp % warps * kLanes, backwards ? kLanes - 1 : 0);
    }
    if (moved) continue;
    demand(!deliveries.empty(), "every thread that a barrier or a warp waits for arrives");
    (backwards ? deliveries.back() : deliveries.front())();
    backwards ? deliveries.pop_back() : deliveries.pop_front();
  }
  demand(deliveries.empty(), "a block waits for its copies before it ends");
}

}  // namespace

void demand(bool holds, const char* rule) {
  if (holds) return;
  std::fprintf(stderr, "A rule of the GPU is broken: %s.\n", rule);
  std::abort();
}

void demand_shared(const std::byte* start, int bytes) {
  demand(start >= block->shared_begin && start + bytes <= block->shared_end &&
             (start - block->shared_begin) % bytes == 0,
         "an access of shared memory is aligned and within the block's");
}

void run_grid(const Launch& launch) {
  static bool backwards = true;
  demand(launch.threads <= kMostThreads && launch.threads % kLanes == 0 &&
             launch.shared_bytes % 128 == 0,
         "a block is up to 16 whole warps, with whole rows of shared memory");
  demand(launch.cluster <= kMostBlocks && launch.blocks % launch.cluster == 0,
         "a grid is whole clusters of up to 8 blocks");
  blockDim = dim3(launch.threads);
  gridDim = dim3(launch.blocks);
  running = &launch;
  backwards = !backwards;
  const unsigned clusters = launch.blocks / launch.cluster;
  for (unsigned i = 0; i < clusters; ++i)
    run_cluster((backwards ? clusters - 1 - i : i) * launch.cluster, backwards != (i % 2 == 1));
}

void wait_while(const uint8_t& byte, uint8_t value) {
  current->awaited = &byte;
  current->unless = value;
  if (byte == value) pause(State::kWaiting);
}

void defer(std::function<void()> delivery) { deliveries.push_back(std::move(delivery)); }

const void* exchange(const void* mine, size_t bytes) {
  std::byte* const table =
      block->tables[threadIdx.x / kLanes * 2 + current->exchanges++ % 2].data();
  std::memcpy(table + lane() * bytes, mine, bytes);
  pause(State::kAtWarp);
  return table;
}

void await_prior_kernels() { current->has_awaited_prior_kernels = true; }

std::byte* shared_memory() { return block->shared_begin; }

const std::byte* in_block(const std::byte* shared, int rank) {
  demand(rank >= 0 && std::cmp_less(rank, running->cluster),
         "a block reads only its own cluster's");
  return blocks[rank].shared_begin + (shared - block->shared_begin);
}

void sync_warpgroup(int warpgroup) { block->barriers.at(1 + warpgroup).pass(128); }

void sync_cluster() { cluster_barrier.pass(alive); }

void Batches::finish_all_but(int pending) {
  std::erase_if(work_, [&](const auto& each) {
    const bool due = each.first < closed_ - pending;
    if (due) each.second();
    return due;
  });
}

Batches& copies() { return current->copies; }
Batches& products() { return current->products; }

void copy_async(std::byte* to, const std::byte* from, int bytes, bool present) {
  demand_shared(to, bytes);
  demand(reinterpret_cast<uintptr_t>(from) % bytes == 0, "a copy's source is aligned");
  std::array<std::byte, 16> read{};
  if (present) std::memcpy(read.data(), from, bytes);
  std::memset(to, 0xff, bytes);
  copies().add([=] { std::memcpy(to, read.data(), bytes); });
}

void commit_copies() { copies().close(); }

void await_copies(int pending) { copies().finish_all_but(pending); }

}  // namespace emulator

void __syncthreads() {  // NOLINT(bugprone-reserved-identifier)
  emulator::block->barriers[0].pass(blockDim.x);
}
