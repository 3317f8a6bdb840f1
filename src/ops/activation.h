// The attributes that give a node an activation in its epilogue.
#pragma once

#include "core/attributes.h"
#include "core/epilogue.h"

namespace tilework {

// The two bounds of a clip, or a name.
inline constexpr AttributePort kActivation{.name = "activation",
                                           .kind = AttributeKind::kNumbers,
                                           .default_value = "-inf inf",
                                           .takes_text = true};
inline constexpr AttributePort kSlope{"slope", AttributeKind::kNumber, "0.01"};  // of leaky_relu

Activation read_activation(const AttributeMap& attributes);
void write_activation(AttributeMap& attributes, const Activation& activation);

}  // namespace tilework
