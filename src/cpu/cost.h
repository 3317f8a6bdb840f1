// A rough model of time, in cycles of a core that does two vector FMAs a cycle. It chooses
// algorithms and cuts work into items.
//
// `make costs` measures the constants, but for the latency. These are geometric means of its
// results with AVX2 and with AVX-512, on Zen 4. They are fixed, since the algorithm decides a
// result's bits.
#pragma once

#include <algorithm>
#include <cstdint>

namespace tilework::cpu::cost {

inline constexpr double kTile = 18;        // starting and storing a register tile
inline constexpr double kRun = 1;          // starting a run of its reduction
inline constexpr double kItem = 220;       // setting up a work item
inline constexpr double kWakeTeam = 1900;  // starting and joining the threads
inline constexpr double kCopy = 2.2;       // packing or storing a vector of adjacent elements
inline constexpr double kTranspose = 3;    // the same through a transpose
inline constexpr double kGather = 0.65;    // the same for one element at any stride
inline constexpr double kFmaLatency = 4;
inline constexpr double kByteFromCache = 0.036, kByteFromMemory = 0.11;

template <class... Factors>
constexpr double product(Factors... factors) {
  return (static_cast<double>(factors) * ...);
}

// One step of a register tile: bound by the FMA units, by their latency or by loads.
inline double tile_step(int64_t rows, int64_t vectors) {
  return std::max({product(rows, vectors, 0.5), kFmaLatency, product(rows + vectors, 0.5)});
}

}  // namespace tilework::cpu::cost
