// A rough model of time, in cycles of a core that does two vector FMAs a cycle. It chooses
// algorithms and cuts work into items. The constants are estimates from instruction counts.
#pragma once

#include <algorithm>
#include <cstdint>

namespace tilework::cpu::cost {

inline constexpr double kTile = 12;        // starting and storing a register tile
inline constexpr double kRun = 4;          // starting a run of its reduction
inline constexpr double kItem = 600;       // setting up a work item
inline constexpr double kWakeTeam = 5000;  // starting and joining the threads
inline constexpr double kCopy = 1.5;       // packing or storing a vector of adjacent elements
inline constexpr double kTranspose = 3.5;  // the same through a transpose
inline constexpr double kGather = 1.2;     // the same for one element at any stride
inline constexpr double kFmaLatency = 4;
inline constexpr double kByteFromCache = 1.0 / 12, kByteFromMemory = 1.0 / 4;

template <class... Factors>
constexpr double product(Factors... factors) {
  return (static_cast<double>(factors) * ...);
}

// One step of a register tile: bound by the FMA units, by their latency or by loads.
inline double tile_step(int64_t rows, int64_t vectors) {
  return std::max({product(rows, vectors, 0.5), kFmaLatency, product(rows + vectors, 0.5)});
}

}  // namespace tilework::cpu::cost
