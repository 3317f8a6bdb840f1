#include "ops/activation.h"

namespace tilework {

Activation read_activation(const AttributeMap& attributes) {
  Activation activation;
  if (attributes.is_text(kActivation.name)) {
    auto names = kActivationNames;
    names[0] = "relu";  // the one clip that needs no bounds
    const size_t function = attributes.choice(kActivation.name, names);
    activation =
        function == 0 ? Activation::clip(0) : curve(function, attributes.number(kSlope.name));
  } else {
    const auto [low, high] = attributes.floats<2>(kActivation.name);
    activation = Activation::clip(low, high);
  }
  check_activation(activation);
  return activation;
}

void write_activation(AttributeMap& attributes, const Activation& activation) {
  const auto [alpha, beta] = activation.coefficients;
  if (activation.is_clip())
    return attributes.replace(kActivation.name, std::vector<double>{alpha, beta});
  attributes.replace(kActivation.name, std::string(kActivationNames[activation.function]));
  attributes.replace(kSlope.name, double{alpha});
}

}  // namespace tilework
