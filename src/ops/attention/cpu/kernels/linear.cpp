// Columns of the state are independent, so a strip of them goes through all tokens in the nearest
// cache. A token reads the strip twice: for what the state already says of its key, and to update
// it, which also answers the first query.
#include "cpu/simd/simd.h"
#include "ops/attention/cpu/linear_kernels.h"

namespace tilework::linear_attention::TILEWORK_ISA {
namespace {

using namespace tilework::TILEWORK_ISA;

constexpr int kVectors = kColumns / kLanes;

struct Strip {
  Floats v[kVectors];

  static Strip read(const float* from, int64_t columns) {
    if (columns == kColumns) return load<Strip>(from);
    Strip strip{};
    std::memcpy(&strip, from, columns * sizeof(float));
    return strip;
  }
  void write(float* to, int64_t columns) const {
    if (columns == kColumns) return store(to, *this);
    std::memcpy(to, this, columns * sizeof(float));
  }

  TILEWORK_INLINE void add(const Strip& other, float factor) {
    TILEWORK_UNROLL
    for (int i = 0; i < kVectors; ++i) v[i] = multiply_add(other.v[i], broadcast(factor), v[i]);
  }
  TILEWORK_INLINE Strip times(float factor) const {
    Strip result;
    TILEWORK_UNROLL
    for (int i = 0; i < kVectors; ++i) result.v[i] = v[i] * factor;
    return result;
  }
};

void take_token(const Recurrence& r, int64_t token, Strip* __restrict state) {
  constexpr float kKept = 1;
  const float *const k = r.k.at(token), *const q = r.q.at(token);
  const float* const decay = r.decay.data != nullptr ? r.decay.at(token) : &kKept;
  const int64_t rows = r.rows, decay_step = r.decay.data != nullptr && r.decays_each_row ? 1 : 0;
  Strip update = Strip::read(r.v.at(token), r.columns);
  if (r.beta.data != nullptr) {
    Strip known{};
    for (int64_t i = 0; i < rows; ++i) known.add(state[i], k[i] * decay[i * decay_step]);
    update.add(known, -1);
    update = update.times(*r.beta.at(token));
  }
  Strip answer{};
  for (int64_t i = 0; i < rows; ++i) {
    Strip row = state[i].times(decay[i * decay_step]);
    row.add(update, k[i]);
    answer.add(row, q[i]);
    state[i] = row;
  }
  answer.times(r.scale).write(r.y.at(token), r.columns);
  for (int64_t head = 1; head < r.queries; ++head) {
    Strip other{};
    for (int64_t i = 0; i < rows; ++i) other.add(state[i], q[head * rows + i]);
    other.times(r.scale).write(r.y.at(token) + head * r.pitch, r.columns);
  }
}

}  // namespace

void recur(const Recurrence& r) {
  auto* const state = reinterpret_cast<Strip*>(r.scratch);
  const auto save = [&](float* to) {
    for (int64_t i = 0; i < r.rows; ++i) state[i].write(to + i * r.pitch, r.columns);
  };
  for (int64_t i = 0; i < r.rows; ++i)
    state[i] = r.past != nullptr ? Strip::read(r.past + i * r.pitch, r.columns) : Strip{};
  for (int64_t token = 0; token < r.tokens; ++token) {
    take_token(r, token, state);
    if (r.states.data != nullptr) save(r.states.at(token));
  }
  save(r.present);
}

}  // namespace tilework::linear_attention::TILEWORK_ISA
