// Implicit GEMM with vectors across pixels: NCHW tensors need no transpose, a plain f32 filter is
// read as it lies, and any number of output channels fills the lanes.
//
// For each input word, a block stages one plane for each tap column and each phase of the row
// stride, exactly as wide as the block. Every tap is then a fixed offset from the output's own
// index, and vectors run on from one row into the next.
#include "cpu/gemm/panel.h"
#include "ops/conv/cpu/algorithm.h"
#include "ops/conv/cpu/cost.h"
#include "ops/conv/cpu/epilogue.h"
#include "ops/conv/cpu/grid.h"
#include "ops/conv/cpu/unpack.h"
#include "ops/conv/cpu/window.h"

namespace tilework::conv2d {
namespace pixel_gemm {
namespace {

constexpr int64_t kMostPixels = 1024;
constexpr int64_t kLongestChunk = 256;                // steps of the reduction
constexpr double kIndexing = 1.1;                     // a step also loads an offset, and prefetches
constexpr double kStartRow = 2, kStartPaddedRow = 8;  // cycles, to stage a row of a plane

// Pairs repay a half-empty last word, unless their planes have to be gathered.
const gemm::Kernel& kernel_of(const Layer& layer) {
  const bool pads = layer.inputs > 1 && layer.x.column == layer.bytes();
  return gemm::kernel_for(layer.machine.isa, layer.type,
                          pads ? round_up(layer.inputs, 2) : layer.inputs);
}

struct Tiling {
  explicit Tiling(const Layer& layer)
      : kernel(kernel_of(layer)),
        words(ceil_div(layer.inputs, kernel.depth_step)),
        whole_words(layer.inputs / kernel.depth_step),
        chunk_words(even_piece(words, kLongestChunk / layer.taps())),
        chunks(ceil_div(words, chunk_words)),
        phases(layer.rows.dilation == 1 ? std::min(layer.rows.stride, layer.rows.taps)
                                        : layer.rows.taps),
        halo((layer.rows.taps - 1) / phases),
        taps_innermost(layer.flat_filter() && (kernel.depth_step == 1 || layer.taps() == 1)),
        rows(even_piece(layer.outputs, kTileRows)),
        vectors(kernel.widest[rows - 1]) {}

  const gemm::Kernel& kernel;
  int64_t words;
  // An odd last channel, such as a stem's third, is packed as f32: that is a pair with a zero.
  int64_t whole_words;
  int64_t chunk_words, chunks;
  int64_t phases;       // tap row t reads plane t % phases, t / phases rows down
  int64_t halo;         // the rows that a plane has beyond the block's
  bool taps_innermost;  // the reduction runs [word][tap], as in a plain filter, or else [tap][word]
  int64_t rows, vectors;
};

// Cycles, for one group.
struct Model {
  Model(const Layer& layer, const Tiling& tiling) {
    const int64_t lanes = layer.kernels.lanes;
    const int64_t vectors = std::min(tiling.vectors, ceil_div(layer.pixels(), lanes));
    const double tile = cost::product(tiling.words, layer.taps(),
                                      cost::tile_step(tiling.rows, vectors), kIndexing) +
                        cost::product(tiling.chunks, cost::kTile);
    pixel_and_channel = tile / cost::product(tiling.rows, vectors, lanes);
    if (!layer.stores_directly(&Strides::column)) {
      // A tile's channels fill only part of the square that is transposed, and are stored by a
      // slower path than a whole one's.
      const bool transposes = layer.y.column != layer.bytes() && layer.y.channel == layer.bytes();
      const double waste = transposes ? cost::product(2, lanes) / cost::product(tiling.rows) : 1;
      pixel_and_channel += std::max(waste, 1.0) *
                           cost::move(layer, kMostPixels, layer.y.column, layer.y.channel) /
                           kMostPixels;
    }
    const int64_t width = layer.columns.output;
    const int64_t cross = layer.inputs > 2 ? layer.x.channel : 0;
    const double row = cost::move(layer, width, layer.x.column * layer.columns.stride, cross) +
                       (layer.columns.padded() ? kStartPaddedRow : kStartRow);
    pixel =
        cost::product(tiling.words, tiling.phases, layer.columns.taps, row / cost::product(width));
    channel =
        layer.packed || reads_filter_in_place(layer, tiling)
            ? 0
            : cost::move(layer, tiling.words * layer.taps(),
                         tiling.taps_innermost ? layer.filter.column : layer.filter.channel, 0);
  }

