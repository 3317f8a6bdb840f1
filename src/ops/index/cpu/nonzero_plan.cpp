#include "ops/index/nonzero_plan.h"

#include <cstring>
#include <numeric>
#include <utility>

#include "cpu/threads.h"

namespace tilework::nonzero {
namespace {

constexpr int64_t kBlocksWorthThreads = 4;

class OverBlocks : public Plan {
 public:
  OverBlocks(std::string_view name, int64_t elements, const cpu::Machine& machine)
      : blocks_(ceil_div(elements, kBlock)),
        name_(name),
        elements_(elements),
        threads_(blocks_ >= kBlocksWorthThreads ? machine.threads : 1) {}

  bool is_light() const override { return true; }
  std::string describe() const final {
    return text(name_, ", ", cpu::describe_split(blocks_, threads_));
  }

 protected:
  template <class Body>
  void for_each_block(const Body& body) const {
    cpu::parallel_for(threads_, blocks_, [&](int64_t block, int /*thread*/) {
      body(block, piece(elements_, kBlock, block));
    });
  }

  int64_t blocks_;

 private:
  std::string_view name_;
  int64_t elements_;
  int threads_;
};

class Counter final : public OverBlocks {
 public:
  using OverBlocks::OverBlocks;

  void run(const Call& call) const override {
    const auto* mask = static_cast<const uint8_t*>(call.inputs[0]);
    auto* starts = static_cast<int64_t*>(call.outputs[1]);
    for_each_block([&](int64_t block, Range range) {
      static_assert(kBlock < 1 << 16);
      starts[block] = std::accumulate(mask + range.begin, mask + range.end, uint16_t{0});
    });
    int64_t total = 0;
    for (int64_t block = 0; block < blocks_; ++block) total += std::exchange(starts[block], total);
    *static_cast<int64_t*>(call.outputs[0]) = total;
  }
};

class Writer final : public OverBlocks {
 public:
  Writer(const Write& problem, const cpu::Machine& machine)
      : OverBlocks("write indices", problem.mask.elements(), machine),
        shape_(problem.mask.shape),
        count_(problem.count) {}

  void run(const Call& call) const override {
    const auto* mask = static_cast<const uint8_t*>(call.inputs[0]);
    const auto* starts = static_cast<const int64_t*>(call.inputs[1]);
    for_each_block([&](int64_t block, Range range) {
      write(mask, range, static_cast<int64_t*>(call.outputs[0]) + starts[block]);
    });
  }

 private:
  void write(const uint8_t* mask, Range range, int64_t* out) const {
    const size_t last = shape_.size() - 1;
    std::array<int64_t, kMaxRank> index{};
    int64_t previous = 0;
    for (int64_t first = range.begin; first < range.end; first += 8) {
      uint64_t ones = 0;
      first + 8 <= range.end ? std::memcpy(&ones, mask + first, 8)
                             : std::memcpy(&ones, mask + first, range.end - first);
      for (; ones != 0; ones &= ones - 1, ++out) {
        const int64_t position = first + std::countr_zero(ones) / 8;
        // Only a step past the end of an axis divides.
        index[last] += position - std::exchange(previous, position);
        for (size_t axis = last; index[axis] >= shape_[axis]; --axis) {
          index[axis - 1] += index[axis] / shape_[axis];
          index[axis] %= shape_[axis];
        }
        for (size_t axis = 0; axis <= last; ++axis) out[axis * count_] = index[axis];
      }
    }
  }

  Shape shape_;
  int64_t count_;
};

}  // namespace

std::unique_ptr<Plan> plan_on_cpu(const Count& problem, const cpu::Machine& machine) {
  return std::make_unique<Counter>("count", problem.elements, machine);
}

std::unique_ptr<Plan> plan_on_cpu(const Write& problem, const cpu::Machine& machine) {
  return std::make_unique<Writer>(problem, machine);
}

}  // namespace tilework::nonzero
