// How Hopper's tensor cores find a matrix in shared memory.
//
// A matrix is rows of 128 bytes, whose 16-byte chunks are swizzled by the row's address, so a
// product may start at any row. A row runs along the depth. In a transposed matrix it runs across,
// and each 64 columns are a panel of 64 such rows.
#pragma once

#include <cstdint>

#include "core/portable.h"

namespace tilework::cuda {

inline constexpr int kRowBytes = 128, kPanelBytes = 64 * kRowBytes;

// From an address that is a multiple of 1024.
TILEWORK_HOST_DEVICE constexpr int swizzled(int row, int byte) {
  return row * kRowBytes + (byte ^ (row & 7) << 4);
}

// The lower half of wgmma's descriptor. Adding n to it moves the start by 16 n bytes.
TILEWORK_HOST_DEVICE constexpr uint32_t matrix_at(uint32_t address) {
  return (address & 0x3ffff) >> 4 | kPanelBytes >> 4 << 16;
}

}  // namespace tilework::cuda
