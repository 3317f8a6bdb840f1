// The recurrence of linear attention, on some columns of one head's state.
#pragma once

#include <cstdint>

#include "cpu/dispatch.h"

namespace tilework::linear_attention {

inline constexpr int64_t kColumns = 32;  // with 128 rows, 16 KB of state

// Each operand starts at the first token, and `step` leads to the next.
struct Recurrence {
  template <class T>
  struct Series {
    T* data;
    int64_t step;

    T* at(int64_t token) const { return data + token * step; }
  };

  int64_t tokens, rows, columns;
  int64_t queries;  // heads that read this state; they are adjacent
  int64_t pitch;    // between the rows of a state, and between the heads of y
  float scale;
  bool decays_each_row;
  Series<const float> q, k, v, decay, beta;  // the last two may be null
  Series<float> y, states;                   // the last may be null
  const float* past;                         // null for zeros
  float* present;
  float* scratch;  // [rows][kColumns]
};

TILEWORK_DECLARE_PER_ISA(void recur(const Recurrence& r);)

}  // namespace tilework::linear_attention