  static bool reads_filter_in_place(const Layer& layer, const Tiling& tiling) {
    return tiling.taps_innermost && tiling.whole_words == tiling.words &&
           layer.type == tiling.kernel.operand && layer.filter.column == layer.bytes() &&
           layer.filter.sample % 4 == 0;
  }

  double pixel_and_channel, pixel, channel;
};

class PixelGemm final : public Algorithm {
 public:
  explicit PixelGemm(const Layer& layer)
      : Algorithm(layer),
        tiling_(layer_),
        limit_(largest_block(image_of(layer_), kMostPixels, tiling_.vectors * layer_.kernels.lanes,
                             [this](const BlockLimit& limit) {
                               return planes_words(limit) * 4 <= layer_.machine.l2_bytes / 4;
                             })),
        most_channels_(std::min(layer_.outputs,
                                round_up(layer_.machine.l2_bytes / limit_.pixels(), tiling_.rows))),
        filter_in_place_(Model::reads_filter_in_place(layer_, tiling_)),
        storage_(layer_.storage_type(tiling_.kernel)),
        grid_(layer_, shape()) {
    const int64_t depth = tiling_.chunk_words * layer_.taps();
    planes_ = scratch_.reserve<float>({planes_words(limit_)});
    offsets_ = scratch_.reserve<int64_t>({depth});
    filter_rows_ = scratch_.reserve<float>({kTileRows, depth + layer_.kernels.lanes});
    bias_ = scratch_.reserve<float>({round_up(most_channels_, layer_.kernels.lanes)});
    sums_ = scratch_.reserve<float>(
        {tiling_.chunks > 1 ? most_channels_ : kTileRows, sums_pitch(limit_.pixels())});
    const int64_t filter_bytes = saturating_product(
        {layer_.groups, layer_.outputs, tiling_.words, layer_.taps(), size_of(storage_)});
    set_schedule({.name = kPixelGemm.name,
                  .items = grid_.items(),
                  .threads = grid_.threads(),
                  .packing = text("chunks of ", tiling_.chunk_words, " ", tiling_.kernel.name,
                                  " words stored as ", storage_,
                                  tiling_.taps_innermost ? ", taps innermost" : ""),
                  .packed_bytes = filter_bytes,
                  .pack_items = tiling_.chunks,
                  .pack_first = !filter_in_place_ && layer_.pixels() > 4 * limit_.pixels()});
  }

 private:
  std::string describe_tiling() const override {
    return text(tiling_.rows, "x", tiling_.vectors * layer_.kernels.lanes,
                tiling_.kernel.depth_step > 1 ? " dot-product tiles, " : " tiles, ",
                grid_.describe());
  }

  Grid::Shape shape() const {
    const Model model(layer_, tiling_);
    const double fetch = cost::product(tiling_.words, layer_.taps(), cost::kWordFromL2);
    return {.limit = limit_,
            .column_unit = tiling_.vectors * layer_.kernels.lanes,
            .groups = layer_.groups,
            .channels = layer_.outputs,
            .channel_unit = tiling_.rows,
            .most_channels = most_channels_,
            .cycles_for_both = cost::product(tiling_.rows, model.pixel_and_channel),
            .cycles_for_pixel = model.pixel,
            .cycles_for_channel_unit = cost::product(tiling_.rows, model.channel + fetch)};
  }

  // The last vector of a plane or of a row of sums may reach past the pixels.
  int64_t plane_pitch(int64_t rows, int64_t columns) const {
    return odd_lines(saturating_product({rows + tiling_.halo, columns}) + layer_.kernels.lanes - 1);
  }
  int64_t sums_pitch(int64_t pixels) const { return odd_lines(pixels + layer_.kernels.lanes - 1); }

  int64_t planes_words(const BlockLimit& limit) const {
    return saturating_product({tiling_.chunk_words, tiling_.phases, layer_.columns.taps,
                               plane_pitch(limit.rows, limit.columns)});
  }

  // Calls body(the words' range within the chunk, the function that packs them).
  template <class Body>
  void for_each_packing(Range chunk, const Body& body) const {
    const int64_t whole = std::min(chunk.end, tiling_.whole_words) - chunk.begin;
    if (whole > 0) body(Range{0, whole}, tiling_.kernel.pack);
    if (whole < chunk.size()) body(Range{whole, chunk.size()}, layer_.kernels.f32->pack);
  }

