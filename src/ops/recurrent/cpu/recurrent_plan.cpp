// Each step is a MatMul of the hidden state, and then the cell's arithmetic for each sample. An
// LSTM's gates come in ONNX's order: input, output, forget, candidate. A GRU's are update and
// reset.
#include "ops/recurrent/recurrent_plan.h"

#include <cmath>

#include "core/workspace.h"
#include "cpu/cost.h"
#include "cpu/threads.h"
#include "ops/elementwise/cpu/elementwise_kernels.h"
#include "ops/matmul/matmul_plan.h"

namespace tilework::recurrent {
namespace {

constexpr int64_t kItemValues = 2048;

class Recurrence final : public Plan {
 public:
  Recurrence(Problem problem, const cpu::Machine& machine)
      : p_(std::move(problem)),
        steps_(p_.y.shape[0]),
        batch_(p_.y.shape[1]),
        size_(p_.y.shape[2]),
        pitch_(count_gates(p_.cell) * size_),
        item_samples_(ceil_div(kItemValues, size_)),
        threads_(batch_ >= 2 * item_samples_ ? machine.threads : 1) {
    for (size_t i = 0; i < kernels_.size(); ++i)
      kernels_[i] = elementwise::kernel_for(machine.isa, p_.curves[i].row, DataType::kF32);
    add_product(kWeights, p_.weights, machine, false, true);
    if (p_.cell == Cell::kGru)
      add_product(kCandidateWeights, p_.candidate_weights, machine, p_.has_extra, false);
    gates_ = workspace_.reserve<float>({batch_, pitch_});
    gated_ = workspace_.reserve<float>({batch_, size_});
  }

  void run(const Call& call) const override {
    const auto* const counts = static_cast<const int64_t*>(call.inputs[kStepCounts]);
    for (int64_t sample = 0; counts != nullptr && sample < batch_; ++sample) {
      require(counts[sample] >= 0 && counts[sample] <= steps_, Status::kBadParam, "lengths[",
              sample, "] is ", counts[sample], "; expected 0 to ", steps_);
    }
    for (int64_t done = 0; done < steps_; ++done) step(call, p_.reverse ? steps_ - 1 - done : done);
  }

  int64_t workspace_bytes() const override { return workspace_.bytes() + product_workspace_; }
  std::span<const PackedInput> packed_inputs() const override { return packed_; }

  std::shared_ptr<const void> pack_input(size_t index, const void* data,
                                         void* stream) const override {
    return products_[index - kWeights]->pack_input(matmul::kB, data, stream);
  }

  double operations() const override {
    return cpu::cost::product(2, steps_, batch_, size_, pitch_);
  }

  std::string describe() const override {
    return text(steps_, " steps of ", products_[0]->describe());
  }

 private:
  // One sample's rows.
  struct Sample {
    const float* products;
    float *gates, *gated, *hidden, *memory;
  };

  void add_product(PlanInput input, const Tensor& weights, const cpu::Machine& machine,
                   bool has_bias, bool has_residual) {
    const int64_t columns = weights.shape[1];
    const Tensor sums = Tensor::make("the gates", DataType::kF32, {batch_, columns}, {pitch_, 1});
    Tensors inputs{Tensor::make("the state", DataType::kF32, {batch_, size_}), weights,
                   std::nullopt, std::nullopt};
    if (has_bias) inputs[matmul::kBias] = Tensor::make("bias", DataType::kF32, {columns});
    if (has_residual) inputs[matmul::kResidual] = sums;
    const Plan& product = *products_.emplace_back(matmul::plan_on_cpu(
        matmul::check(inputs, {sums}, {.packed_b = p_.packs_weights}), machine));
    product_workspace_ = std::max(product_workspace_, product.workspace_bytes());
    for (const PackedInput& packed : product.packed_inputs())
      packed_.push_back({input, packed.form, packed.bytes});
  }

  void apply(size_t curve, const float* from, float* to, int64_t count) const {
    if (curve < 2 && !std::isinf(p_.clip)) {
      for (int64_t i = 0; i < count; ++i) to[i] = std::clamp(from[i], -p_.clip, p_.clip);
      from = to;
    }
    kernels_[curve]({.data = {reinterpret_cast<std::byte*>(to),
                              reinterpret_cast<std::byte*>(const_cast<float*>(from))},
                     .count = count},
                    &p_.curves[curve].coefficients);
  }

  void add_terms(float* sums, const float* a, const float* b) const {
    for (int64_t i = 0; i < size_; ++i) sums[i] += a[i] * b[i];
  }

