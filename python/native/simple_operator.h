// Fits three lambdas to what invoke() asks of an operator.
#pragma once

#include "invoke.h"

namespace native {

template <class Desc, size_t Outputs, class Infer, class Create, class Run>
struct SimpleOperator {
  static constexpr size_t kOutputs = Outputs;

  const char* name;
  infiniopStatus_t (*destroy)(Desc);
  const Infer& infer;
  const Create& create_descriptor;
  const Run& run;

  void create(infiniopHandle_t handle, Plan& plan,
              std::span<const TensorDescriptor> outputs) const {
    Desc desc = nullptr;
    check(create_descriptor(handle, &desc, outputs));
    plan.adopt(desc, destroy);
  }

  auto bind(const Plan& plan) const {
    return [this, desc = plan.as<Desc>()](void* /*workspace*/, auto outputs, void* stream) {
      return run(desc, outputs, stream);
    };
  }
};

// An operator without a workspace: create(handle, &desc, output descriptors) and run(desc, output
// data, stream).
template <size_t Outputs = 1, class Desc, class Infer, class Create, class Run>
auto simple(const char* name, infiniopStatus_t (*destroy)(Desc), const Infer& infer,
            const Create& create, const Run& run) {
  return SimpleOperator<Desc, Outputs, Infer, Create, Run>{name, destroy, infer, create, run};
}

}  // namespace native