  // Planes are [phase][tap column][word].
  void stage_planes(const std::byte* x, const Block& block, int64_t words,
                    gemm::PackFunction* stage, bool zero, float* planes) const {
    const int64_t width = block.columns.size();
    const int64_t pitch = plane_pitch(block.rows.size(), width);
    const int64_t word_stride = layer_.x.channel * tiling_.kernel.depth_step;
    for (int64_t phase = 0; phase < tiling_.phases; ++phase) {
      const Run rows{layer_.rows.position(block.rows.begin, phase), layer_.rows.stride,
                     block.rows.size() + (layer_.rows.taps - 1 - phase) / tiling_.phases};
      const Range live_rows = rows.inside(layer_.rows.input);
      for (int64_t tap = 0; tap < layer_.columns.taps;
           ++tap, planes += tiling_.chunk_words * pitch) {
        const Run columns{layer_.columns.position(block.columns.begin, tap), layer_.columns.stride,
                          width};
        const Range live_columns = columns.inside(layer_.columns.input);
        for (int64_t word = 0; zero && word < words; ++word) {
          float* const plane = planes + word * pitch;
          zero_outside(plane, width, rows.count, width, 1, live_rows, live_columns);
          // Stale subnormals in idle lanes would slow the FMAs of some processors.
          std::fill_n(plane + rows.count * width, -block.pixels() & (layer_.kernels.lanes - 1),
                      0.0f);
        }
        if (live_rows.empty() || live_columns.empty()) continue;

        // One matrix for each word or for each row, whichever makes fewer or lets it transpose.
        const bool by_row =
            live_rows.size() < words || (layer_.x.channel == layer_.bytes() && words > 2);
        const int64_t row_stride = rows.step * layer_.x.row;
        Source from{.data = x + layer_.x.offset(0, 0, rows.start + live_rows.begin * rows.step,
                                                columns.start + live_columns.begin * columns.step),
                    .type = layer_.type,
                    .row_stride = by_row ? word_stride : row_stride,
                    .column_stride = columns.step * layer_.x.column,
                    .depth_stride = layer_.x.channel};
        gemm::Staging to{planes + live_rows.begin * width + live_columns.begin,
                         by_row ? pitch : width};
        for (int64_t i = 0; i < (by_row ? live_rows.size() : words); ++i) {
          stage(from, by_row ? words : live_rows.size(), live_columns.size(), to);
          from.data += by_row ? row_stride : word_stride;
          to.data += by_row ? width : pitch;
        }
      }
    }
  }

  void fill_offsets(const Block& block, int64_t words, int64_t* offsets) const {
    const int64_t pitch = plane_pitch(block.rows.size(), block.columns.size());
    const int64_t word_step = tiling_.taps_innermost ? layer_.taps() : 1;
    const int64_t tap_step = tiling_.taps_innermost ? 1 : words;
    for (int64_t row = 0; row < layer_.rows.taps; ++row) {
      const int64_t first_plane = row % tiling_.phases * layer_.columns.taps;
      const int64_t down = row / tiling_.phases * block.columns.size();
      for (int64_t column = 0; column < layer_.columns.taps; ++column, offsets += tap_step) {
        const int64_t first = (first_plane + column) * tiling_.chunk_words * pitch + down;
        for (int64_t word = 0; word < words; ++word)
          offsets[word * word_step] = first + word * pitch;
      }
    }
  }

  const std::byte* filter_at(const std::byte* filter, int64_t channel, int64_t word) const {
    return filter + layer_.filter.offset(channel, word * tiling_.kernel.depth_step, 0, 0);
  }

  // Writes one contiguous row of the reduction for each of `channels`.
  void stage_filter(const std::byte* filter, Range channels, Range words, float* out) const {
    const Strides& strides = layer_.filter;
    const int64_t depth = words.size() * layer_.taps();
    const std::byte* first = filter_at(filter, channels.begin, words.begin);
    Source from{first, layer_.type, strides.sample, strides.channel * tiling_.kernel.depth_step,
                strides.channel};
    if (tiling_.taps_innermost && tiling_.kernel.depth_step == 1) {
      from.column_stride = strides.column;
      return tiling_.kernel.pack(from, channels.size(), depth, {out, depth});
    }
    for (int64_t tap = 0; tap < layer_.taps(); ++tap) {
      for_each_packing(words, [&](Range some, gemm::PackFunction* stage) {
        from.data = first + strides.offset(0, some.begin * tiling_.kernel.depth_step,
                                           tap / layer_.columns.taps, tap % layer_.columns.taps);
        stage(from, channels.size(), some.size(), {out + tap * words.size() + some.begin, depth});
      });
    }
  }