  // Calls body(sample) for those whose sequence reaches `time`. With `ends`, it then writes y.
  template <class Body>
  void for_each_sample(const Call& call, int64_t time, bool ends, const Body& body) const {
    const auto* const counts = static_cast<const int64_t*>(call.inputs[kStepCounts]);
    cpu::parallel_for(threads_, ceil_div(batch_, item_samples_), [&](int64_t item, int /*thread*/) {
      const Range samples = piece(batch_, item_samples_, item);
      for (int64_t i = samples.begin; i < samples.end; ++i) {
        const auto state = [&](PlanOutput output) {
          return static_cast<float*>(call.outputs[output]) + i * size_;
        };
        const bool runs = counts == nullptr || time < counts[i];
        if (runs) {
          body(Sample{
              static_cast<const float*>(call.inputs[kProducts]) + (time * batch_ + i) * pitch_,
              gates_.in(call.workspace) + i * pitch_, gated_.in(call.workspace) + i * size_,
              state(kHidden), p_.cell == Cell::kLstm ? state(kMemory) : nullptr});
        }
        float* const y = static_cast<float*>(call.outputs[kSequence]) + time * p_.y.strides[0] +
                         i * p_.y.strides[1];
        if (ends) runs ? std::copy_n(state(kHidden), size_, y) : std::fill_n(y, size_, 0.0f);
      }
    });
  }

  void step(const Call& call, int64_t time) const {
    float* const gates = gates_.in(call.workspace);
    std::byte* const rest = call.workspace + workspace_.bytes();
    const float* const products =
        static_cast<const float*>(call.inputs[kProducts]) + time * batch_ * pitch_;
    products_[0]->run(
        {{call.outputs[kHidden], call.inputs[kWeights], nullptr, products}, {gates}, rest});
    if (p_.cell == Cell::kPlain)
      return for_each_sample(call, time, true,
                             [&](const Sample& s) { apply(0, s.gates, s.hidden, size_); });
    if (p_.cell == Cell::kLstm)
      return for_each_sample(call, time, true, [&](const Sample& s) {
        lstm(s, static_cast<const float*>(call.inputs[kExtra]));
      });

    float* const gated = gated_.in(call.workspace);
    if (!p_.resets_after_product) {
      std::fill_n(gated, batch_ * size_, 0.0f);
      for_each_sample(call, time, false, [&](const Sample& s) {
        apply(0, s.gates, s.gates, 2 * size_);
        add_terms(s.gated, s.gates + size_, s.hidden);
      });
    }
    products_[1]->run({{p_.resets_after_product ? call.outputs[kHidden] : gated,
                        call.inputs[kCandidateWeights], call.inputs[kExtra]},
                       {gates + 2 * size_},
                       rest});
    for_each_sample(call, time, true, [&](const Sample& s) { finish_gru(s); });
  }

  void lstm(const Sample& s, const float* peepholes) const {
    float *const input = s.gates, *const output = input + size_, *const forget = output + size_,
                 *const candidate = forget + size_;
    if (peepholes != nullptr) {
      add_terms(input, peepholes, s.memory);
      add_terms(forget, peepholes + 2 * size_, s.memory);
    }
    apply(0, input, input, size_);
    apply(0, forget, forget, size_);
    apply(1, candidate, candidate, size_);
    for (int64_t i = 0; p_.couples_gates && i < size_; ++i) forget[i] = 1 - input[i];
    for (int64_t i = 0; i < size_; ++i)
      s.memory[i] = forget[i] * s.memory[i] + input[i] * candidate[i];
    if (peepholes != nullptr) add_terms(output, peepholes + size_, s.memory);
    apply(0, output, output, size_);
    apply(2, s.memory, s.hidden, size_);
    for (int64_t i = 0; i < size_; ++i) s.hidden[i] *= output[i];
  }

  void finish_gru(const Sample& s) const {
    float *const update = s.gates, *const reset = update + size_, *const candidate = reset + size_;
    if (p_.resets_after_product) {
      apply(0, s.gates, s.gates, 2 * size_);
      for (int64_t i = 0; i < size_; ++i) candidate[i] *= reset[i];
    }
    for (int64_t i = 0; i < size_; ++i) candidate[i] += s.products[2 * size_ + i];
    apply(1, candidate, candidate, size_);
    for (int64_t i = 0; i < size_; ++i)
      s.hidden[i] = (1 - update[i]) * candidate[i] + update[i] * s.hidden[i];
  }

  Problem p_;
  int64_t steps_, batch_, size_, pitch_, item_samples_;
  int threads_;
  std::array<cpu::MapKernel, 3> kernels_{};
  std::vector<std::unique_ptr<Plan>> products_;
  std::vector<PackedInput> packed_;
  Reservation workspace_;
  Slot<float> gates_, gated_;
  int64_t product_workspace_ = 0;  // which follows this plan's own
};

}  // namespace

std::unique_ptr<Plan> plan_on_cpu(const Problem& problem, const cpu::Machine& machine) {
  return std::make_unique<Recurrence>(problem, machine);
}

}  // namespace tilework::recurrent
