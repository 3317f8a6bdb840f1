// The two shapes that every reduction folds to, on rows of adjacent elements.
//
// Along a row, four running vectors hide the latency of combining, and go into the total every 256
// vectors, so that no f32 sum grows long. Down columns, eight rows are combined in registers for
// each pass over the totals: eight streams are as many as the prefetchers follow well.
#include "ops/reduce/cpu/kernels/reducers.h"

namespace tilework::reduce::TILEWORK_ISA {
namespace {

template <size_t Distance>
constexpr size_t across(size_t lane) {
  return lane ^ Distance;
}

template <class R>
struct Shapes {
  using V = typename R::V;
  using Total = typename R::Total;
  using Lane = std::remove_cvref_t<decltype(V{}[0])>;
  static constexpr int64_t kCount = R::kCount, kBytes = R::kCount * R::kWidth;

  TILEWORK_INLINE static V nothing() { return broadcast<V>(static_cast<Lane>(R::kNothing)); }

  template <size_t Distance = kCount / 2>
  TILEWORK_INLINE static Total collapse(V v) {
    if constexpr (Distance == 0) {
      return v[0];
    } else {
      return collapse<Distance / 2>(R::combine(v, shuffle<across<Distance>>(v, v)));
    }
  }

  // The lanes from `count` on hold no element.
  TILEWORK_INLINE static V read_some(const R& reducer, const std::byte* from, int64_t count) {
    const auto bytes = load_bytes<Bytes>(from, count * R::kWidth);
    return reducer.read(reinterpret_cast<const std::byte*>(&bytes));
  }

  static void start(void* totals, int64_t count) {
    std::fill_n(static_cast<Total*>(totals), count, R::kNothing);
  }

  static void along_rows(void* all_totals, Rows rows, const Constants& constants) {
    constexpr int64_t kBlock = 256 * kBytes, kAhead = 2048;
    const R reducer(constants);
    auto* const totals = static_cast<Total*>(all_totals);
    const int64_t rest = rows.length % kCount;
    const int64_t whole = (rows.length - rest) * R::kWidth;
    // The tail is the end of a vector that overlaps the one before it, if there is one.
    V lanes{};
    for (int64_t lane = 0; lane < kCount; ++lane)
      lanes[lane] = static_cast<Lane>(whole > 0 ? kCount - 1 - lane : lane);
    const auto in_tail = lanes < static_cast<Lane>(rest);

    for (int64_t row = 0; row < rows.count; ++row, rows.data += rows.stride) {
      V running = nothing();
      if constexpr (kCount > 1) {
        if (rest > 0) {
          const V tail = whole > 0 ? reducer.read(rows.data + rows.length * R::kWidth - kBytes)
                                   : read_some(reducer, rows.data, rest);
          running = in_tail ? tail : running;
        }
      }
      Total total = totals[row];
      const std::byte* at = rows.data;
      const std::byte* const end = at + whole;
      do {
        const std::byte* const stop = std::min(end, at + kBlock);
        if (stop - at >= 8 * kBytes) {
          V parts[4] = {running, nothing(), nothing(), nothing()};
          for (; stop - at >= 4 * kBytes; at += 4 * kBytes) {
            TILEWORK_UNROLL
            for (int64_t i = 0; i < 4; ++i) {
              if (i * kBytes % 64 == 0) __builtin_prefetch(at + i * kBytes + kAhead);
              parts[i] = R::combine(parts[i], reducer.read(at + i * kBytes));
            }
          }
          running = R::combine(R::combine(parts[0], parts[1]), R::combine(parts[2], parts[3]));
        }
        for (; at < stop; at += kBytes) {
          __builtin_prefetch(at + kAhead);
          running = R::combine(running, reducer.read(at));
        }
        total = R::combine(total, collapse(running));
        running = nothing();
      } while (at < end);
      totals[row] = total;
    }
  }

  template <int64_t Height, class Read>
  TILEWORK_INLINE static V column_of(const std::byte* at, int64_t stride, const Read& read) {
    if constexpr (Height == 1) {
      return read(at);
    } else {
      return R::combine(column_of<Height / 2>(at, stride, read),
                        column_of<Height / 2>(at + Height / 2 * stride, stride, read));
    }
  }

  TILEWORK_INLINE static void collect(Total* totals, V v) {
    if constexpr (std::is_same_v<Total, Lane>) {
      store(totals, R::combine(load<V>(totals), v));
    } else if constexpr (std::is_same_v<Total, double>) {
      Vector<double, kCount> wide;
      std::memcpy(&wide, totals, sizeof wide);
      wide += __builtin_convertvector(v, decltype(wide));
      std::memcpy(totals, &wide, sizeof wide);
    } else {
      for (int64_t lane = 0; lane < kCount; ++lane) totals[lane] += v[lane];
    }
  }

  template <int64_t Height>
  static void down_some(Total* totals, Rows rows, const R reducer) {
    for (; rows.count >= Height; rows.count -= Height, rows.data += Height * rows.stride) {
      int64_t column = 0;
      for (; column + kCount <= rows.length; column += kCount) {
        collect(totals + column, column_of<Height>(rows.data + column * R::kWidth, rows.stride,
                                                   [&](auto* at) { return reducer.read(at); }));
      }
      const int64_t rest = rows.length - column;
      if (rest == 0) continue;
      V tail = nothing();
      for (int64_t row = 0; row < Height; ++row) {
        tail = R::combine(
            tail, read_some(reducer, rows.data + row * rows.stride + column * R::kWidth, rest));
      }
      for (int64_t lane = 0; lane < rest; ++lane)
        totals[column + lane] = R::combine(totals[column + lane], Total{tail[lane]});
    }
    if constexpr (Height > 1) {
      if (rows.count > 0) down_some<Height == 8 ? 2 : 1>(totals, rows, reducer);
    }
  }

  static void down_columns(void* totals, Rows rows, const Constants& constants) {
    down_some<8>(static_cast<Total*>(totals), rows, R(constants));
  }

  static void merge(void* all_totals, const void* others, int64_t count) {
    auto* const totals = static_cast<Total*>(all_totals);
    for (int64_t i = 0; i < count; ++i)
      totals[i] = R::combine(totals[i], static_cast<const Total*>(others)[i]);
  }

  static void finish(const void* totals, int64_t count, std::byte* results,
                     const Constants& constants) {
    R(constants).finish(static_cast<const Total*>(totals), count, results);
  }
};

template <class R>
Kernels kernels_of() {
  using S = Shapes<R>;
  return {sizeof(typename R::Total), R::kCount, S::start, S::along_rows,
          S::down_columns,           S::merge,  S::finish};
}

}  // namespace

Kernels kernels(Kind kind, DataType type) {
  const bool adds = kind == Kind::kSum || kind == Kind::kMean;
  if (adds && type == DataType::kF64) return kernels_of<PlainSum<double>>();
  if (adds && kFloats.contains(type)) {
    return with_format(type, []<class Format>(Format) { return kernels_of<FloatSum<Format>>(); });
  }
  return with_width(size_of(type), [=]<class U>(U) {
    if (!adds) return kernels_of<Extreme<U>>();
    return kind == Kind::kSum ? kernels_of<PlainSum<U>>() : kernels_of<IntegerMean<U>>();
  });
}

}  // namespace tilework::reduce::TILEWORK_ISA
