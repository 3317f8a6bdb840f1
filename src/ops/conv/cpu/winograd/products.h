// The 36 matrix products of F(4x4, 3x3), for a block of tiles and one panel of output channels.
//
// At each point, the transformed inputs, [tile][input channel], are multiplied by the transformed
// filter, [input channel][output channel]. The results are [point][tile][output channel]. There is
// one way to do this for each FilterMode.
#pragma once

#include "ops/conv/cpu/winograd/packed_filter.h"
#include "ops/conv/cpu/winograd/tiling.h"

namespace tilework::conv2d::winograd {

class Products {
 public:
  // In floats. Inputs are [point][tile][input channel], except that the mode in registers reads
  // [vector of channels][point][tile][lane].
  struct InputPitches {
    int64_t point, tile, vector;
  };

  // For a batch of that many tiles. The first three must outlive this object.
  Products(const Layer& layer, const FilterPanels& panels, const PanelLists& lists,
           const Tiling& tiling, int64_t tiles, Reservation& scratch);

  const WinogradFilter& filter() const { return filter_; }
  void pack(const std::byte* filter, int64_t part, std::byte* packed, std::byte* scratch) const;

  // Where the caller puts the transformed inputs.
  float* inputs(std::byte* scratch) const { return inputs_.in(scratch); }
  const InputPitches& input_pitches() const { return input_pitches_; }

  // One panel among the channels of a work item, which are multiplied in order.
  struct Task {
    int64_t tiles, group;
    Range channels, item_channels;
  };
  void multiply(const Operands& operands, const Task& task, std::byte* scratch) const;

  const float* results(std::byte* scratch) const { return results_.in(scratch); }
  int64_t result_pitch() const { return result_pitch_; }  // from one point to the next

 private:
  // One chunk of a panel's plain taps, and the weights to prefetch meanwhile.
  struct Chunk {
    Range inputs;
    const float* taps;
    int64_t width;
    gemm::Upcoming next;
  };

  void multiply_stored(const std::byte* packed, const Task& task, std::byte* scratch) const;
  void multiply_in_cache(const Chunk& chunk, int64_t tiles, std::byte* scratch) const;
  void multiply_in_registers(const Chunk& chunk, std::byte* scratch) const;
  void multiply_points(Range points, int64_t tiles, Range inputs, const gemm::Panel& panel,
                       int64_t panel_step, std::byte* scratch) const;
  int64_t stored_offset(int64_t group, Range channels) const;

  const Layer& layer_;
  const FilterPanels& panels_;
  const PanelLists& lists_;
  FilterMode mode_;
  WinogradFilter filter_;
  InputPitches input_pitches_;
  int64_t result_pitch_;
  Slot<float> inputs_, taps_, filter_row_, results_;
};

}  // namespace tilework::conv2d::winograd
