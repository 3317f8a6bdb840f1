#include "lower/composite_plan.h"

#include "core/workspace.h"

namespace tilework {
namespace {

// The buffers are the workspace, the call's outputs, its inputs, and then the tables.
class Composite final : public Plan {
 public:
  class Writer;

  void run(const Call& call) const override {
    for (const Step& step : steps_) {
      std::array<const void*, kMostOperands> inputs;
      std::array<void*, kMostOperands> outputs;
      const auto locate = [&](Place place) { return address_of(place, call); };
      std::ranges::transform(step.inputs, inputs.begin(), locate);
      std::ranges::transform(step.outputs, outputs.begin(), locate);
      step.plan->run({.inputs = {inputs.data(), step.inputs.size()},
                      .outputs = {outputs.data(), step.outputs.size()},
                      .workspace = call.workspace + temporaries_.bytes(),
                      .stream = call.stream});
    }
  }

  int64_t workspace_bytes() const override { return temporaries_.bytes() + scratch_bytes_; }

  std::string describe() const override {
    if (steps_.empty()) return "nothing to do";
    const std::string last = steps_.back().plan->describe();
    return steps_.size() == 1 ? last : text(steps_.size(), " steps, the last: ", last);
  }

 private:
  static constexpr size_t kMostOperands = 8, kMostSteps = 1 << 16;
  static constexpr size_t kWorkspace = 0, kOmitted = SIZE_MAX;

  struct Place {
    size_t buffer;
    int64_t offset;
  };

  struct Step {
    std::unique_ptr<const Plan> plan;
    std::vector<Place> inputs, outputs;
  };

  void* address_of(Place place, const Call& call) const {
    if (place.buffer == kOmitted) return nullptr;
    const void* const start = place.buffer == kWorkspace    ? call.workspace
                              : place.buffer < first_input_ ? call.outputs[place.buffer - 1]
                              : place.buffer < first_table_
                                  ? call.inputs[place.buffer - first_input_]
                                  : tables_[place.buffer - first_table_].get();
    // An empty tensor may have no address.
    return start != nullptr ? static_cast<std::byte*>(const_cast<void*>(start)) + place.offset
                            : nullptr;
  }

  size_t first_input_ = 0, first_table_ = 0;
  std::vector<std::shared_ptr<std::byte>> tables_;
  std::vector<Step> steps_;
  Reservation temporaries_;
  int64_t scratch_bytes_ = 0;
};

class Composite::Writer final : public Lowering {
 public:
  Writer(Composite& composite, const Target& device, const Tensors& given_inputs,
         const Tensors& given_outputs)
      : composite_(composite) {
    target = device;
    size_t buffer = kWorkspace + 1;
    for (const auto& tensor : given_outputs)
      outputs.push_back({.tensor = *tensor, .buffer = buffer++});
    composite.first_input_ = buffer;
    for (const auto& tensor : given_inputs) {
      auto& input = inputs.emplace_back();
      if (tensor) input = Operand{.tensor = *tensor, .buffer = buffer};
      ++buffer;
    }
    composite.first_table_ = buffer;
  }

  Operand temporary(const Tensor& tensor) override {
    return {.tensor = tensor,
            .buffer = kWorkspace,
            .offset = composite_.temporaries_.reserve<std::byte>({tensor.extent().end}).offset};
  }

  Operand table(DataType type, const Shape& shape,
                const std::function<void(std::byte*)>& fill) override {
    const Tensor tensor = Tensor::make("a table", type, shape);
    const int64_t bytes = tensor.extent().end;
    std::shared_ptr<std::byte> data = on_host_.emplace_back(allocate_lines(bytes));
    fill(data.get());
    if (target.gpu) {
      data = target.allocate(bytes);
      target.gpu->upload(data.get(), on_host_.back().get(), bytes, target.gpu->own_stream());
      target.gpu->wait(target.gpu->own_stream());
    }
    composite_.tables_.push_back(std::move(data));
    return {.tensor = tensor,
            .constant = on_host_.back().get(),
            .buffer = composite_.first_table_ + composite_.tables_.size() - 1};
  }

  void emit(std::unique_ptr<Plan> plan, const std::vector<const Operand*>& reads,
            const std::vector<const Operand*>& writes) override {
    require(composite_.steps_.size() < kMostSteps, Status::kBadShape,
            "the problem needs more than ", kMostSteps, " steps");
    composite_.scratch_bytes_ = std::max(composite_.scratch_bytes_, plan->workspace_bytes());
    composite_.steps_.push_back({std::move(plan), places_of(reads), places_of(writes)});
  }

  Inputs inputs;

 private:
  static std::vector<Place> places_of(const std::vector<const Operand*>& operands) {
    std::vector<Place> places(operands.size(), {kOmitted, 0});
    for (size_t i = 0; i < operands.size(); ++i) {
      if (operands[i] != nullptr) places[i] = {operands[i]->buffer, operands[i]->offset};
    }
    return places;
  }

  Composite& composite_;
  std::vector<std::shared_ptr<std::byte>> on_host_;
};

}  // namespace

std::unique_ptr<Plan> plan_composite(const Target& target, const Tensors& inputs,
                                     const Tensors& outputs,
                                     const std::function<void(const Inputs&, Lowering&)>& lower) {
  auto composite = std::make_unique<Composite>();
  Composite::Writer writer(*composite, target, inputs, outputs);
  lower(writer.inputs, writer);
  return composite;
}

}  // namespace tilework
