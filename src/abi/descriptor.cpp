#include "abi/descriptor.h"

#include <utility>

#include "core/overlap.h"
#include "core/workspace.h"

namespace tilework::abi {
namespace {

int64_t address_of(const void* pointer) { return reinterpret_cast<intptr_t>(pointer); }

bool overlap(Range a, Range b) {
  return !a.empty() && !b.empty() && a.begin < b.end && b.begin < a.end;
}

void refuse_overlap(bool overlaps, std::string_view name, std::string_view other_name) {
  require(!overlaps, Status::kBadParam, name, " overlaps ", other_name,
          "; expected separate memory");
}

}  // namespace

Descriptor::Descriptor(const Prototype& prototype, const Tensors& inputs, const Tensors& outputs,
                       std::unique_ptr<const Plan> plan, Target target)
    : device(target.gpu ? INFINIOP_DEVICE_NVIDIA_GPU : INFINIOP_DEVICE_CPU),
      prototype_(&prototype),
      target_(std::move(target)),
      plan_(std::move(plan)),
      description_(plan_->describe()) {
  const auto operand = [&](const Port& port, const std::optional<Tensor>& tensor) {
    if (!tensor) return Operand{.name = port.name};
    return Operand{.name = port.name,
                   .present = true,
                   .alignment = size_of(tensor->type),
                   .extent = tensor->extent(),
                   .in_place = port.in_place && tensor == outputs[0],
                   .layout = prototype.interleaves ? tensor : std::nullopt};
  };
  for (size_t i = 0; i < inputs.size(); ++i) {
    inputs_.push_back(operand(prototype.inputs[i], inputs[i]));
    inputs_.back().packed = plan_->packed_input(i) != nullptr;
  }
  for (size_t i = 0; i < outputs.size(); ++i) {
    outputs_.push_back(operand(prototype.outputs[i], outputs[i]));
  }
}

const Descriptor& Descriptor::of(const void* desc, const Prototype& prototype) {
  const Descriptor& descriptor = non_null(static_cast<const Descriptor*>(desc), "desc");
  require(descriptor.prototype_ == &prototype, Status::kBadParam, "desc was created for ",
          descriptor.prototype_->name, "; expected a descriptor of ", prototype.name);
  return descriptor;
}

uint64_t Descriptor::workspace_size() const {
  const int64_t bytes = plan_->workspace_bytes();
  return bytes > 0 ? bytes + kCacheLine - 1 : 0;
}

Range Descriptor::Operand::locate(const void* data, const Target& target) const {
  require(present || data == nullptr, Status::kBadParam, name,
          " has data, but the descriptor was created without it; expected null");
  if (extent.empty()) return {};
  require(data != nullptr, Status::kBadParam, name, " is null; expected the tensor's data");
  const int64_t address = address_of(data);
  require((address & (alignment - 1)) == 0, Status::kBadParam, name,
          " is misaligned; expected an address that is a multiple of ", alignment);
  require(target.reaches(data), Status::kBadParam, name, kOutOfReach);
  return {address + extent.begin, address + extent.end};
}

void Descriptor::Operand::require_apart(const void* data, const Operand& other,
                                        const void* other_data) const {
  const int64_t distance = address_of(other_data) - address_of(data);
  refuse_overlap(
      overlap(extent, {other.extent.begin + distance, other.extent.end + distance}) &&
          (!layout || !other.layout || may_share_elements(*layout, *other.layout, distance)),
      name, other.name);
}

const PackedInput* Descriptor::packing_of(size_t input, bool expected) const {
  const PackedInput* const packing = plan_->packed_input(input);
  require((packing != nullptr) == expected, Status::kBadParam, "desc was created with packed_",
          inputs_[input].name, " = ", expected ? 0 : 1, "; this call expects ", expected ? 1 : 0);
  return packing;
}

Packed Descriptor::pack(size_t input, const void* data, void* stream) const {
  inputs_[input].locate(data, target_);
  return {packing_of(input, true)->form, plan_->pack_input(input, data, stream)};
}

bool Descriptor::accepts(size_t input, const Packed& packed) const {
  return packing_of(input, true)->form == packed.form;
}

const void* Descriptor::data_of(size_t input, const Packed* packed) const {
  const std::string& form = packing_of(input, true)->form;
  const std::string_view name = inputs_[input].name;
  const Packed& given = non_null(packed, name);
  require(given.form == form, Status::kBadParam, name, " was packed as (", given.form,
          "); expected (", form, ")");
  return given.data.get();
}

void Descriptor::require_plain(size_t input) const { packing_of(input, false); }

void Descriptor::run(Call call, uint64_t workspace_size) const {
  const uint64_t needed = this->workspace_size();
  require(workspace_size >= needed, Status::kSmallWorkspace, "workspace_size is ", workspace_size,
          "; expected at least ", needed);
  require(needed == 0 || call.workspace != nullptr, Status::kBadParam,
          "workspace is null; expected ", needed, " bytes");
  require(needed == 0 || target_.reaches(call.workspace), Status::kBadParam, "workspace",
          kOutOfReach);
  const int64_t start = address_of(call.workspace);
  const Range scratch{start, start + static_cast<int64_t>(needed)};

  for (size_t i = 0; i < outputs_.size(); ++i) {
    refuse_overlap(overlap(outputs_[i].locate(call.outputs[i], target_), scratch), outputs_[i].name,
                   "workspace");
    for (size_t j = 0; j < i; ++j)
      outputs_[i].require_apart(call.outputs[i], outputs_[j], call.outputs[j]);
  }
  for (size_t i = 0; i < inputs_.size(); ++i) {
    if (inputs_[i].packed) continue;
    refuse_overlap(overlap(scratch, inputs_[i].locate(call.inputs[i], target_)), "workspace",
                   inputs_[i].name);
    if (inputs_[i].in_place && call.inputs[i] == call.outputs[0]) continue;
    for (size_t j = 0; j < outputs_.size(); ++j)
      outputs_[j].require_apart(call.outputs[j], inputs_[i], call.inputs[i]);
  }
  if (needed > 0) call.workspace += -start & (kCacheLine - 1);
  plan_->run(call);
}

infiniopStatus_t get_workspace_size(const Prototype& prototype, const void* desc,
                                    uint64_t* size) noexcept {
  return guard(prototype.name,
               [&] { non_null(size, "size") = Descriptor::of(desc, prototype).workspace_size(); });
}

infiniopStatus_t run(const Prototype& prototype, const void* desc, const Call& call,
                     uint64_t workspace_size) noexcept {
  return guard(prototype.name, [&] { Descriptor::of(desc, prototype).run(call, workspace_size); });
}

infiniopStatus_t destroy(const Prototype& prototype, const void* desc) noexcept {
  return guard(prototype.name, [&] {
    if (desc != nullptr) delete &Descriptor::of(desc, prototype);
  });
}

}  // namespace tilework::abi

infiniopStatus_t infiniopDescribePlan(const void* operator_desc, const char** text) {
  using namespace tilework::abi;
  return guard("DescribePlan", [&] {
    const auto& descriptor = non_null(static_cast<const Descriptor*>(operator_desc), "desc");
    non_null(text, "text") = descriptor.description().c_str();
  });
}
