// The first half of GroupQueryAttention: brings the cache up to date, and prepares the queries.
#pragma once

#include "core/workspace.h"
#include "ops/attention/cpu/cache_pages.h"
#include "ops/attention/cpu/rope_kernels.h"
#include "ops/attention/gqa_plan.h"

namespace tilework::gqa {

// One sequence of a batch, in one run. Lengths count from the first position that its cache holds.
struct Sequence {
  int64_t evicted;        // the positions before that one
  int64_t first, length;  // of the new tokens' first, and of the cache with them
  int64_t tokens;         // the rest are padding
};

class Appender {
 public:
  // The problem must outlive it.
  Appender(const Problem& problem, const cpu::Machine& machine, Reservation& workspace);

  // Refuses bad lengths and positions before it writes anything.
  void run(const Call& call) const;

  // Once attention has read a sliding cache, this gives the present its latest positions.
  void slide(const Call& call) const;

  Sequence sequence(const Call& call, int64_t index) const;

  // `head` counts the batch's heads of keys. Its queries are [token][head of its group], scaled.
  std::byte* cache(const Call& call, Output port, int64_t head) const;
  float* queries(const Call& call, int64_t head) const;
  int64_t query_pitch() const { return query_pitch_; }
  const CachePages& pages() const { return pages_; }

 private:
  int64_t resident(int64_t length) const;
  int64_t position_of(const Call& call, const Sequence& sequence, int64_t index,
                      int64_t token) const;
  void check(const Call& call, int64_t index) const;
  void carry_over(const Call& call, int64_t head, float* scratch) const;
  void rotate(const Call& call, int64_t position, float* heads, int64_t count, float* tables) const;
  void add_token(const Call& call, const Sequence& sequence, int64_t index, int64_t token,
                 float* scratch) const;

  const Problem& p_;
  const cpu::gemm::Kernel& f32_;
  rope::Kernel rotate_;
  CachePages pages_;
  int64_t padded_size_, query_pitch_;
  int64_t room_;  // positions in a head of the cache that attention reads
  int threads_;
  int64_t scratch_floats_;
  Slot<float> queries_, scratch_;
  std::array<Slot<std::byte>, 2> staged_;  // a sliding cache with the new tokens
};

}  // namespace tilework::gqa
