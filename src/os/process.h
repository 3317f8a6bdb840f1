// What a system lets threads and processes do.
#pragma once

namespace tilework::os {

// Any may be null. It does nothing on a system without fork().
void at_fork(void (*before)(), void (*in_parent)(), void (*in_child)());

// Whether a thread_local's destructor may wait for another thread to end. On Windows both would
// need the loader's lock.
extern const bool kMayJoinAtThreadExit;

// A function of any library that the process has loaded for all to see, or null.
void* find_function(const char* name);

// It changes when a library is loaded, and is much cheaper than a search that fails.
unsigned long long count_loaded_libraries();

}  // namespace tilework::os
