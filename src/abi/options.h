// The fields that the C ABI's option structs share.
#pragma once

#include <cstring>

#include "abi/boundary.h"
#include "core/epilogue.h"

namespace tilework::abi {

// Null stands for the defaults. A struct of the size that it was first released with takes them
// for the fields that came later.
template <class Options>
Options read_options(const Options* given, Options defaults, std::string_view initialiser,
                     uint64_t first_size = sizeof(Options)) {
  if (given == nullptr) return defaults;
  require(given->struct_size == sizeof(Options) || given->struct_size == first_size,
          Status::kBadParam, "options.struct_size is ", given->struct_size, "; expected ",
          sizeof(Options), ", as ", initialiser, " sets it");
  std::memcpy(&defaults, given, given->struct_size);
  return defaults;
}

Activation read_activation(int32_t constant, float clip_min, float clip_max, double slope);

// Whether it is INFINIOP_CONV2D_DIRECT.
bool read_algorithm(int32_t algorithm);

// In bytes, of the host's memory and of `device_bytes` more.
int64_t read_memory_limit(uint64_t limit, int64_t device_bytes = 0);

bool read_flag(int64_t value, std::string_view name);

}  // namespace tilework::abi
