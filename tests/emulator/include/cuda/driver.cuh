// Replaces src/cuda/driver.cuh: the emulator's driver is linked in.
#pragma once

#include <cuda.h>

#define TILEWORK_DRIVER(function) function
