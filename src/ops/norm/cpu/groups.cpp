// Group normalisation, in three passes: the moments of chunks of pixels that fit the cache, their
// combination for each group in f64, and then the outputs.
#include <cmath>

#include "core/workspace.h"
#include "cpu/tiles.h"
#include "ops/norm/cpu/normalization_kernels.h"

namespace tilework::normalization {
namespace {

constexpr int64_t kChunkElements = 8192;
constexpr int64_t kLeastPixels = 64;  // of a chunk, so that the moments are few beside the pixels

class GroupNorm final : public Plan {
 public:
  GroupNorm(const Groups& problem, const cpu::Machine& machine)
      : p_(problem),
        isa_(machine.isa),
        chunk_pixels_(even_piece(
            p_.pixels, p_.channels_last ? std::max(kChunkElements / p_.channels, kLeastPixels)
                                        : kChunkElements)),
        chunks_(ceil_div(p_.pixels, chunk_pixels_)),
        // Whole planes that are small go several to a block.
        block_channels_(p_.channels_last ? p_.channels
                        : chunks_ > 1    ? 1
                                         : even_piece(p_.channels, kChunkElements / p_.pixels)),
        channel_blocks_(ceil_div(p_.channels, block_channels_)),
        threads_(p_.samples * p_.channels * p_.pixels * 8 > cpu::kItemBytes / 2 ? machine.threads
                                                                                : 1),
        chunk_centres_(workspace_.reserve<float>({p_.samples, chunks_, p_.channels})),
        chunk_rests_(workspace_.reserve<float>({p_.samples, chunks_, p_.channels})),
        chunk_squares_(workspace_.reserve<float>({p_.samples, chunks_, p_.channels})),
        means_(workspace_.reserve<float>({p_.samples, p_.channels})),
        factors_(workspace_.reserve<float>({p_.samples, p_.channels})),
        biases_(workspace_.reserve<float>({p_.samples, p_.channels})) {}

  void run(const Call& call) const override {
    std::byte* const memory = call.workspace;
    const MomentKernel moments = TILEWORK_FOR_ISA(isa_, moment_kernel)(p_.type);
    const ShiftKernel shift = TILEWORK_FOR_ISA(isa_, shift_kernel)(p_.type);
    for_each_block(call, [&](const Block& block, int64_t sample, int64_t chunk, int64_t channel) {
      const int64_t at = (sample * chunks_ + chunk) * p_.channels + channel;
      moments(block, {chunk_centres_.in(memory) + at, chunk_rests_.in(memory) + at,
                      chunk_squares_.in(memory) + at});
    });
    const int64_t groups = p_.samples * p_.groups, parts = std::min<int64_t>(groups, threads_);
    cpu::parallel_for(threads_, parts, [&](int64_t part, int /*thread*/) {
      const Range mine = share(groups, parts, part);
      for (int64_t i = mine.begin; i < mine.end; ++i) combine(call, i / p_.groups, i % p_.groups);
    });
    for_each_block(call, [&](Block block, int64_t sample, int64_t /*chunk*/, int64_t channel) {
      const int64_t at = sample * p_.channels + channel;
      block.scale = factors_.in(memory) + at;
      block.bias = biases_.in(memory) + at;
      shift(block, means_.in(memory) + at);
    });
  }

  int64_t workspace_bytes() const override { return workspace_.bytes(); }

  std::string describe() const override {
    return text("normalise groups, ", cpu::name_of(isa_), ", ",
                cpu::describe_split(items(), threads_));
  }

 private:
  int64_t items() const { return p_.samples * channel_blocks_ * chunks_; }

  template <class Body>
  void for_each_block(const Call& call, const Body& body) const {
    cpu::parallel_for(threads_, items(), [&](int64_t item, int /*thread*/) {
      const int64_t chunk = item % chunks_, sample = item / chunks_ / channel_blocks_;
      const Range pixels = piece(p_.pixels, chunk_pixels_, chunk),
                  channels = piece(p_.channels, block_channels_, item / chunks_ % channel_blocks_);
      const int64_t inner = p_.channels_last ? p_.channels : 1;
      const int64_t offset =
          ((sample * p_.channels + channels.begin) * p_.pixels + pixels.begin * inner) *
          size_of(p_.type);
      body(Block{.x = static_cast<const std::byte*>(call.inputs[0]) + offset,
                 .y = static_cast<std::byte*>(call.outputs[0]) + offset,
                 .count = channels.size(),
                 .length = pixels.size(),
                 .inner = inner},
           sample, chunk, channels.begin);
    });
  }

  void combine(const Call& call, int64_t sample, int64_t group) const {
    std::byte* const memory = call.workspace;
    const Range channels = piece(p_.channels, p_.channels / p_.groups, group);
    const auto average = [&](const auto& term) {
      double sum = 0;
      for (int64_t chunk = 0; chunk < chunks_; ++chunk) {
        const auto pixels = static_cast<double>(piece(p_.pixels, chunk_pixels_, chunk).size());
        const int64_t first = (sample * chunks_ + chunk) * p_.channels;
        for (int64_t at = first + channels.begin; at < first + channels.end; ++at)
          sum += term(pixels, double{chunk_centres_.in(memory)[at]} + chunk_rests_.in(memory)[at],
                      chunk_squares_.in(memory)[at]);
      }
      return sum / static_cast<double>(channels.size() * p_.pixels);
    };
    const double mean =
        average([](double pixels, double own, double /*squares*/) { return pixels * own; });
    const double variance = average([&](double pixels, double own, double squares) {
      return squares + pixels * (own - mean) * (own - mean);
    });
    for (int64_t c = channels.begin; c < channels.end; ++c) {
      const double factor =
          static_cast<const float*>(call.inputs[1])[c] / std::sqrt(variance + p_.epsilon);
      const int64_t at = sample * p_.channels + c;
      means_.in(memory)[at] = static_cast<float>(mean);
      factors_.in(memory)[at] = static_cast<float>(factor);
      // What the rounding of the mean has lost goes into the bias.
      biases_.in(memory)[at] = static_cast<float>(static_cast<const float*>(call.inputs[2])[c] +
                                                  (static_cast<float>(mean) - mean) * factor);
    }
  }

  Groups p_;
  cpu::Isa isa_;
  int64_t chunk_pixels_, chunks_, block_channels_, channel_blocks_;
  int threads_;
  Reservation workspace_;
  Slot<float> chunk_centres_, chunk_rests_, chunk_squares_, means_, factors_, biases_;
};

}  // namespace

std::unique_ptr<Plan> plan_on_cpu(const Groups& problem, const cpu::Machine& machine) {
  return std::make_unique<GroupNorm>(problem, machine);
}

}  // namespace tilework::normalization
