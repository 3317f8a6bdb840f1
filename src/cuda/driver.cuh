// Functions of NVIDIA's driver that the runtime does not offer. They are found at first use, so
// the library loads where there is no driver. The tests' emulator replaces this file.
#pragma once

#include <cuda.h>
#include <dlfcn.h>

// Only once the runtime has found a GPU, and with it the driver.
#define TILEWORK_DRIVER(function)                                                   \
  [] {                                                                              \
    static void* const found = dlsym(dlopen("libcuda.so.1", RTLD_LAZY), #function); \
    return reinterpret_cast<decltype(&function)>(found);                            \
  }()
