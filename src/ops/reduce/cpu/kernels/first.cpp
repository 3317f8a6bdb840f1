// ArgMax and ArgMin. Values become integers in the same order, of which each lane keeps its best,
// with the index.
#include <limits>

#include "cpu/simd/walks.h"
#include "ops/reduce/cpu/order_kernels.h"

namespace tilework::order::TILEWORK_ISA {
namespace {

using namespace tilework::TILEWORK_ISA;

constexpr int32_t kHighest = std::numeric_limits<int32_t>::max();

template <class Format>
[[gnu::flatten]] void find_first(const Block& block) {
  const Block in = block;
  const Ints flip = broadcast<Ints>(in.order.largest ? 0 : -1);
  const Ints nan_key = broadcast<Ints>(in.order.nan_first ? kHighest - 1 : 1 - kHighest);
  const Ints none = broadcast<Ints>(-kHighest);
  const int32_t margin = in.order.latest ? 1 : 0;
  const Ints lanes = in.inner == 1 ? lane_numbers() : Ints{};
  const auto higher = [](Ints a, Ints b) { return a > b ? a : b; };

  for_each_walk<Format>(in.count, in.length, in.inner, [&](const auto& walk, int64_t slice) {
    Ints best = none, where{};
    walk.each([&](auto at) {
      const auto bits = as<Ints>(at.read(in.x));
      const Ints size = bits & kHighest, sign = (bits >> 31) ^ flip;
      Ints key = size > 0x7f800000 ? nan_key : (size ^ sign) - sign;
      key = as<Ints>(at.within(as<Floats>(key), as<Floats>(none - 1)));
      where = key + margin > best ? lanes + static_cast<int32_t>(at.index) : where;
      best = higher(key, best);
    });
    if (in.inner > 1) {
      for (int64_t lane = 0; lane < std::min<int64_t>(kLanes, in.count - slice); ++lane)
        in.indices[slice + lane] = where[lane];
      return;
    }
    const int32_t direction = in.order.latest ? 1 : -1;
    const Ints candidates = best == across_lanes(best, higher) ? where * direction : none;
    const int32_t index = across_lanes(candidates, higher)[0] * direction;
    in.indices[slice] = index;
  });
}

template <class Format>
int64_t skip(const void* x, int64_t count, const void* bar, bool largest) {
  const auto sign = broadcast<Words>(largest ? 0U : 1U << 31);
  const Floats given = Format::read(static_cast<const std::byte*>(bar), 1);
  const auto limit = as<Floats>(as<Words>(broadcast(given[0])) ^ sign);
  int64_t done = 0;
  for (; done + kLanes <= count; done += kLanes) {
    const Floats values = Format::read(static_cast<const std::byte*>(x) + done * Format::kBytes);
    if (any(~(as<Floats>(as<Words>(values) ^ sign) <= limit))) break;
  }
  return done;
}

}  // namespace

SkipKernel skip_kernel(DataType type) {
  return with_format(type, []<class Format>(Format) -> SkipKernel { return skip<Format>; });
}

FirstKernel first_kernel(DataType type) {
  return with_format(type, []<class Format>(Format) -> FirstKernel { return find_first<Format>; });
}

}  // namespace tilework::order::TILEWORK_ISA
