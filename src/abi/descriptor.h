// What stands behind every operator's descriptor: a plan, and the checks on each run's pointers.
#pragma once

#include <memory>

#include "abi/boundary.h"
#include "abi/handle.h"
#include "core/plan.h"

namespace tilework::abi {

// An input in the form that a plan has asked for.
struct Packed {
  std::string form;
  std::shared_ptr<const void> data;  // in the device's memory
};

class Descriptor {
 public:
  const infiniopDevice_t device;  // first, where programs read it

  Descriptor(const Prototype& prototype, const Tensors& inputs, const Tensors& outputs,
             std::unique_ptr<const Plan> plan, Target target);

  // The descriptor behind an opaque pointer, which must be one of `prototype`'s operator.
  static const Descriptor& of(const void* desc, const Prototype& prototype);

  const std::string& description() const { return description_; }

  bool has_input(size_t input) const { return inputs_[input].present; }

  // Includes room to align whatever pointer the caller gives.
  uint64_t workspace_size() const;

  // These refuse an input that the descriptor was not created to take packed.
  Packed pack(size_t input, const void* data, void* stream) const;
  bool accepts(size_t input, const Packed& packed) const;
  const void* data_of(size_t input, const Packed* packed) const;  // also refuses another form

  // And this refuses one that it was.
  void require_plain(size_t input) const;

  // Checks every pointer, then runs the plan.
  void run(Call call, uint64_t workspace_size) const;

 private:
  struct Operand {
    std::string_view name;
    bool present = false;
    int64_t alignment = 1;
    Range extent;
    bool in_place = false;  // has the output's type and layout, and may be overwritten
    bool packed = false;
    std::optional<Tensor> layout;  // if it may interleave with others

    // Checks the pointer and returns the addresses that the tensor spans.
    Range locate(const void* data, const Target& target) const;

    void require_apart(const void* data, const Operand& other, const void* other_data) const;
  };

  const PackedInput* packing_of(size_t input, bool expected) const;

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
    const Target target = Handle::of(handle).now();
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
