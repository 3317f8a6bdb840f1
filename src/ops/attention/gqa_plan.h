// A decoder's attention: rotates the new queries and keys, appends to a cache, and attends over it.
#pragma once

#include <optional>

#include "lower/target.h"

namespace tilework::gqa {

enum Input : uint8_t {
  kQ,
  kK,
  kV,
  kPastKeys,
  kPastValues,
  kLastPositions,  // i32 [batch]: each sequence's length after this step, less one
  kCos,
  kSin,
  kPositions,  // i64 [batch, tokens]
  kBias,
  kSinks,         // f32 [heads]
  kQueryLengths,  // i32 [batch]
  kTotalLength,   // only the node has it
};
enum Output : uint8_t { kY, kKeys, kValues };

enum class Cache : uint8_t {
  kPlain,    // [batch, kv_heads, length, size]. The present may lie exactly over the past
  kSliding,  // the same, but it holds only the latest positions
  kPaged,    // a state's, in the form that the kernels read. The present lies over the past
};

// Of a head in a paged cache.
constexpr int64_t padded_size(int64_t size) { return round_up(size, 16); }

// What has no tensor here is contiguous.
struct Problem {
  Tensor y, q, k, v;           // [batch, tokens, heads * size]; k and v may have no tokens
  std::optional<Tensor> bias;  // [batch, heads, tokens, positions], contiguous along the last
  int64_t heads, kv_heads, size;

  Cache cache;
  int64_t past_length, present_length;

  int64_t table_rows = 0, rotated = 0;  // cos and sin are [table_rows, rotated / 2]
  bool interleaved = false;
  bool counts_from_first_position = false;  // of `positions`, only the first is read

  float scale, softcap;
  bool causal;
  int64_t window;  // the most keys that a query sees, with its own

  int64_t batch() const { return q.shape[0]; }
  int64_t tokens() const { return q.shape[1]; }
  int64_t group() const { return heads / kv_heads; }
};

std::unique_ptr<Plan> plan_on_cpu(const Problem& problem, const cpu::Machine& machine);

}  // namespace tilework::gqa
