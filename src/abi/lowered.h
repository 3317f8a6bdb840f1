// Descriptors of operators that are lowered to a sequence of plans.
#pragma once

#include "abi/descriptor.h"
#include "lower/operator.h"

namespace tilework::abi {

constexpr Port float_port(std::string_view name) { return {.name = name, .types = kFloats}; }

// Of the first input's type.
constexpr Port like_first(std::string_view name, bool in_place = false) {
  return {.name = name, .types = kAllTypes, .same_type_as = 0, .in_place = in_place};
}

using Descriptors = std::initializer_list<infiniopTensorDescriptor_t>;

// Gets tensors whose types have been checked. Checks the rest, and writes the steps.
using Lower = std::function<void(const Inputs&, Lowering&)>;

Descriptor* make_lowered(const Prototype& prototype, infiniopHandle_t handle, Descriptors outputs,
                         Descriptors inputs, const Lower& lower);

template <class Opaque, class Function>
infiniopStatus_t create_lowered(const Prototype& prototype, infiniopHandle_t handle, Opaque** desc,
                                Descriptors outputs, Descriptors inputs,
                                const Function& lower) noexcept {
  return guard(prototype.name, [&] {
    auto& result = receiver(desc, "desc");
    result = reinterpret_cast<Opaque*>(make_lowered(prototype, handle, outputs, inputs, lower));
  });
}

// The steps of the graph's operator with that prototype, whose one output's shape it checks.
void lower_node(const Prototype& prototype, const Inputs& in, Lowering& out,
                const Settings& settings = {});

// `axes` spells the expected shape, for the message.
void require_rank(std::string_view name, const Operand& tensor, int least, int most,
                  std::string_view axes);

}  // namespace tilework::abi
