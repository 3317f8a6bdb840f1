// The filter cut for tiles whose vectors run over output channels.
//
// A panel is a register tile's width of output channels, zero-filled to whole vectors. The input
// words are cut into chunks, small enough that a panel's chunk stays in cache while the pixels
// pass it. A packed filter is [group][panel][chunk][tap][word][output channel], in the
// layer's storage type.
#pragma once

#include "cpu/gemm/panel.h"
#include "ops/conv/cpu/layer.h"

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
               int64_t longest_chunk = kLongestChunk, int64_t widest = kSizeLimit);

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

  // One chunk of the panel that begins at `channel`.
  Part part_at(int64_t group, int64_t channel, int64_t chunk) const {
    return {group,
            {channel, std::min(channel + panel_width_, layer_->outputs)},
            piece(words_, chunk_words_, chunk)};
  }

  int64_t offset(const Part& part) const;  // in words
  int64_t words_of(const Part& part) const {
    return layer_->taps() * part.words.size() * width_of(part.channels);
  }
  int64_t part_words() const {
    return saturating_product({layer_->taps(), chunk_words_, panel_width_});
  }
  int64_t packed_words() const;
  int64_t packed_bytes() const { return saturating_product({packed_words(), size_of(storage_)}); }
  std::string form() const;

  void pack(const std::byte* filter, const Part& part, float* out) const;

  // Whether prepack() and fetch() need `scratch`, of part_words(), where there is a packed filter.
  bool is_narrow() const { return storage_ != DataType::kF32; }

  // Packs the part into its place in a packed filter, and gives its words.
  const float* prepack(const std::byte* filter, const Part& part, std::byte* packed,
                       float* scratch) const;

  // The inverse of prepack(), for a layer that is `packed`.
  void unpack(const std::byte* packed, const Part& part, std::byte* filter) const;

  // The part's words: within the packed filter if they are there, or else made now in `scratch`.
  const float* fetch(const Operands& operands, const Part& part, float* scratch) const;

  // What fetch() will read after `part`, in a loop over the panels of `channels` and their chunks.
  enum class Order : uint8_t { kChunksInnermost, kPanelsInnermost };
  gemm::Upcoming upcoming_after(const Operands& operands, const Part& part, Range channels,
                                Order order) const;

  // A row of the weights that one of the part's channels has at one tap. Words must be f32.
  Source weights(const Operands& operands, const Part& part, int64_t channel, int64_t row,
                 int64_t column) const;

  // The cycles that pack() takes for one group.
  double pack_cycles() const;

 private:
  gemm::Upcoming upcoming(const Operands& operands, const Part& part) const;

  const Layer* layer_;
  const gemm::Kernel* kernel_;
  DataType storage_;
  int64_t words_, panel_width_, padded_outputs_, chunk_words_;
};

}  // namespace tilework::conv2d
