// The two shapes that every reduction folds to, on rows of adjacent elements.
//
// One core reads memory faster from a few streams than from one. So along rows, four that lie far
// apart go in step, or else the quarters of one; each running vector joins its total every 256
// steps, so that no f32 sum grows long. Down columns, eight rows are combined in registers for each
// pass over the totals.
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

  // Rows r + s * rows.count, for each s < Streams.
  template <int64_t Streams>
  static void along_some(Total* totals, Rows rows, const R reducer) {
    constexpr int64_t kBlock = 256 * kBytes, kAhead = 512;
    const int64_t gap = rows.count * rows.stride;
    const int64_t rest = rows.length % kCount;
    const int64_t whole = (rows.length - rest) * R::kWidth;
    // The tail is the end of a vector that overlaps the one before it, if there is one.
    V lanes{};
    for (int64_t lane = 0; rest > 0 && lane < kCount; ++lane) {
      lanes[lane] = static_cast<Lane>(whole > 0 ? kCount - 1 - lane : lane);
    }
    const auto tail_of = [&](const std::byte* row) {
      if constexpr (kCount > 1) {
        if (rest == 0) return nothing();
        const V tail = whole > 0 ? reducer.read(row + rows.length * R::kWidth - kBytes)
                                 : read_some(reducer, row, rest);
        return lanes < static_cast<Lane>(rest) ? tail : nothing();
      }
      return nothing();
    };

    for (int64_t row = 0; row < rows.count; ++row, rows.data += rows.stride) {
      V running[Streams];
      TILEWORK_UNROLL
      for (int64_t s = 0; s < Streams; ++s) running[s] = tail_of(rows.data + s * gap);
      int64_t at = 0;
      do {
        for (const int64_t stop = std::min(whole, at + kBlock); at < stop; at += kBytes) {
          TILEWORK_UNROLL
          for (int64_t s = 0; s < Streams; ++s) {
            __builtin_prefetch(rows.data + s * gap + at + kAhead);
            running[s] = R::combine(running[s], reducer.read(rows.data + s * gap + at));
          }
        }
        TILEWORK_UNROLL
        for (int64_t s = 0; s < Streams; ++s) {
          Total& total = totals[row + s * rows.count];
          total = R::combine(total, collapse(running[s]));
          running[s] = nothing();
        }
      } while (at < whole);
    }
  }

  static void along_rows(void* all_totals, Rows rows, const Constants& constants) {
    const R reducer(constants);
    auto* const totals = static_cast<Total*>(all_totals);
    if constexpr (kIsGeneric) return along_some<1>(totals, rows, reducer);
    along_some<4>(totals, {rows.data, rows.stride, rows.count / 4, rows.length}, reducer);
    const int64_t quarter = rows.length >= 32 * kCount ? rows.length / 4 / kCount * kCount : 0;
    for (int64_t row = rows.count / 4 * 4; row < rows.count; ++row) {
      const std::byte* data = rows.data + row * rows.stride;
      if (quarter > 0) {
        Total parts[4];
        start(parts, 4);
        along_some<4>(parts, {data, quarter * R::kWidth, 1, quarter}, reducer);
        for (const Total part : parts) totals[row] = R::combine(totals[row], part);
      }
      along_some<1>(totals + row, {data + 4 * quarter * R::kWidth, 0, 1, rows.length - 4 * quarter},
                    reducer);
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
#pragma GCC unroll 1
      for (int64_t row = 0; row < Height; ++row) {
        tail = R::combine(
            tail, read_some(reducer, rows.data + row * rows.stride + column * R::kWidth, rest));
      }
      for (int64_t lane = 0; lane < rest; ++lane)
        totals[column + lane] = R::combine(totals[column + lane], Total{tail[lane]});
    }
    if constexpr (Height > 1) {
      if (rows.count > 0) down_some<Height == 8 && !kIsGeneric ? 2 : 1>(totals, rows, reducer);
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
