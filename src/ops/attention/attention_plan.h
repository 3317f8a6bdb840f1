// softmax(scale * q k^T + mask) v, for each head.
#pragma once

#include <optional>

#include "core/fold.h"
#include "lower/target.h"

namespace tilework::attention {

enum Input : uint8_t { kQ, kK, kV, kMask, kLengths, kBias };

// So many queries of a head read k and v as they lie, without packing them.
inline constexpr int64_t kMostStreamed = 4;

// And so many heads of one token, which share k and v.
inline constexpr int64_t kMostGrouped = 8;

// The query at position p sees the keys from p - before to p + after.
struct Window {
  int64_t before = kSizeLimit, after = kSizeLimit;
};

// The rows of y that are zeros, where the formula gives NaN.
enum class ZeroRows : uint8_t { kWithoutKeys, kNever, kIfNan };

// Every tensor has the same leading axes, one position of which is a head. Then q and y have the
// queries, k and v the keys, and the mask and the bias both.
struct Problem {
  Tensor y, q, k, v;
  std::optional<Tensor>
      mask;  // bool or floats, contiguous along the keys; those past its end do not count
  std::optional<Tensor> bias;  // floats for every key, contiguous; they are added before the mask
  std::optional<Tensor> lengths;  // i64: the keys that count, the last of which is the last query's
  int64_t first_position = 0;     // of the queries, without lengths
  float scale = 1, softcap = 0;
  Window window;
  ZeroRows zero_rows = ZeroRows::kWithoutKeys;

  // y is then the masked scores. Those outside the window may be left unwritten.
  bool gives_scores = false;

  bool has_heads_as_queries = false;

  int64_t queries() const { return q.shape.rbegin()[1]; }
  int64_t keys() const { return k.shape.rbegin()[1]; }
};

std::unique_ptr<Plan> plan_on_cpu(const Problem& problem, const cpu::Machine& machine);

}  // namespace tilework::attention
