// Top-k and top-p sampling. Only as many logits are put in order as the draw turns out to need.
#include <cmath>

#include "core/workspace.h"
#include "cpu/gemm/panel.h"
#include "ops/norm/cpu/normalization_kernels.h"
#include "ops/reduce/cpu/selector.h"

namespace tilework::order {
namespace {

constexpr Order kLargestFirst{.largest = true, .nan_first = true, .latest = false};

class Sample final : public Plan {
 public:
  Sample(const Tensor& logits, cpu::Isa isa)
      : given_(logits),
        length_(logits.shape[0]),
        isa_(isa),
        selector_(DataType::kF32, {.length = length_}, kLargestFirst, isa),
        logits_(workspace_.reserve<float>({round_up(length_, kCacheLine)})),
        shares_(workspace_.reserve<float>({length_})),
        candidates_(workspace_.reserve<Candidate>({selector_.room_for(length_)})) {}

  void run(const Call& call) const override {
    const Draw& draw = *static_cast<const Draw*>(call.inputs[1]);
    require(draw.temperature >= 0 && std::isfinite(draw.temperature), Status::kBadParam,
            "temperature is ", draw.temperature, "; expected a finite number of at least 0");
    require(draw.random >= 0 && draw.random <= 1, Status::kBadParam, "random_val is ", draw.random,
            "; expected 0 to 1");
    float* const logits = logits_.in(call.workspace);
    cpu::gemm::f32_kernel(isa_).pack(
        {static_cast<const std::byte*>(call.inputs[0]), given_.type, 0, given_.byte_stride(0)}, 1,
        length_, {logits, 0});
    int64_t index = 0;
    TILEWORK_FOR_ISA(isa_, first_kernel)(DataType::kF32)(
        {reinterpret_cast<const std::byte*>(logits), &index, 1, length_, 1, kLargestFirst});
    require(!std::isnan(logits[index]), Status::kBadParam, "probs has NaN at ", index,
            "; expected logits");
    if (draw.top_p > 0 && draw.top_k > 1 && draw.temperature > 0) {
      weigh(logits[index], draw.temperature, call.workspace);
      index = choose(draw, call.workspace);
    }
    *static_cast<uint64_t*>(call.outputs[0]) = index;
  }

  int64_t workspace_bytes() const override { return workspace_.bytes(); }
  std::string describe() const override {
    return text("sample from ", length_, " logits, ", cpu::name_of(isa_));
  }

 private:
  void weigh(float largest, float temperature, std::byte* workspace) const {
    const float* const logits = logits_.in(workspace);
    float* const shares = shares_.in(workspace);
    if (std::isinf(largest)) {  // its ties have equal shares
      std::transform(logits, logits + length_, shares,
                     [=](float x) { return x == largest ? 0 : -INFINITY; });
    } else {
      std::transform(logits, logits + length_, shares,
                     [=](float x) { return (x - largest) / temperature; });
    }
    auto* const row = reinterpret_cast<std::byte*>(shares);
    softmax_({.x = row, .y = row, .count = 1, .length = length_, .inner = 1});
  }

  int64_t choose(const Draw& draw, std::byte* workspace) const {
    const float* const shares = shares_.in(workspace);
    Candidate* const best = candidates_.in(workspace);
    const int64_t most = std::min<int64_t>(draw.top_k, length_);
    int64_t kept = 0, ordered = 0;
    double total = 0;
    for (; kept < most && total < draw.top_p; ++kept) {
      if (kept == ordered) {
        ordered = std::min(most, std::max<int64_t>(64, 8 * ordered));
        selector_.select(reinterpret_cast<const uint32_t*>(logits_.in(workspace)), ordered, best);
      }
      if (shares[best[kept].step] == 0) break;
      total += shares[best[kept].step];
    }
    double sum = 0;
    for (int64_t i = 0; i + 1 < kept; ++i) {
      sum += shares[best[i].step];
      if (sum > draw.random * total) return best[i].step;
    }
    return best[kept - 1].step;
  }

  Tensor given_;
  int64_t length_;
  cpu::Isa isa_;
  normalization::Kernel softmax_ = normalization::softmax_kernel(isa_, DataType::kF32);
  Selector<uint32_t> selector_;
  Reservation workspace_;
  Slot<float> logits_, shares_;
  Slot<Candidate> candidates_;
};

}  // namespace

std::unique_ptr<Plan> plan_on_cpu(const Sampling& problem, const cpu::Machine& machine) {
  return std::make_unique<Sample>(problem.logits, machine.isa);
}

}  // namespace tilework::order
