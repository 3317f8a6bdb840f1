// How a kernel notes a bad value without a lock, an assert, or any cost while all are good.
#pragma once

#include <cuda_runtime.h>

#include "core/portable.h"
#include "cuda/gpu.h"

namespace tilework::cuda {

// What the message needs, kept in the flag because the plan may be gone when it is read. The
// pointers are to the host's static strings.
struct Suspect {
  std::string_view op;
  const char* input;      // whose values must lie in [-size, size)
  const char* complaint;  // or else the whole message
  int64_t size;
  int rank;
  int64_t shape[kMaxRank];
  char origin[224];  // Call's
};

// All zeros when clear.
struct Flag {
  unsigned long long call;  // the first on the stream to find a bad value
  // Each is the complement of a position, above one byte of its value. The first position has the
  // largest of all eight words, whatever order the threads come in.
  unsigned long long first[8];
  Suspect suspect;

  BadValue describe() const;
};

// A kernel's parameter.
class Alarm {
 public:
  Alarm(std::string_view op, const char* input, const Shape& shape, int64_t size);
  Alarm(std::string_view op, const char* complaint) : suspect_{.op = op, .complaint = complaint} {}

  void arm(const Gpu& gpu, const Call& call);

  // `position` counts in row-major order.
  __device__ void raise(int64_t position, int64_t value) const {
    const unsigned long long rank = ~static_cast<unsigned long long>(position) << 8;
    // Spares the atomics where nearly every value is bad.
    if (*static_cast<volatile unsigned long long*>(flag_->first) > (rank | 0xff)) return;
    const unsigned long long owner = atomicCAS(&flag_->call, 0, call_);
    if (owner != 0 && owner != call_) return;
    if (owner == 0) {
      TILEWORK_UNROLL_NONE
      for (size_t i = 0; i < sizeof suspect_; ++i)
        reinterpret_cast<char*>(&flag_->suspect)[i] = reinterpret_cast<const char*>(&suspect_)[i];
    }
    TILEWORK_UNROLL_NONE
    for (int i = 0; i < 8; ++i) atomicMax(&flag_->first[i], rank | (value >> 8 * i & 0xff));
  }

 private:
  Flag* flag_ = nullptr;
  unsigned long long call_ = 0;
  Suspect suspect_;
};

}  // namespace tilework::cuda
