// Exact products of bytes on x86 without VNNI, whose instruction adds pairs of them in 16 bits.
//
// The right side is u8, 128 above its values, and the left is recoded in one of two ways:
//
// - Trimmed, as i8 distances from a centre near the zero point, where most activations lie. Two
//   words' products then fit 16 bits together, which saves a quarter of the multiplications. The
//   few values too large for that are trimmed, and their excess is multiplied by itself.
// - Widened to 16 bits, for a block with too much excess. That is slower, but bounds the time.
#pragma once

#include <span>

#include "cpu/gemm/panel.h"

namespace tilework::cpu::gemm {

// What trimming has taken off one word.
struct Excess {
  static constexpr int64_t kMostPerWord = 3;

  int64_t word;
  int32_t row;
  Word bytes;
};

// A block of the left side. Any values may follow a row's depth.
struct ByteRows {
  const Word* words;
  int64_t pitch, count;
  int32_t zero;  // the value that stands for 0

  // Once they are recoded. A widened row has its even bytes, and half a pitch on its odd ones.
  bool is_widened = false;
  const uint32_t* starts = nullptr;  // of each row's sums, which takes off the right side's 128
  std::span<const Excess> excess;
};

struct Recoding {
  static constexpr int64_t kSpareRows = 3;

  int64_t depth;
  double allowance;  // of excess for each row so far, and for the spare ones
  Word* words;
  int64_t pitch;  // half of which holds a row's bytes in whole vectors
  uint32_t* starts;
  Excess* excess;  // with room for one row's beyond the allowance
};

struct RecodedKernels {
  ByteRows (*recode)(const ByteRows& from, const Recoding& to);

  // Over an even number of words. The sums have the panel's width.
  void (*multiply)(const ByteRows& a, int64_t words, const Panel& panel, float* sums);
};

}  // namespace tilework::cpu::gemm
