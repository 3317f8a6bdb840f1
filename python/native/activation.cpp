#include "activation.h"

#include <cmath>

#include "invoke.h"

namespace native {
namespace {

constexpr const char* kExpected =
    "None, a name such as 'relu' or 'gelu', ('leaky_relu', slope) or (min, max)";

}  // namespace

Activation Activation::read(nb::handle object, const char* op) {
  if (object.is_none()) return {};
  const Argument argument{op, "activation"};
  if (PyUnicode_Check(object.ptr())) {
    std::string names;
    for (int32_t constant = INFINIOP_ACTIVATION_RELU;
         infiniopGetActivationName(constant) != nullptr; ++constant) {
      if (constant == INFINIOP_ACTIVATION_CLIP) continue;
      if (equals(object, infiniopGetActivationName(constant))) return {.constant = constant};
      names += std::string("'") + infiniopGetActivationName(constant) + "', ";
    }
    argument.refuse(PyExc_ValueError, object,
                    ("None, " + names + "('leaky_relu', slope) or (min, max)").c_str());
  }
  const bool sequence = PyTuple_Check(object.ptr()) || PyList_Check(object.ptr());
  if (!sequence || nb::len(object) != 2) argument.refuse(PyExc_ValueError, object, kExpected);
  if (equals(object[0], infiniopGetActivationName(INFINIOP_ACTIVATION_LEAKY_RELU)))
    return {.constant = INFINIOP_ACTIVATION_LEAKY_RELU,
            .slope = read_number(object[1], argument, kExpected)};
  const auto bound = [&](nb::handle value, float omitted) {
    return value.is_none() ? omitted : static_cast<float>(read_number(value, argument, kExpected));
  };
  return {.constant = INFINIOP_ACTIVATION_CLIP,
          .clip_min = bound(object[0], -INFINITY),
          .clip_max = bound(object[1], INFINITY)};
}

nb::object Activation::to_python() const {
  if (constant == INFINIOP_ACTIVATION_NONE) return nb::none();
  if (constant == INFINIOP_ACTIVATION_CLIP) return nb::make_tuple(clip_min, clip_max);
  const nb::str name(infiniopGetActivationName(constant));
  return constant == INFINIOP_ACTIVATION_LEAKY_RELU ? nb::make_tuple(name, slope)
                                                    : nb::object(name);
}

}  // namespace native
