// UniqueRows finds the distinct rows of a matrix. It gives their count; for each of them its first
// position; for each row of x the number of its distinct one; and how often each occurs. Lists have
// a place for every row, and are 0 past the count. NaNs are equal to each other, and come last.
#include <numeric>

#include "cpu/range_plan.h"
#include "lower/registry.h"

namespace tilework::unique {
namespace {

constexpr TypeSet kPosition{DataType::kI64};
constexpr std::array kInputs{Port{.name = "x", .types = kAllTypes}};
constexpr std::array kOutputs{
    Port{.name = "count", .types = kPosition}, Port{.name = "firsts", .types = kPosition},
    Port{.name = "inverse", .types = kPosition}, Port{.name = "counts", .types = kPosition}};
constexpr Prototype kPrototype{"UniqueRows", kInputs, kOutputs};
constexpr std::array kAttributes{AttributePort{"sorted", AttributeKind::kInteger, "1"}};

Shapes infer(const Arguments& in) {
  require_input_shape(in, 0, {kUnknown, kUnknown});
  const Shape rows{in.shape(0)[0]};
  return {Shape{1}, rows, rows, rows};
}

struct Finder {
  int64_t rows, width;
  bool sorted;
  DataType type;  // f64, i64 or u64

  int compare(const uint64_t* x, int64_t first, int64_t second) const {
    for (int64_t i = 0; i < width; ++i) {
      const uint64_t a = key_of(x[first * width + i]), b = key_of(x[second * width + i]);
      if (a != b) return a < b ? -1 : 1;
    }
    return 0;
  }

  uint64_t key_of(uint64_t bits) const {
    constexpr uint64_t kSign = uint64_t{1} << 63;
    if (type != DataType::kF64) return type == DataType::kI64 ? bits ^ kSign : bits;
    if (std::isnan(std::bit_cast<double>(bits))) return UINT64_MAX;
    return bits >= kSign ? -bits : bits | kSign;
  }

  void operator()(const Call& call, Range /*all*/, std::byte* scratch) const {
    const auto* const x = cpu::input_of<uint64_t>(call, 0);
    const auto list = [&](size_t i) { return std::span(cpu::output_of<int64_t>(call, i), rows); };
    const std::span firsts = list(1), inverse = list(2), counts = list(3);
    const std::span order(reinterpret_cast<int64_t*>(scratch), rows);
    std::iota(order.begin(), order.end(), 0);
    std::ranges::sort(order, [&](int64_t a, int64_t b) {
      const int sign = compare(x, a, b);
      return sign != 0 ? sign < 0 : a < b;
    });
    // Each row points to the first that equals it, which in either order gets its number first.
    for (int64_t i = 0; i < rows; ++i) {
      const bool repeats = i > 0 && compare(x, order[i - 1], order[i]) == 0;
      inverse[order[i]] = repeats ? inverse[order[i - 1]] : order[i];
    }
    std::ranges::fill(firsts, 0);
    std::ranges::fill(counts, 0);
    int64_t count = 0;
    for (int64_t i = 0; i < rows; ++i) {
      const int64_t row = sorted ? order[i] : i, first = inverse[row];
      if (first == row) firsts[count] = row;
      inverse[row] = first == row ? count++ : inverse[first];
      ++counts[inverse[row]];
    }
    *cpu::output_of<int64_t>(call) = count;
  }
};

void lower(const Arguments& in, Lowering& out) {
  const DataType given = in[0].type(), type = kReals.contains(given)    ? DataType::kF64
                                              : given == DataType::kU64 ? given
                                                                        : DataType::kI64;
  const Operand x = out.contiguous(in[0], type);
  const Finder finder{x.shape()[0], x.shape()[1], in.attributes.flag("sorted"), type};
  out.emit(cpu::plan_ranges({"sort", 1, 0, finder.rows * 8}, out.target.machine, finder), {&x},
           {&out.output(0), &out.output(1), &out.output(2), &out.output(3)});
}

constexpr std::array kOperators{Operator{.prototype = &kPrototype,
                                         .attributes = kAttributes,
                                         .infer_shapes = infer,
                                         .lower = lower,
                                         .layout = Prefers::kContiguous}};

}  // namespace

std::span<const Operator> operators() { return kOperators; }

}  // namespace tilework::unique
