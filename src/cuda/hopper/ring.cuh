// A ring of stages in shared memory, between the warps that fill them and those that read them.
#pragma once

#include "cuda/hopper/instructions.cuh"

namespace tilework::cuda {

// Each thread has its own copy, which holds its place in the ring.
class Ring {
 public:
  static constexpr int kBytesOfStage = 16;  // two barriers

  __device__ Ring(uint32_t barriers, int stages) : barriers_(barriers), stages_(stages) {}

  // Thread i sets up stage i.
  __device__ void init(int stage, int fillers, int readers) const {
    if (stage >= stages_) return;
    init_barrier(barriers_ + stage * kBytesOfStage, fillers);
    init_barrier(barriers_ + stage * kBytesOfStage + 8, readers);
  }

  __device__ int stage() const { return stage_; }

  // The barriers that the fillers and the readers arrive at.
  __device__ uint32_t filled() const { return barriers_ + stage_ * kBytesOfStage; }
  __device__ uint32_t emptied() const { return filled() + 8; }

  __device__ void await_filled() const { await_phase(filled(), parity_); }
  __device__ void await_emptied() const { await_phase(emptied(), parity_ ^ 1); }

  __device__ void advance() {
    if (++stage_ < stages_) return;
    stage_ = 0;
    parity_ ^= 1;
  }

 private:
  uint32_t barriers_;
  int stages_, stage_ = 0, parity_ = 0;
};

}  // namespace tilework::cuda