  // A packed filter is [chunk][output channel][step].
  int64_t packed_offset(int64_t channel, Range words) const {
    return (words.begin * layer_.groups * layer_.outputs + channel * words.size()) * layer_.taps() *
           size_of(storage_);
  }

  void pack(const std::byte* filter, int64_t item, std::byte* packed,
            std::byte* scratch) const override {
    const Range words = piece(tiling_.words, tiling_.chunk_words, item);
    const int64_t all = layer_.groups * layer_.outputs;
    if (storage_ == DataType::kF32) {
      return stage_filter(filter, {0, all}, words,
                          reinterpret_cast<float*>(packed + packed_offset(0, words)));
    }
    for (int64_t first = 0; first < all; first += kTileRows) {
      const Range channels{first, std::min(first + kTileRows, all)};
      stage_filter(filter, channels, words, filter_rows_.in(scratch));
      narrow(tiling_.kernel, filter_rows_.in(scratch),
             channels.size() * words.size() * layer_.taps(), storage_,
             packed + packed_offset(first, words));
    }
  }

  void unpack(const std::byte* packed, int64_t item, std::byte* filter) const override {
    const Range words = piece(tiling_.words, tiling_.chunk_words, item);
    const int64_t bytes = size_of(storage_), step = tiling_.kernel.depth_step;
    const int64_t whole_end = std::min(words.end, tiling_.whole_words);
    const int64_t word_step = (tiling_.taps_innermost ? layer_.taps() : 1) * bytes;
    const int64_t tap_step = (tiling_.taps_innermost ? 1 : words.size()) * bytes;
    for (int64_t channel = 0; channel < layer_.groups * layer_.outputs; ++channel) {
      const std::byte* const first = packed + packed_offset(channel, words);
      unpack_weights(layer_, {first, word_step, tap_step, step}, channel,
                     {words.begin * step, whole_end * step}, filter);
      if (whole_end == words.end) continue;
      // An odd last channel is the upper half of its word.
      const std::byte* const odd = first + (whole_end - words.begin) * word_step + layer_.bytes();
      unpack_weights(layer_, {odd, word_step, tap_step}, channel,
                     {layer_.inputs - 1, layer_.inputs}, filter);
    }
  }

  // What fetch_filter() would read.
  gemm::Upcoming upcoming(const Operands& operands, Range channels, Range words) const {
    const int64_t depth = words.size() * layer_.taps();
    if (channels.empty()) return {};
    if (operands.packed != nullptr) {
      return {operands.packed + packed_offset(channels.begin, words),
              channels.size() * depth * size_of(storage_)};
    }
    if (!layer_.flat_filter()) return {};
    return gemm::Upcoming::of({filter_at(operands.filter, channels.begin, words.begin), layer_.type,
                               layer_.filter.column, layer_.filter.sample},
                              depth * tiling_.kernel.depth_step, channels.size());
  }

  void fetch_filter(const Operands& operands, Range channels, Range words, std::byte* scratch,
                    gemm::IndexedOperands& in) const {
    in.a_pitch = in.depth;
    if (operands.packed != nullptr) {
      in.a = as_words(tiling_.kernel, operands.packed + packed_offset(channels.begin, words),
                      storage_, channels.size() * in.depth, filter_rows_.in(scratch));
    } else if (filter_in_place_) {
      in.a =
          reinterpret_cast<const float*>(filter_at(operands.filter, channels.begin, words.begin));
      in.a_pitch = layer_.filter.sample / 4;
    } else {
      stage_filter(operands.filter, channels, words, filter_rows_.in(scratch));
      in.a = filter_rows_.in(scratch);
    }
  }

  // Multiplies the tiles that cover `pixels`, which begins at a whole vector.
  void multiply(gemm::IndexedOperands in, int64_t rows, Range pixels, const TileOutput& out,
                gemm::Prefetcher& fetch) const {
    const auto& kernels = tiling_.kernel.indexed[rows - 1];
    const int64_t lanes = layer_.kernels.lanes;
    const int64_t widest = tiling_.kernel.widest[rows - 1];
    const float* const planes = in.b;
    int64_t pixel = pixels.begin;
    for (int64_t left = ceil_div(pixels.size(), lanes); left > 0;) {
      // The last two tiles share what is left, so that neither is a lone vector.
      const int64_t vectors = left >= 2 * widest ? widest : left > widest ? (left + 1) / 2 : left;
      in.b = planes + pixel;
      in.tiles = std::max<int64_t>(left / widest - (left % widest == 0 ? 0 : 1), 1);
      in.ahead = fetch.take(in.tiles * in.depth);
      kernels[vectors - 1](in, out.shifted(0, pixel));
      pixel += in.tiles * vectors * lanes;
      left -= in.tiles * vectors;
    }
  }

