// The filter cut for tiles whose vectors run over output channels.
//
// A panel is a register tile's width of output channels, zero-filled to whole vectors. The input
// words are cut into chunks, small enough that a panel's chunk stays in cache while the pixels
// pass it. A packed filter is [group][panel][chunk][tap][word][output channel].
#pragma once

#include "ops/conv2d/cpu/layer.h"

namespace tilework::conv2d {

class FilterPanels {
 public:
  static constexpr int64_t kLongestChunk = 512;  // keeps a block of staged pixels in cache as well

  struct Part {
    int64_t group;
    Range channels;  // one panel's, within the group
    Range words;     // one chunk's
  };

  // `layer` must outlive this object.
  FilterPanels(const Layer& layer, const gemm::Kernel& kernel,
               int64_t longest_chunk = kLongestChunk);

  const gemm::Kernel& kernel() const { return *kernel_; }
  int64_t words() const { return words_; }
  int64_t chunk_words() const { return chunk_words_; }
  int64_t chunks() const { return ceil_div(words_, chunk_words_); }
  int64_t panel_width() const { return panel_width_; }
  int64_t panels() const { return ceil_div(layer_->outputs, panel_width_); }
  int64_t width_of(Range channels) const {
    return round_up(channels.size(), layer_->kernels.lanes);
  }

  // Parts are numbered in the order in which they are stored.
  int64_t parts() const { return layer_->groups * panels() * chunks(); }
  Part part(int64_t index) const;

  int64_t offset(const Part& part) const;
  int64_t part_words() const {
    return saturating_product({layer_->taps(), chunk_words_, panel_width_});
  }
  int64_t packed_words() const;
  std::string form() const;

  void pack(const std::byte* filter, const Part& part, float* out) const;

  // The part within the packed filter if there is one, or else packed now into `scratch`.
  const float* fetch(const Operands& operands, const Part& part, float* scratch) const;

  // The cycles that pack() takes for one group.
  double pack_cycles() const;

 private:
  const Layer* layer_;
  const gemm::Kernel* kernel_;
  int64_t words_, panel_width_, padded_outputs_, chunk_words_;
};

}  // namespace tilework::conv2d
