// What stands behind every operator's descriptor: a plan, and the checks on each run's pointers.
#pragma once

#include <memory>

#include "abi/boundary.h"
#include "abi/handle.h"
#include "core/plan.h"

namespace tilework::abi {

class Descriptor {
 public:
  Descriptor(const Prototype& prototype, const Tensors& inputs, const Tensors& outputs,
             std::unique_ptr<const Plan> plan, Target target);

  // The descriptor behind an opaque pointer, which must be one of `prototype`'s operator.
  static const Descriptor& of(const void* desc, const Prototype& prototype);

  const Plan& plan() const { return *plan_; }
  const std::string& description() const { return description_; }

  // Includes room to align whatever pointer the caller gives.
  uint64_t workspace_size() const;

  void check_input(size_t index, const void* data) const;

  // Checks every pointer, then runs the plan. Input `opaque_input` is not a tensor's data.
  void run(Call call, uint64_t workspace_size, int opaque_input = -1) const;

 private:
  struct Operand {
    std::string_view name;
    bool present = false;
    int64_t alignment = 1;
    Range extent;
    bool in_place = false;  // has the output's type and layout, and may be overwritten

    // Checks the pointer and returns the addresses that the tensor spans.
    Range locate(const void* data, const Target& target) const;
  };

  const Prototype* prototype_;
  Target target_;
  std::vector<Operand> inputs_;
  std::vector<Operand> outputs_;
  std::unique_ptr<const Plan> plan_;
  std::string description_;
};

// The bodies of the exported functions that are the same for every operator.

// check(inputs, outputs) checks the rest of the arguments, and gives the operator's Problem.
template <class Opaque, class Check>
infiniopStatus_t create(const Prototype& prototype, infiniopHandle_t handle, Opaque** desc,
                        std::initializer_list<infiniopTensorDescriptor_t> output_descriptors,
                        std::initializer_list<infiniopTensorDescriptor_t> input_descriptors,
                        const Check& check) noexcept {
  return guard(prototype.name, [&] {
    auto& result = receiver(desc, "desc");
    const Target target = non_null(handle, "handle").now();
    const Tensors inputs = read_tensors(prototype.inputs, input_descriptors);
    const Tensors outputs = read_tensors(prototype.outputs, output_descriptors);
    result = reinterpret_cast<Opaque*>(
        new Descriptor(prototype, inputs, outputs, target.plan(check(inputs, outputs)), target));
  });
}

infiniopStatus_t get_workspace_size(const Prototype& prototype, const void* desc,
                                    uint64_t* size) noexcept;
infiniopStatus_t run(const Prototype& prototype, const void* desc, const Call& call,
                     uint64_t workspace_size = 0) noexcept;
infiniopStatus_t destroy(const Prototype& prototype, const void* desc) noexcept;

}  // namespace tilework::abi
