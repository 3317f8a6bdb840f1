// The OpenMP runtime of the program around the library, if it has one. Tilework links to none,
// since a second copy would have threads of its own.
#pragma once

namespace tilework::os {

// GNU's entry points, which LLVM's and Intel's runtimes have too.
struct OpenMp {
  void (*parallel)(void (*body)(void*), void* data, unsigned threads, unsigned flags);
  int (*thread_number)();
  int (*max_threads)();
  int (*in_parallel)();
  int (*proc_bind)();
  int (*place_count)();
  int (*place_size)(int place);
  void (*place_processors)(int place, int* numbers);
};

// Searches again if libraries have been loaded since the last time.
void look_for_openmp();

// What that has found, or null.
const OpenMp* openmp();

}  // namespace tilework::os
