// A build may keep only some parts: groups of operators, such as "conv2d", and converters of ONNX's
// operators, such as "onnx.Conv". Tables leave the others out, and the linker then drops their
// code.
#pragma once

#include <string_view>

namespace tilework {

// TILEWORK_PARTS has a space before and after each name.
constexpr bool is_built([[maybe_unused]] std::string_view name,
                        [[maybe_unused]] std::string_view prefix = "") {
#ifdef TILEWORK_PARTS
  for (std::string_view rest = TILEWORK_PARTS; rest.size() > 1;) {
    rest.remove_prefix(1);
    const std::string_view part = rest.substr(0, rest.find(' '));
    if (part.starts_with(prefix) && part.substr(prefix.size()) == name) return true;
    rest.remove_prefix(part.size());
  }
  return false;
#else
  return true;
#endif
}

// For the end of a refusal.
inline constexpr std::string_view kInThisBuild =
    is_built("everything") ? "" : ", in this build of some of Tilework's parts";

}  // namespace tilework
