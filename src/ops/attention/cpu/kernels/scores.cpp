// The passes over a block of scores, which is in cache. Each goes through all rows before the next
// begins, so that one row's chain of latencies overlaps with its neighbours'.
#include <limits>

#include "core/activations.h"
#include "cpu/simd/float_formats.h"
#include "cpu/simd/math.h"
#include "ops/attention/cpu/attention_kernels.h"

namespace tilework::attention::TILEWORK_ISA {
namespace {

using namespace tilework::TILEWORK_ISA;

constexpr float kInfinity = std::numeric_limits<float>::infinity();

// Replaces each vector by change(that, row, column).
template <class Change>
TILEWORK_INLINE void update(const Rows& given, const Change& change) {
  const Rows rows = given;
  for (int64_t row = 0; row < rows.count; ++row) {
    for (int64_t at = 0; at < rows.length; at += kLanes)
      store(rows[row] + at, change(load(rows[row] + at), row, at));
  }
}

[[gnu::flatten]] void cap(const Rows& scores, float limit) {
  update(scores, [=](Floats x, int64_t /*row*/, int64_t /*at*/) {
    return functions::Tanh::of<VectorMath>({}, x / limit) * limit;
  });
}

[[gnu::flatten]] void add_mask(const Rows& scores, const Mask& given) {
  const Mask mask = given;
  const int64_t length = scores.length;
  if (mask.type == DataType::kBool) {
    return update(scores, [=](Floats x, int64_t row, int64_t at) {
      const std::byte* from = mask.data + row * mask.row_stride + at;
      std::byte last[kLanes] = {};
      if (at + kLanes > length) {
        copy_short<kLanes / 2>(last, from, length - at);
        from = last;
      }
      return load_widened<uint32_t, uint8_t>(from) != 0 ? x : broadcast(-kInfinity);
    });
  }
  with_format(mask.type, [&]<class Format>(Format) {
    update(scores, [=](Floats x, int64_t row, int64_t at) {
      const std::byte* const from = mask.data + row * mask.row_stride + at * Format::kBytes;
      return x + (at + kLanes <= length ? Format::read(from) : Format::read(from, length - at));
    });
  });
}

[[gnu::flatten]] void scale(const Rows& rows, const float* factors) {
  update(rows, [=](Floats x, int64_t row, int64_t /*at*/) { return x * factors[row]; });
}

[[gnu::flatten]] void weigh(const Rows& given, float* largest, float* totals, const Rows& sums) {
  const Rows scores = given;
  const auto higher = [](Floats a, Floats b) { return at_least(a, b); };
  for (int64_t first = 0; first < scores.count; first += kLanes) {
    const int64_t count = std::min<int64_t>(kLanes, scores.count - first);
    // With a row in each lane, one transpose does the work of all their sums across lanes.
    const auto for_rows = [&](const auto& of_row, const auto& combine) {
      Floats parts[kLanes];
      for (int64_t i = 0; i < kLanes; ++i) parts[i] = i < count ? of_row(i) : Floats{};
      transpose(parts);
      TILEWORK_UNROLL
      for (int64_t half = kLanes / 2; half > 0; half /= 2) {
        TILEWORK_UNROLL
        for (int64_t i = 0; i < half; ++i) parts[i] = combine(parts[i], parts[i + half]);
      }
      return parts[0];
    };
    const Floats before = load(largest + first);
    const Floats top = higher(before, for_rows(
                                          [&](int64_t i) {
                                            Floats most = broadcast(-kInfinity);
                                            for (int64_t at = 0; at < scores.length; at += kLanes)
                                              most = higher(most, load(scores[first + i] + at));
                                            return most;
                                          },
                                          higher));
    // A row that has seen no key yet must not compute infinity minus infinity.
    float shifts[kLanes], factors[kLanes];
    store(shifts, top == -kInfinity ? Floats{} : top);
    store(factors, decay(before - load(shifts)));
    const Floats added = for_rows(
        [&](int64_t i) {
          Floats total{};
          const Floats shift = broadcast(shifts[i]);
          for (int64_t at = 0; at < scores.length; at += kLanes) {
            const Floats term = decay(load(scores[first + i] + at) - shift);
            store(scores[first + i] + at, term);
            total += term;
          }
          return total;
        },
        [](Floats a, Floats b) { return a + b; });
    store(largest + first, top);
    store(totals + first, multiply_add(load(totals + first), load(factors), added));
    scale({sums[first], sums.pitch, count, sums.length}, factors);
  }
}

[[gnu::flatten]] void merge(const Partial& into, const Partial& part) {
  const Rows sums = into.sums, added = part.sums;
  for (int64_t first = 0; first < sums.count; first += kLanes) {
    const Floats before = load(into.largest + first), other = load(part.largest + first);
    const Floats top = at_least(before, other), shift = top == -kInfinity ? Floats{} : top;
    const Floats kept = decay(before - shift), taken = decay(other - shift);
    store(into.largest + first, top);
    store(into.totals + first,
          multiply_add(load(part.totals + first), taken, load(into.totals + first) * kept));
    for (int64_t i = 0; i < std::min<int64_t>(kLanes, sums.count - first); ++i) {
      const int64_t row = first + i;
      if (part.totals[row] == 0) continue;  // it sees none of those keys, whatever they hold
      for (int64_t at = 0; at < sums.length; at += kLanes) {
        store(sums[row] + at, multiply_add(load(added[row] + at), broadcast(taken[i]),
                                           load(sums[row] + at) * kept[i]));
      }
    }
  }
}

}  // namespace

constinit const Kernels kKernels{cap, add_mask, weigh, scale, merge};

}  // namespace tilework::attention::TILEWORK_ISA