  void compute(const Operands& operands, int64_t index, std::byte* scratch) const override {
    const auto [found, group, range] = grid_.item(index);
    const Block& block = found;  // clang 14 cannot capture a binding
    const Range all{group * layer_.outputs + range.begin, group * layer_.outputs + range.end};
    const int64_t pixels = block.pixels();
    const int64_t pitch = sums_pitch(pixels);
    const int64_t tile_width = tiling_.vectors * layer_.kernels.lanes;
    // Whole tiles go straight to y; a last one that would reach past the block is finished after.
    int64_t direct_pixels = 0;
    if (layer_.stores_directly(&Strides::column) && layer_.flat(block)) {
      direct_pixels = pixels % layer_.kernels.lanes == 0 ? pixels : pixels - pixels % tile_width;
    }
    stage_bias(layer_, operands, all, bias_.in(scratch));

    for (int64_t chunk = 0; chunk < tiling_.chunks; ++chunk) {
      const Range words = piece(tiling_.words, tiling_.chunk_words, chunk);
      const int64_t first_input = group * layer_.inputs + words.begin * tiling_.kernel.depth_step;
      const bool last = chunk + 1 == tiling_.chunks;
      for_each_packing(words, [&](Range some, gemm::PackFunction* stage) {
        const int64_t input = first_input + some.begin * tiling_.kernel.depth_step;
        stage_planes(operands.x + layer_.x.offset(block.sample, input, 0, 0), block, some.size(),
                     stage, chunk == 0,
                     planes_.in(scratch) +
                         some.begin * plane_pitch(block.rows.size(), block.columns.size()));
      });
      if (chunk == 0 || last) fill_offsets(block, words.size(), offsets_.in(scratch));

      gemm::IndexedOperands in{.b = planes_.in(scratch),
                               .offsets = offsets_.in(scratch),
                               .depth = words.size() * layer_.taps()};
      for (Range channels{all.begin, all.begin}; channels.end < all.end;) {
        const int64_t left = all.end - channels.end;
        const int64_t rows =
            left >= 2 * tiling_.rows ? tiling_.rows : even_piece(left, tiling_.rows);
        channels = {channels.end, channels.end + rows};
        const int64_t done = channels.begin - all.begin;
        float* const sums = sums_.in(scratch) + (tiling_.chunks > 1 ? done * pitch : 0);
        const TileOutput buffered{
            .data = sums,
            .pitch = pitch,
            .partial = chunk > 0 ? sums : nullptr,
            .partial_pitch = pitch,
            .factor = layer_.has_factor ? operands.factor + channels.begin : nullptr,
            .bias = last ? bias_.in(scratch) + done : nullptr};
        fetch_filter(operands, channels, words, scratch, in);
        const Range next{channels.end, std::min(channels.end + rows, all.end)};
        gemm::Prefetcher fetch(upcoming(operands, next, words),
                               ceil_div(pixels, tile_width) * in.depth, kCacheLine, in.a);
        const int64_t split = last ? direct_pixels : 0;
        if (split > 0) {
          TileOutput direct = buffered;
          point_at_y(layer_, operands, block, channels.begin, &Strides::channel, direct);
          multiply(in, rows, {0, split}, direct, fetch);
        }
        if (split == pixels) continue;
        multiply(in, rows, {split, pixels}, buffered, fetch);
        if (last) finish_by_channel(layer_, operands, block, channels, sums, pitch, split);
      }
    }
  }

  Tiling tiling_;
  BlockLimit limit_;
  int64_t most_channels_;
  bool filter_in_place_;
  DataType storage_;
  Grid grid_;
  Slot<float> planes_, filter_rows_, bias_, sums_;
  Slot<int64_t> offsets_;
};

std::optional<double> estimate(const Layer& layer) {
  const Model model(layer, Tiling(layer));
  const int64_t pixels = round_up(layer.pixels(), layer.kernels.lanes);
  const double channel = cost::product(pixels, model.pixel_and_channel) + model.channel;
  return cost::product(layer.groups, cost::product(layer.outputs, channel) +
                                         cost::product(layer.pixels(), model.pixel) + cost::kItem);
}

}  // namespace
}  // namespace pixel_gemm

constinit const Candidate kPixelGemm{"pixel gemm", pixel_gemm::estimate,
                                     make_algorithm<pixel_gemm::PixelGemm>};

}  // namespace tilework::conv2d
