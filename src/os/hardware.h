// What the system says of the machine. Each call asks it again.
#pragma once

#include <cstdint>
#include <vector>

namespace tilework::os {

// For each logical processor, the lowest one that shares its core.
std::vector<int> read_cores();

// With swap, within any container's limits.
int64_t read_memory();

// Of level 2 or 3, or 0 if it does not tell.
int64_t read_cache_bytes(int level);

// On Arm, whether there are SDOT and UDOT.
bool has_dot_products();

}  // namespace tilework::os
