// What Conv2D's CPU algorithms share: the workspace, the threads and the packing of the filter.
#pragma once

#include <utility>

#include "core/workspace.h"
#include "ops/conv/conv2d_plan.h"
#include "ops/conv/cpu/layer.h"

namespace tilework::conv2d {

class Algorithm : public Plan {
 public:
  void run(const Call& call) const final;
  int64_t workspace_bytes() const final;
  double operations() const final;
  std::string describe() const final;
  std::span<const PackedInput> packed_inputs() const final {
    return {&filter_, layer_.packed ? 1U : 0U};
  }
  std::shared_ptr<const void> pack_input(size_t index, const void* filter,
                                         void* stream) const final;
  void unpack_input(size_t index, const void* packed, void* filter) const final;

 protected:
  explicit Algorithm(Layer layer) : layer_(std::move(layer)) {}

  struct Schedule {
    std::string_view name;  // of the algorithm
    int64_t items = 0;      // calls of compute()
    int threads = 1;
    std::string packing;  // whatever shapes the packed filter, besides the filter itself
    int64_t packed_bytes = 0;
    int64_t pack_items = 0;  // calls of pack(), and of unpack()
    // Pack a plain filter whole into the workspace, because many items read each part of it.
    bool pack_first = false;
  };

  // Ends each constructor, after the scratch is reserved.
  void set_schedule(Schedule schedule);

  virtual std::string describe_tiling() const = 0;
  virtual void pack(const std::byte* filter, int64_t item, std::byte* packed,
                    std::byte* scratch) const = 0;
  // Writes back the weights that pack() read for the same item. Only for a layer that is `packed`.
  virtual void unpack(const std::byte* packed, int64_t item, std::byte* filter) const = 0;
  virtual void compute(const Operands& operands, int64_t item, std::byte* scratch) const = 0;

  // Names a block of inputs. Items that differ only in their output channels read the same one.
  using InputBlock = std::array<int64_t, 4>;

  // Whether the thread's last item in this run had that block, which it notes for the next.
  bool reuses_input(const InputBlock& block, std::byte* scratch) const {
    return std::exchange(*last_input_.in(scratch), block) == block;
  }

  const Layer layer_;
  Reservation scratch_;  // of one thread; must not depend on the batch size

 private:
  int packing_threads() const;
  void pack_all(const std::byte* filter, std::byte* packed, std::byte* scratch) const;

  Slot<InputBlock> last_input_ = scratch_.reserve<InputBlock>({1});
  Schedule schedule_;
  PackedInput filter_{};
  Reservation workspace_;
  Slot<std::byte> scratches_;
  Slot<std::byte> packed_;
};

struct Candidate {
  std::string_view name;
  // The cycles for one sample, or nothing if the algorithm cannot compute this layer.
  std::optional<double> (*estimate)(const Layer&);
  std::unique_ptr<Algorithm> (*make)(const Layer&);
};

template <class Derived>
std::unique_ptr<Algorithm> make_algorithm(const Layer& layer) {
  return std::make_unique<Derived>(layer);
}

// The algorithms, one file each.
extern const Candidate kBiasOnly, kWinogradGemm, kWinograd1d, kDepthwiseSlide, kPlanarDepthwise,
    kFlatDepthwise, kPatchGemm, kPixelGemm, kChannelGemm;

}  // namespace tilework::conv2d
