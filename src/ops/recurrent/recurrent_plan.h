// One direction of a recurrent layer, from the products of its inputs, in f32.
#pragma once

#include "core/activations.h"
#include "lower/target.h"

namespace tilework::recurrent {

enum class Cell : uint8_t { kPlain, kGru, kLstm };

constexpr int64_t count_gates(Cell cell) {
  return cell == Cell::kLstm ? 4 : cell == Cell::kGru ? 3 : 1;
}

// A row of the elementwise table.
struct Curve {
  size_t row;
  Coefficients coefficients;
};

enum PlanInput : uint8_t {
  kProducts,          // [steps][batch][gates * size], with the biases
  kWeights,           // for the gates; a GRU's are those of its first two
  kCandidateWeights,  // a GRU's third
  kExtra,             // optional: an LSTM's peepholes, or the bias that goes with kCandidateWeights
  kStepCounts,        // optional: i64, for each sample
};
enum PlanOutput : uint8_t {
  kSequence,
  kHidden,
  kMemory
};  // the last two start as the first states

struct Problem {
  Cell cell;
  Tensor y;                           // [steps, batch, size], contiguous along the last
  Tensor weights, candidate_weights;  // [size, gates * size]
  bool packs_weights, reverse;
  std::array<Curve, 3> curves;  // of the gates, the candidate and an LSTM's output
  float clip;                   // of the curves' arguments, but for the last
  bool couples_gates;           // an LSTM forgets as much as it takes in
  bool resets_after_product;    // of a GRU
  bool has_extra;
};

std::unique_ptr<Plan> plan_on_cpu(const Problem& problem, const cpu::Machine& machine);

}  // namespace tilework::recurrent
