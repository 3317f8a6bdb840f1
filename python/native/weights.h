// A layer's weight and bias: private, read-only NumPy copies, and what each device has made of
// them.
#pragma once

#include <map>

#include "invoke.h"

namespace native {

template <class Packed>
class Weights {
 public:
  struct Resident {
    Array weight;
    std::optional<Array> bias;
    Packed packed{};
  };

  Weights(nb::handle weight, nb::handle bias, Argument of_weight) {
    Resident& host = residents_[kCpu];
    host.weight = copy_of(weight, of_weight, INFINIOP_F32);
    if (!bias.is_none()) host.bias = copy_of(bias, {of_weight.op, "bias"}, host.weight.type);
  }

  Resident& on(int device) {
    if (const auto found = residents_.find(device); found != residents_.end()) return found->second;
    Resident made{host().weight, host().bias};
    for (Array* array : {&made.weight, pointer_to(made.bias)}) {
      if (array != nullptr) *array = copy_to_gpu(*array, device);
    }
    return residents_.emplace(device, std::move(made)).first->second;
  }

  const Resident& host() const { return residents_.at(kCpu); }

  // The start of the layer's arguments.
  nb::dict as_arguments() const {
    nb::dict all;
    all[host().weight.name] = host().weight.given.attr("view")();
    all["bias"] = host().bias ? host().bias->given.attr("view")() : nb::none();
    return all;
  }

 private:
  static Array copy_of(nb::handle object, Argument argument, Type type) {
    const nb::object copy = copy_to_numpy(object, argument, type);
    copy.attr("flags").attr("writeable") = false;
    return read_array(copy, argument);
  }

  std::map<int, Resident> residents_;
};

}  // namespace native
